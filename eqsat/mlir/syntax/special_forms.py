"""The part of the tree's builder for ops whose pretty form has a rule of its own."""

from __future__ import annotations

from typing import Any

from lark import Token, Transformer, v_args

from eqsat.mlir.syntax.tree import Block, Operation, Signature, TokenError

Attributes = dict[str, Any] | None


@v_args(inline=True)
class SpecialForms(Transformer[Token, Any]):
    def reduce(
        self,
        token: Token,
        inputs: list[tuple[Token, Token]],
        applied: Token | None,
        dimensions: list[Any],
        dictionary: Attributes,
        signature: Signature,
        reducer: Block | None,
    ) -> Operation:
        operands = [pair[0] for pair in inputs] + [pair[1] for pair in inputs]
        attributes = (dictionary or {}) | {"dimensions": dimensions}
        positional, regions = [applied] if applied else [], [reducer] if reducer else []
        return Operation(str(token), token, operands, signature, attributes, positional, regions)

    def reducer(self, *parts: Any) -> Block:
        body: Block = parts[-1]
        # Written as one (accumulator, element) pair for each input.
        pairs = parts[:-1]
        ordered = [a for pair in pairs for a in pair[:1]] + [a for pair in pairs for a in pair[1:]]
        body.arguments = [argument[:2] for argument in ordered]
        return body

    def while_loop(
        self,
        token: Token,
        state: list[tuple[Token, Token]],
        types: list[Token] | None,
        attributes: Attributes,
        condition: Block,
        body: Block,
    ) -> Operation:
        types = types or []
        if len(types) != len(state):
            raise TokenError(token, f"{token}: needs one type for each value of its state")
        names, operands = [pair[0] for pair in state], [pair[1] for pair in state]
        condition.arguments = body.arguments = list(zip(names, types, strict=True))
        signature = Signature(types, types)
        return Operation(
            str(token), token, operands, signature, attributes or {}, [], [condition, body]
        )

    def convolution(self, token: Token, *parts: Any) -> Operation:
        operands, layouts, window, dictionary, signature = parts
        attributes = {"dimension_numbers": layouts, **window, **(dictionary or {})}
        return Operation(str(token), token, operands, signature, attributes)

    def scan(self, token: Token, inputs: list[Token], inits: list[Token], *rest: Any) -> Operation:
        """It only passes through, so its attributes do not matter."""
        *_, body, signature = rest
        return Operation(str(token), token, inputs + inits, signature, regions=[body])

    def empty_barrier(self, token: Token) -> Operation:
        return Operation(token.value, token, signature=Signature([], []))

    def mesh(self, token: Token, *_: Any) -> Operation:
        return Operation(str(token), token)

    global_variable = mesh

    def sharding(self, token: Token, *parts: Any) -> Operation:
        return Operation(str(token), token, list(parts[:-1]), parts[-1])

    def computation(self, token: Token, *parts: Any) -> Operation:
        *operands, (arguments, body, _, signature) = parts
        body.arguments = [argument[:2] for argument in arguments]
        return Operation(token.partition("<")[0], token, operands, signature, regions=[body])

    def assuming(self, token: Token, witness: Token, types: Any, body: Block) -> Operation:
        return Operation(str(token), token, [witness], Signature(None, types or []), regions=[body])

    def assertion(self, token: Token, condition: Token, message: Token) -> Operation:
        return Operation(str(token), token, [condition], attributes={"msg": message})

    def truth(self, token: Token) -> Operation:
        name, value = (token.update(value=word) for word in token.split())
        signature = Signature(None, [token.update(value="i1")])
        return Operation(str(name), token, signature=signature, positional=[value])
