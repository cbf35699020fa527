"""Gives immutable values the behaviour of NumPy's memory: writes, and views that see them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

from eqsat.errors import Error
from eqsat.frontends.tracer.core.scope import current
from eqsat.ir.builder import Builder
from eqsat.ir.building.tensor import Tensor

OUTER_ARRAY = (
    "a loop body or branch cannot change an array from outside in place; "
    "pass it in the loop's state or as an operand of cond, and return it"
)
FOREIGN_ARRAY = (
    "cannot store a traced value in a NumPy array that was made, or is also held, outside the code "
    "being traced; store into a copy from np.array, write `a = a + x` for `a += x`, or make the "
    "array with like=, as in np.zeros(shape, like=x)"
)


@dataclass(frozen=True)
class Lens:
    """How a view is read from its base, and what the base becomes when the view is written."""

    read: Callable[[Tensor], Tensor]
    write: Callable[[Tensor, Tensor], Tensor]
    key: object = None  # tells equal lenses, if it is set


@dataclass
class _Block:
    """What several arrays may share."""

    owner: Builder
    writes: int = 0
    check: Callable[[], None] | None = None  # set if the block stands for a real array


@dataclass(eq=False)
class Memory:
    value: Tensor
    block: _Block
    source: tuple[Memory, Lens] | None = field(default=None, repr=False)
    seen: int = 0  # the writes to the block that `value` reflects
    is_contiguous: bool = False  # known to be in C order, so that a reshape is a view

    @staticmethod
    def fresh(value: Tensor) -> Memory:
        return Memory(value, _Block(value.builder))

    def view(self, lens: Lens) -> Memory:
        return Memory(lens.read(self.read()), self.block, (self, lens), self.block.writes)

    def alias(self, value: Tensor) -> Memory:
        """For what NumPy may or may not copy. After a write to one, the other cannot be read."""
        return Memory(value, self.block, None, self.block.writes)

    def freeze(self, check: Callable[[], None]) -> None:
        """Refuses writes from now on, and calls `check` before each read."""
        self.block.check = check

    def read(self) -> Tensor:
        if self.block.check is not None:
            self.block.check()
        memory, stale = self, []
        while memory.seen != self.block.writes:
            if memory.source is None:
                raise Error(
                    "this array may share memory with one that was changed in place since, "
                    "through reshape or a similar view; call .copy() on the view"
                )
            stale.append((memory, memory.source[1]))
            memory = memory.source[0]
        value = current().local(memory.value)
        for memory, lens in reversed(stale):
            value = lens.read(value)
            if value.builder is memory.value.builder:  # else it ends with a loop body or branch
                memory.value, memory.seen = value, self.block.writes
        return value

    def write(self, value: Tensor) -> None:
        if self.block.owner is not current().builder:
            raise Error(OUTER_ARRAY)
        if self.block.check is not None:
            raise Error(FOREIGN_ARRAY)
        self.read()
        memory = self
        while memory.source is not None:
            memory, lens = memory.source
            value = lens.write(memory.read(), value)
        self.block.writes += 1
        memory.value, memory.seen = value, self.block.writes
