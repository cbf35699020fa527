"""Reads the functions of one module, each before those that call it."""

from __future__ import annotations

import graphlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from lark import Token

from eqsat.errors import suggest
from eqsat.ir.builder import MAX_OPS
from eqsat.ir.building.constants import Folder
from eqsat.ir.graph import Node, Region
from eqsat.ir.literal import Literal
from eqsat.ir.redundancy import without_redundancy
from eqsat.ir.signature.nests import leaves, nested_like, spell
from eqsat.ir.types import TensorType, TupleType
from eqsat.mlir.read.blocks import BlockReader
from eqsat.mlir.read.dialects import Dialects
from eqsat.mlir.read.ops.calls import callee_of
from eqsat.mlir.read.units import Unit
from eqsat.mlir.syntax import attributes as read
from eqsat.mlir.syntax.tree import TokenError
from eqsat.mlir.syntax.types import DYNAMIC, Leaf, Loose, Written, carried, fits
from eqsat.progress import BUILDING

MAX_CALL_DEPTH = 1000
_OPS_BETWEEN_REPORTS = 4096


class Functions:
    """A function with `?` sizes, or one that calls such, is read anew for each use."""

    def __init__(self, unit: Unit, fold: Folder, dialects: Dialects) -> None:
        self.unit = unit
        self.fold = fold
        self.dialects = dialects
        self.calls = {name: self._calls(name) for name in unit.functions}
        self.dynamic: set[str] = set()
        self.precedents: dict[object, Node] = {}
        self._bodies: dict[object, Region] = {}
        self._ops = self._ops_read = 0

    def count_op(self) -> None:
        self._ops_read += 1
        if not self._ops_read % _OPS_BETWEEN_REPORTS:
            BUILDING.report(self._ops_read / self._ops)

    def prepare(self, roots: Iterable[str]) -> None:
        """Reads the static functions that `roots` need."""
        order, needed = self._callees_first(), set(roots)
        for name in reversed(order):
            needed.update(self.calls[name] if name in needed else ())
        order = [name for name in order if name in needed and self.has_body(name)]
        self._check_limits(order)
        text = self.unit.text
        aliased = any(DYNAMIC.search(str(alias.value)) for alias in self.unit.aliases.values())
        for name in order:
            definition = self.unit.functions[name]
            own = aliased or DYNAMIC.search(text, definition.start, definition.end)
            if own or not self.dynamic.isdisjoint(self.calls[name]):
                self.dynamic.add(name)
            else:
                written: list[Leaf] = leaves(self.signature(name)[0])
                self.body(name, list(filter(None, map(carried, written))), {})

    def has_body(self, name: str) -> bool:
        return any(region.operations for region in self.unit.functions[name].regions)

    def signature(self, name: str) -> tuple[tuple[Written, ...], tuple[Written, ...]]:
        signature = self.unit.functions[name].attributes["function_type"]
        arguments, results = signature.operands, signature.results
        return tuple(map(self._type, arguments)), tuple(map(self._type, results))

    def _type(self, token: Token) -> Written:
        type = self.unit.type(token)
        if self.dialects.scalars_are_tensors and isinstance(type, Loose):
            return type.static or type
        return type

    def body(self, name: str, types: Sequence[TensorType], known: Mapping[int, Literal]) -> Region:
        """For arguments of these types, some of which have `known` values."""
        key = name, tuple(types), tuple(known.items())
        if key not in self._bodies:
            body = self._read(name, types, known)
            self._bodies[key] = without_redundancy(body) if name in self.dynamic else body
        return self._bodies[key]

    def _read(self, name: str, types: Sequence[TensorType], known: Mapping[int, Literal]) -> Region:
        definition = self.unit.functions[name]
        if len(definition.regions) != 1:
            raise TokenError(definition.token, f"{read.symbol(name)} needs one body")
        block, (_, declared) = definition.regions[0], self.signature(name)
        body = BlockReader(self, types).read(block, len(types), known)
        returned = body.result_types
        counted = len(returned) == len(leaves(declared))
        if not counted or not fits(declared, nested_like(declared, returned)):
            expected = ", ".join(map(spell, declared))
            message = f"returns {TupleType(returned)}, but the function declares ({expected})"
            raise TokenError(block.operations[-1].token, message)
        return body

    def _calls(self, name: str) -> dict[str, list[Token]]:
        calls: dict[str, list[Token]] = {}
        for region in self.unit.functions[name].regions:
            for token in filter(None, map(callee_of, region.walk())):
                if (callee := read.unquote(token)) not in self.unit.functions:
                    suggestion = suggest(callee, list(self.unit.functions))
                    raise TokenError(token, f"{token} is not defined{suggestion}")
                calls.setdefault(callee, []).append(token)
        return calls

    def _callees_first(self) -> list[str]:
        try:
            return list(graphlib.TopologicalSorter(self.calls).static_order())
        except graphlib.CycleError as error:
            callee, caller = error.args[1][:2]
            token = self.calls[caller][callee][0]
            raise TokenError(token, "recursive calls cannot be inlined") from None

    def _check_limits(self, order: Sequence[str]) -> None:
        """Before anything is inlined, so that the refusal is quick."""
        sizes, depths = Counter[str](), Counter[str]()
        for name in order:
            definition, calls = self.unit.functions[name], self.calls[name]
            own = sum(1 for _ in definition.regions[0].walk()) - 1
            self._ops += own + 1
            sizes[name] = own + sum(len(at) * (sizes[callee] - 1) for callee, at in calls.items())
            depths[name] = 1 + max((depths[callee] for callee in calls), default=0)
            if sizes[name] > MAX_OPS:
                message = f"the inlined program is beyond the limit of {MAX_OPS:,} ops"
                raise TokenError(definition.token, message)
            if depths[name] > MAX_CALL_DEPTH:
                message = f"calls are nested beyond the limit of {MAX_CALL_DEPTH:,}"
                raise TokenError(definition.token, message)
