"""The recorded random choices that generate an instance.

Redrawing a few mutates the instance, and lowering them toward 0 shrinks it.
"""

from __future__ import annotations

from collections.abc import Sequence
from random import Random
from typing import TypeVar

from eqsat.ir.types import DType, Ints

T = TypeVar("T")
Record = dict[tuple[int, int], int]  # by place in the pattern and turn at that place

_DTYPES = (*[DType.f32] * 8, *[DType.i32] * 3, DType.f64, DType.i1, *DType)
# Equal extents let a wrong permutation keep the right type, and different ones show a wrong type.
_EXTENTS = ((2,), (3,), (2, 3, 4, 5), (2, 3, 4, 5), (1, 2, 3), (1, 1, 2), (2, 4, 6), (0, 1, 2, 3))
_RANKS = (0, 1, 1, 2, 2, 2, 3, 3, 3, 4)
_LONGEST_AXIS = 1 << 13


class Choices:
    def __init__(self, given: Record, rng: Random | None, numbers: Sequence[float]) -> None:
        """A choice not in `given` comes from `rng`, or is 0. `numbers` are the rule's literals."""
        self.record: Record = {}
        self.numbers = numbers
        self._given = given
        self._rng = rng
        self.start(-1)
        large = [int(n) + 1 for n in numbers if 4 < n < _LONGEST_AXIS]
        self._extents = self.one_of([*_EXTENTS, (1, 2, *large)] if large else _EXTENTS)

    def start(self, place: int, afresh: bool = False) -> None:
        self._place, self._turn, self._afresh = place, 0, afresh

    def below(self, bound: int) -> int:
        key = self._place, self._turn
        self._turn += 1
        choice = None if self._afresh else self._given.get(key)
        if choice is None:
            choice = self._rng.getrandbits(30) if self._rng else 0
        self.record[key] = choice = choice % max(1, bound)
        return choice

    def one_of(self, options: Sequence[T]) -> T:
        return options[self.below(len(options))]

    def once_in(self, times: int) -> bool:
        return self.below(times) == times - 1

    def extent(self) -> int:
        return self.one_of(self._extents)

    def shape(self, rank: int | None = None) -> Ints:
        rank = self.one_of(_RANKS) if rank is None else rank
        # A lower rank takes as many turns, so that the choices after it keep their meaning.
        return tuple(self.extent() for _ in range(max(rank, *_RANKS)))[:rank]

    def dtype(self, among: Sequence[DType] = ()) -> DType:
        return self.one_of([dtype for dtype in _DTYPES if dtype in among] or _DTYPES)

    def arrangement(self, rank: int, length: int | None = None) -> Ints:
        """Some distinct axes in any order; by default, all of them."""
        left = list(range(rank))
        return tuple(left.pop(self.below(len(left))) for _ in left[:length])

    def subset(self, rank: int, length: int) -> Ints:
        return tuple(sorted(self.arrangement(rank, length)))
