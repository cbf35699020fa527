"""Turns blocks into regions: resolves names, checks types, and makes captures explicit."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping, Sequence

from lark import Token

from eqsat.errors import Error, count
from eqsat.ir.builder import Builder
from eqsat.ir.building.constants import Constants
from eqsat.ir.graph import Region
from eqsat.ir.literal import Literal
from eqsat.ir.signature.nests import Nest, has_tuples, leaves, nested_like, spell
from eqsat.ir.types import TensorType
from eqsat.mlir.read.foreign import pass_through
from eqsat.mlir.read.interfaces import ModuleFunctions
from eqsat.mlir.read.names import TERMINATORS, is_later_op, later_op_hint, unknown_syntax
from eqsat.mlir.read.op_context import NotModelled, OpContext
from eqsat.mlir.read.ops import CARRIERS
from eqsat.mlir.read.signatures import types_of
from eqsat.mlir.syntax import attributes as read
from eqsat.mlir.syntax.tree import Block, Operation, TokenError
from eqsat.mlir.syntax.types import Written, fits

_SHARDINGS = frozenset(["mhlo.sharding", "sdy.sharding"])


def _key(use: Token) -> str:
    """`%x#0` is `%x`."""
    name: str = use.value
    if "#" not in name:
        return name
    name, _, index = name.partition("#")
    number = read.integer(use.update(value=index))
    return f"{name}#{number}" if number else name


class BlockReader:
    def __init__(self, functions: ModuleFunctions, parameters: Sequence[TensorType]) -> None:
        self.functions = functions
        self.unit = functions.unit
        self.builder = Builder(parameters)
        self.constants = Constants(self.builder, functions.fold)
        self.values: dict[str, Nest[int]] = {}
        self.outer_constants: dict[str, Literal] = {}

    def read(self, block: Block, arguments: int, known: Mapping[int, Literal]) -> Region:
        """The block takes the first `arguments` parameters, of which some have `known` values."""
        written = tuple(self.unit.type(type) for _, type in block.arguments)
        types = self.builder.parameters[:arguments]
        if len(leaves(written)) != arguments or not fits(written, nested_like(written, types)):
            raise TokenError(block.start, f"this block must take ({', '.join(map(str, types))})")
        values = [self.builder.constant(known[i]) if i in known else i for i in range(arguments)]
        for (name, _), value in zip(block.arguments, nested_like(written, values), strict=True):
            self._define(name, [value])
        return self.builder.finish(leaves(self.read_in_place(block)))

    def read_in_place(self, block: Block) -> list[Nest[int]]:
        if block.later_arguments is not None:
            raise TokenError(block.start, "this region must have one block")
        if not block.operations or block.operations[-1].name not in TERMINATORS:
            raise TokenError(block.start, "this block does not end with a return")
        *body, operation = block.operations
        if operation.results or operation.signature.results:
            raise TokenError(operation.token, f"{operation.name}: has no results")
        outer = len(self.values)
        try:
            for operation in body:
                self.functions.count_op()
                if operation.form:
                    self._read_by_precedent(operation)
                else:
                    self._read_operation(operation)
            operation = block.operations[-1]
            results = self._operands(operation, self._types(operation)[0])
        except TokenError:
            raise
        except Error as error:
            raise TokenError(operation.token, f"{operation.name}: {error.message}") from None
        except OverflowError:
            raise TokenError(operation.token, f"{operation.name}: a size is too large") from None
        while len(self.values) > outer:  # its names end with it
            self.values.popitem()
        return results

    def read_regions(
        self,
        blocks: Sequence[Block],
        arguments: Sequence[Sequence[TensorType]],
        copied: Callable[[int], Literal | None],
        known: Mapping[int, Literal] | None = None,
    ) -> tuple[list[Region], list[int]]:
        """The regions, and the outer values that they take after their own `arguments`.

        An outer value for which `copied` gives a constant is copied in, where rules can see it.
        """
        constants: dict[str, Literal] = {}
        captures: dict[str, Nest[int]] = {}
        for use in (use for block in blocks for use in block.free_uses()):
            if (key := _key(use)) not in self.values and key in self.outer_constants:
                constants[key] = self.outer_constants[key]
            elif isinstance(value := self.resolve(use), int) and (literal := copied(value)):
                constants[key] = literal
            else:
                captures[key] = value
        outer: list[int] = leaves(captures.values())
        regions = []
        for block, types in zip(blocks, arguments, strict=True):
            inner = BlockReader(self.functions, [*types, *map(self.builder.type, outer)])
            positions = nested_like(captures.values(), range(len(types), len(inner.builder.nodes)))
            inner.values = dict(zip(captures, positions, strict=True))
            inner.outer_constants = constants
            regions.append(inner.read(block, len(types), known or {}))
        return regions, outer

    def resolve(self, use: Token) -> Nest[int]:
        key = _key(use)
        if key not in self.values:
            if key not in self.outer_constants:
                raise TokenError(use, f"{use} is not defined")
            self.values[key] = self.builder.constant(self.outer_constants[key])
        return self.values[key]

    def type_of(self, value: Nest[int]) -> Nest[TensorType]:
        if isinstance(value, tuple):
            return tuple(map(self.type_of, value))
        return self.builder.type(value)

    def _define(self, name: Token, values: Sequence[Nest[int]]) -> None:
        if "#" in name:
            raise TokenError(name, f"cannot define {name}; write {name.partition('#')[0]}")
        if name.value in self.values:
            raise TokenError(name, f"{name} is defined twice")
        for index, value in enumerate(values):
            self.values[f"{name}#{index}" if index else name.value] = value

    def _types(self, operation: Operation) -> tuple[list[Token], list[Token]]:
        if (types := types_of(operation)) is None:
            raise unknown_syntax(operation.token)
        return types

    def _operands(self, operation: Operation, tokens: Sequence[Token]) -> list[Nest[int]]:
        operands = [self.resolve(use) for use in operation.operands]
        for use, value, token in zip(operation.operands, operands, tokens, strict=False):
            if not fits(type := self.unit.type(token), actual := self.type_of(value)):
                message = f"{use} has type {spell(actual)}, but is used as {spell(type)}"
                raise TokenError(use, message)
        return operands

    def _read_by_precedent(self, operation: Operation) -> None:
        """An op that became one node on its own operands does so wherever their types agree."""
        nodes, name = self.builder.nodes, operation.results[0][0]
        found = [self.values.get(use.value) for use in operation.operands]
        operands = tuple([value for value in found if isinstance(value, int)])
        if len(operands) != len(found):
            self._read_operation(operation)
            return
        key = operation.form, *[nodes[value].type for value in operands]
        if precedent := self.functions.precedents.get(key):
            self._define(name, [self.builder.copy(precedent, operands)])
            return
        value = len(nodes)
        self._read_operation(operation)
        is_one_node = len(nodes) == value + 1 and self.values[name.value] == value
        if is_one_node and nodes[value].operands == operands == tuple(dict.fromkeys(operands)):
            self.functions.precedents[key] = nodes[value]

    def _read_operation(self, operation: Operation) -> None:
        if operation.name in (*TERMINATORS, "func.func", "builtin.module"):
            raise Error("is not allowed here")
        operand_types, result_types = self._types(operation)
        operands = self._operands(operation, operand_types)
        written = [self.unit.type(token) for token in result_types]
        try:
            flat = self._build(operation, operands, written)
            results = self._checked(operation, flat, written, result_types)
        except NotModelled as reason:
            results = pass_through(self, operation, operand_types, result_types, str(reason))
        named = [size for _, size in operation.results]
        if named and (sum(named) != len(results) or min(named) < 1):
            raise Error(f"has {count(len(results), 'result')}, but the text names {sum(named)}")
        rest = iter(results)
        for name, size in operation.results:
            self._define(name, list(itertools.islice(rest, size)))

    def _build(
        self, operation: Operation, operands: list[Nest[int]], written: list[Written]
    ) -> Sequence[int]:
        reader = self.functions.dialects.readers.get(operation.name)
        if reader is None and is_later_op(operation.name):
            raise NotModelled(f"eqsat does not know this op{later_op_hint(operation.name)}")
        if reader is None or not _SHARDINGS.isdisjoint(operation.attributes):
            raise NotModelled
        items = dict(operation.attributes), list(operation.positional), list(operation.regions)
        site = OpContext(self, self.builder, operation, operands, leaves(operands), written, *items)
        if operation.name not in CARRIERS:
            if not site.has_plain_types:
                raise NotModelled
            if has_tuples(operands):
                raise Error("does not take tuples")
        results = reader(site)
        site.check_consumed()
        return (results,) if isinstance(results, int) else results

    def _checked(
        self, operation: Operation, flat: Sequence[int], written: list[Written], at: Sequence[Token]
    ) -> Sequence[Nest[int]]:
        if len(flat) != (expected := len(leaves(written))):
            raise Error(f"has {count(len(flat), 'result')}, but {count(expected, 'type')}")
        results = nested_like(written, flat) if has_tuples(written) else flat
        for value, type, token in zip(results, written, at, strict=True):
            if not fits(type, actual := self.type_of(value)):
                message = f"the result is {spell(actual)}, not {spell(type)}"
                raise TokenError(token, f"{operation.name}: {message}")
        return results
