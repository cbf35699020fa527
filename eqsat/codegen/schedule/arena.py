"""Places a program's intermediate values in one block of memory, ahead of time."""

from __future__ import annotations

import bisect
from typing import NamedTuple

from eqsat.runtime.memory import ALIGNMENT


class Block(NamedTuple):
    start: int
    end: int


def padded(size: int) -> int:
    return -(-size // ALIGNMENT) * ALIGNMENT


class Arena:
    """A first-fit allocator of offsets, which coalesces free blocks. `size` is its peak."""

    def __init__(self) -> None:
        self.size = 0
        self._top = 0  # where the last block in use ends
        # The gaps below the top. Those of one size are in order, so only the sizes are searched.
        self._by_size: dict[int, list[Block]] = {}
        self._by_start: dict[int, Block] = {}
        self._by_end: dict[int, Block] = {}

    def allocate(self, size: int) -> Block:
        """A block in the lowest gap that fits, or else at the top."""
        size = padded(max(size, 1))
        fitting = (gaps[0] for room, gaps in self._by_size.items() if room >= size)
        if gap := min(fitting, default=None):
            self._close(gap)
            if gap.start + size < gap.end:
                self._open(Block(gap.start + size, gap.end))
            return Block(gap.start, gap.start + size)
        self._top += size
        self.size = max(self.size, self._top)
        return Block(self._top - size, self._top)

    def free(self, block: Block) -> None:
        start, end = block
        if below := self._by_end.get(start):
            self._close(below)
            start = below.start
        if above := self._by_start.get(end):
            self._close(above)
            end = above.end
        if end == self._top:
            self._top = start
        else:
            self._open(Block(start, end))

    def _open(self, gap: Block) -> None:
        bisect.insort(self._by_size.setdefault(gap.end - gap.start, []), gap)
        self._by_start[gap.start] = self._by_end[gap.end] = gap

    def _close(self, gap: Block) -> None:
        gaps = self._by_size[gap.end - gap.start]
        del gaps[bisect.bisect_left(gaps, gap)], self._by_start[gap.start], self._by_end[gap.end]
        if not gaps:
            del self._by_size[gap.end - gap.start]
