"""The region being traced, and what it reads of the regions around it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

from eqsat.errors import Error, TooLarge
from eqsat.ir.builder import MAX_OPS, Builder
from eqsat.ir.building.tensor import Tensor
from eqsat.ir.graph import Attrs, Region
from eqsat.ir.literal import Literal
from eqsat.ir.redundancy import without_redundancy
from eqsat.ir.types import Ints, TensorType

_CURRENT: ContextVar[TraceScope | None] = ContextVar("scope", default=None)
_ESCAPED = (
    "a traced array is used outside the function, loop body or branch that made it; "
    "return it from there"
)
UNROLLING = "A Python loop is unrolled; eqsat.fori_loop traces its body once"


class _Numbering(Builder):
    """A builder with value numbering, so that equal expressions are one value."""

    def __init__(self, parameters: Iterable[TensorType]) -> None:
        self._values: dict[tuple[str, Ints, Attrs], int] = {}
        super().__init__(parameters)

    def append(self, op: str, operands: Ints, attrs: Attrs) -> int:
        key = op, operands, attrs
        if (value := self._values.get(key)) is None:
            if len(self.nodes) >= MAX_OPS:
                raise TooLarge(f"the trace is beyond the limit of {MAX_OPS:,} ops. {UNROLLING}")
            value = self._values[key] = super().append(op, operands, attrs)
        return value


class TraceScope:
    def __init__(self, types: Iterable[TensorType], outer: TraceScope | None) -> None:
        self.builder = _Numbering(types)
        self.parameters = [Tensor(self.builder, i) for i in range(len(self.builder.parameters))]
        self._outer = outer
        self.captures: dict[int, int] = {}  # from a value of the outer scope to its stand-in

    @contextmanager
    def entered(self) -> Iterator[TraceScope]:
        token = _CURRENT.set(self)
        try:
            yield self
        finally:
            _CURRENT.reset(token)

    def constant(self, literal: Literal) -> Tensor:
        return Tensor(self.builder, self.builder.constant(literal))

    def is_within(self, other: TraceScope) -> bool:
        """Whether this is a loop body or a branch somewhere inside `other`."""
        return self._outer is not None and (self._outer is other or self._outer.is_within(other))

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
