"""Turns blocks into regions: resolves names, inlines calls, and makes captures explicit."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from lark import Token

from eqsat.errors import Error, count
from eqsat.ir.batching import inline_batched
from eqsat.ir.builder import Builder
from eqsat.ir.graph import Region
from eqsat.ir.literal import Literal
from eqsat.ir.types import Ints, TensorType, TupleType
from eqsat.mlir import attributes as read
from eqsat.mlir.ops import CALLS, CONTROL, READERS, TERMINATORS, Site
from eqsat.mlir.tree import Block, Operation, TokenError

_LARGEST_COPIED_CONSTANT = 1024


def read_function_body(block: Block, callees: Mapping[str, Region]) -> Region:
    return _BlockReader(callees, _argument_types(block)).read(block)


def walk(block: Block) -> Iterator[Operation]:
    pending = block.operations[::-1]
    while pending:
        operation = pending.pop()
        yield operation
        pending += [op for region in operation.regions for op in region.operations][::-1]


def _argument_types(block: Block) -> list[TensorType]:
    return [read.tensor_type(type) for _, type in block.arguments]


def _group_name(use: Token) -> str:
    return use.partition("#")[0]


def _free_uses(block: Block) -> Iterator[Token]:
    defined = {str(name) for name, _ in block.arguments}
    for operation in block.operations:
        inner = (use for region in operation.regions for use in _free_uses(region))
        yield from (use for use in (*operation.operands, *inner) if _group_name(use) not in defined)
        defined.update(name for name, _ in operation.results)


def _key(use: Token) -> tuple[str, int]:
    name, _, index = use.partition("#")
    return name, read.integer(use.update(value=index)) if index else 0


class _BlockReader:
    def __init__(self, callees: Mapping[str, Region], parameters: Sequence[TensorType]) -> None:
        self.callees = callees
        self.builder = Builder(parameters)
        self.values: dict[tuple[str, int], int] = {}
        self.outer_constants: dict[tuple[str, int], Literal] = {}

    def read(self, block: Block) -> Region:
        for index, (name, _) in enumerate(block.arguments):
            self._define(name, [index])
        if not block.operations or block.operations[-1].name not in TERMINATORS:
            raise TokenError(block.start, "this block does not end with a return")
        *body, end = block.operations
        if end.results or end.signature.results:
            raise TokenError(end.token, f"{end.name}: has no results")
        for operation in body:
            try:
                self._read_operation(operation)
            except TokenError:
                raise
            except Error as error:
                raise TokenError(operation.token, f"{operation.name}: {error.message}") from None
        return self.builder.finish(self._operands(end))

    def _define(self, name: Token, values: Sequence[int]) -> None:
        if "#" in name:
            raise TokenError(name, f"cannot define {name}; write {_group_name(name)}")
        if (name, 0) in self.values:
            raise TokenError(name, f"{name} is defined twice")
        self.values.update({(str(name), index): value for index, value in enumerate(values)})

    def _resolve(self, use: Token) -> int:
        key = _key(use)
        if key not in self.values:
            if key not in self.outer_constants:
                raise TokenError(use, f"{use} is not defined")
            self.values[key] = self.builder.constant(self.outer_constants[key])
        return self.values[key]

    def _operands(self, operation: Operation) -> list[int]:
        operands = [self._resolve(use) for use in operation.operands]
        written = operation.signature.operands
        if written is None:  # the last type stands for all the rest
            types = operation.signature.results
            written = (types + types[-1:] * len(operands))[: len(operands)]
        if len(written) != len(operands):
            mismatch = f"{count(len(operands), 'operand')} but {count(len(written), 'type')}"
            raise TokenError(operation.token, f"{operation.name}: has {mismatch}")
        for use, value, token in zip(operation.operands, operands, written, strict=True):
            if (actual := self.builder.type(value)) != (type := read.tensor_type(token)):
                raise TokenError(use, f"{use} has type {actual}, but is used as {type}")
        return operands

    def _read_operation(self, operation: Operation) -> None:
        written = operation.signature.results
        if operation.signature.operands is None:
            if len(written) > max(1, len(operation.operands)):
                raise Error("has too many types")
            written = written[-1:]
        site = Site(
            self.builder,
            self._operands(operation),
            [read.tensor_type(token) for token in written],
            dict(operation.attributes),
            list(operation.positional),
            list(operation.regions),
        )
        results = self._build(operation.name, site)
        site.check_consumed()
        if len(results) != len(written):
            raise Error(f"has {count(len(results), 'result')}, but {count(len(written), 'type')}")
        for value, type, token in zip(results, site.result_types, written, strict=True):
            if (actual := self.builder.type(value)) != type:
                raise TokenError(token, f"{operation.name}: the result is {actual}, not {type}")
        named = [size for _, size in operation.results]
        if named and (sum(named) != len(results) or min(named) < 1):
            raise Error(f"has {count(len(results), 'result')}, but the text names {sum(named)}")
        for name, size in operation.results:
            self._define(name, results[:size])
            results = results[size:]

    def _build(self, name: str, site: Site) -> Ints:
        if name in READERS:
            return (READERS[name](site),)
        if name in CALLS:
            return self._call(site, batched=name == "enzyme.batch")
        if name in CONTROL:
            return self._control(CONTROL[name], site)
        raise Error("is not allowed here")

    def _call(self, site: Site, batched: bool) -> Ints:
        name = read.unquote(site.take("callee", "fn", positional=True))
        batch = read.integers(site.take("batch_shape")) if batched else ()
        site.take("no_inline", default=None)
        callee = self.callees[name]
        expected = TupleType(tuple(t.with_shape(batch + t.shape) for t in callee.parameters))
        given = TupleType(tuple(map(self.builder.type, site.operands)))
        if given != expected:
            raise Error(f"{read.symbol(name)} needs arguments {expected}, got {given}")
        if batch:
            return inline_batched(self.builder, callee, site.operands, batch)
        return self.builder.inline(callee, site.operands)

    def _control(self, op: str, site: Site) -> Ints:
        blocks, site.regions = site.regions, []
        if op == "if":
            site.operand_types(1)
        state = [self.builder.type(value) for value in site.operands] if op == "while" else []
        # Small constants are copied into the regions, where rules can see their values.
        constants: dict[tuple[str, int], Literal] = {}
        captures: dict[tuple[str, int], int] = {}
        for use in (use for block in blocks for use in _free_uses(block)):
            if (literal := self._small_constant(use)) is not None:
                constants[_key(use)] = literal
            else:
                captures[_key(use)] = self._resolve(use)
        regions = []
        for block in blocks:
            if _argument_types(block) != state:
                raise TokenError(block.start, f"this block must take {TupleType(tuple(state))}")
            inner = _BlockReader(self.callees, [*state, *map(self.builder.type, captures.values())])
            inner.values = {key: index for index, key in enumerate(captures, len(state))}
            inner.outer_constants = constants
            regions.append(inner.read(block))
        if op == "while" and regions and len(regions[-1].results) != len(state):
            raise Error(f"the body must return {count(len(state), 'value')}")
        return self.builder.add_with_regions(op, [*site.operands, *captures.values()], regions)

    def _small_constant(self, use: Token) -> Literal | None:
        if _key(use) not in self.values:
            return self.outer_constants.get(_key(use))
        node = self.builder.nodes[self._resolve(use)]
        if node.op != "constant":
            return None
        literal: Literal = node.attrs["value"]
        return literal if literal.data.size <= _LARGEST_COPIED_CONSTANT else None
