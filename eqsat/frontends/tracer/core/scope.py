"""The region being traced, and what it reads of the regions around it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

from eqsat.errors import Error
from eqsat.ir.builder import Builder
from eqsat.ir.building.tensor import Tensor
from eqsat.ir.graph import Region
from eqsat.ir.literal import Literal
from eqsat.ir.redundancy import without_redundancy
from eqsat.ir.types import TensorType

_CURRENT: ContextVar[TraceScope | None] = ContextVar("scope", default=None)
_ESCAPED = (
    "a traced array is used outside the function, loop body or branch that made it; "
    "return it from there"
)


class TraceScope:
    def __init__(self, types: Iterable[TensorType], outer: TraceScope | None) -> None:
        self.builder = Builder(types)
        self.parameters = [Tensor(self.builder, i) for i in range(len(self.builder.parameters))]
        self._outer = outer
        self._constants: dict[Literal, Tensor] = {}  # so that a Python loop keeps one copy of each
        self.captures: dict[int, int] = {}  # from a value of the outer scope to its stand-in

    @contextmanager
    def entered(self) -> Iterator[TraceScope]:
        token = _CURRENT.set(self)
        try:
            yield self
        finally:
            _CURRENT.reset(token)

    def constant(self, literal: Literal) -> Tensor:
        if literal not in self._constants:
            self._constants[literal] = Tensor(self.builder, self.builder.constant(literal))
        return self._constants[literal]

    def local(self, x: Tensor) -> Tensor:
        if x.builder is self.builder:
            return x
        if self._outer is None:
            raise Error(_ESCAPED)
        x = self._outer.local(x)
        if (literal := x.literal) is not None and literal.is_splat:
            return self.constant(literal)
        if x.value not in self.captures:
            index = len(self.builder.nodes)
            self.captures[x.value] = self.builder.add("parameter", index=index, type=x.type)
        return Tensor(self.builder, self.captures[x.value])

    def finish(self, results: Iterable[Tensor], captured: Sequence[Tensor] = ()) -> Region:
        """The region, which takes `captured` after its own parameters."""
        own = len(self.parameters)
        closed = Builder([x.type for x in (*self.parameters, *captured)])
        values = {value: value for value in range(own)}
        for position, x in enumerate(captured, own):
            if x.value in self.captures:
                values[self.captures[x.value]] = position
        for value, node in enumerate(self.builder.nodes):
            if value not in values:
                operands = tuple(values[operand] for operand in node.operands)
                values[value] = closed.copy(node, operands)
        return without_redundancy(closed.finish(values[x.value] for x in results))


def is_tracing() -> bool:
    return _CURRENT.get() is not None


def current() -> TraceScope:
    if (scope := _CURRENT.get()) is None:
        raise Error(_ESCAPED)
    return scope
