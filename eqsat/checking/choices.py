"""The recorded random choices that generate an instance.

Redrawing a few mutates the instance, and lowering them toward 0 shrinks it.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from enum import IntEnum
from functools import cache
from random import Random
from typing import NamedTuple, TypeVar

from eqsat.ir.types import DType, Ints

T = TypeVar("T")
Record = dict[tuple[int, int], int]  # by place in the pattern and turn at that place

_DTYPES = (*[DType.f32] * 8, *[DType.i32] * 3, DType.f64, DType.i1, *DType)
# Equal extents let a wrong permutation keep the right type, and different ones show a wrong type.
_EXTENTS = ((2,), (3,), (2, 3, 4, 5), (2, 3, 4, 5), (1, 2, 3), (1, 1, 2), (2, 4, 6), (0, 1, 2, 3))
_DEEP_EXTENTS = ((2,), (2,), (2, 2, 3), (1, 2, 2, 3))
_RANKS = (0, 1, 1, 2, 2, 2, 3, 3, 3, 4)
_DEEP_RANKS = (0, 1, 2, 3, 4, *[5] * 6, *[6] * 7)
_LONG_RANKS = (0, 1, 1, 1, 1, 2, 2, 2, 2, 3)
_HIGHEST_RANK = 10
_LONGEST_AXIS = 1 << 13
_LARGEST_TENSOR = 1 << 15
_SHORT = 16
_LONG = 300  # beyond what i8, ui8 and bf16 can count
_UNCOUNTABLE = {DType.f16: 2100, DType.i16: 33_000, DType.ui16: 66_000}


class Scale(IntEnum):
    SMALL = 0
    DEEP = 1  # ranks of 5 and more
    LONG = 2  # one long axis


def reaches(scale: Scale, shape: Ints) -> bool:
    if scale is Scale.DEEP:
        return len(shape) > _RANKS[-1]
    return scale is Scale.SMALL or max(shape, default=0) > _SHORT


class Focus(NamedTuple):
    """What a search prefers. The record reflects it, so a replay needs no focus."""

    scale: Scale | None = None
    dtype: DType | None = None


class Choices:
    def __init__(
        self,
        given: Record,
        rng: Random | None,
        numbers: Sequence[float],
        focus: Focus | None = None,
    ) -> None:
        """A choice not in `given` comes from `rng`, or is 0. `numbers` are the rule's literals."""
        self.record: Record = {}
        self.numbers = numbers
        self._given = given
        self._rng = rng
        scale, self._favorite = focus or Focus()
        self.sought = scale
        self.start(-1)
        self.scale = Scale(self._fixed(given.get((-1, 0), 0) if scale is None else scale))
        self._ranks, extents, own = _sizes(self.scale, tuple(numbers))
        self._extents = self.one_of(extents)
        self._length = 0
        if self.scale is Scale.LONG:
            length = _UNCOUNTABLE.get(self._favorite) if self._favorite else None
            length = length or (rng.choice((_LONG, _LONG, *own)) if rng and scale else None)
            self._length = self._fixed(length or given.get((-1, 2), _LONG))
        self.largest = max(_LARGEST_TENSOR, 3 * self._length)

    def start(self, place: int, afresh: bool = False) -> None:
        self._place, self._turn, self._afresh = place, 0, afresh

    def below(self, bound: int) -> int:
        key = self._place, self._turn
        self._turn += 1
        choice = None if self._afresh else self._given.get(key)
        if choice is None:
            choice = self._rng.getrandbits(30) if self._rng else 0
        self.record[key] = choice = choice % bound if bound > 0 else 0
        return choice

    def _fixed(self, choice: int) -> int:
        self.record[self._place, self._turn] = int(choice)
        self._turn += 1
        return choice

    def one_of(self, options: Sequence[T]) -> T:
        return options[self.below(len(options))]

    def once_in(self, times: int) -> bool:
        return self.below(times) == times - 1

    def few(self, *options: int) -> int:
        """A number of axes: one of the options, or at high ranks perhaps more."""
        more = (max(options) + 1, max(options) + 2) if self.scale is Scale.DEEP else ()
        return self.one_of(options + more)

    def margin(self, *options: int) -> int:
        """How much an op leaves out of an axis: one of the options, or perhaps a long stretch."""
        return self.one_of(options + (self._length,) * 2 * (self.scale is Scale.LONG))

    def extent(self) -> int:
        return self.one_of(self._extents)

    def shape(self, rank: int | None = None) -> Ints:
        rank = self.one_of(self._ranks) if rank is None else rank
        # A lower rank takes as many turns, so that the choices after it keep their meaning.
        shape = [self.extent() for _ in range(max(rank, self._ranks[-1]))][:rank]
        # Some shapes lack the long axis, since two would make too large a tensor.
        if self.scale is Scale.LONG and (at := self.below(2 * rank + 1) // 2) < rank:
            shape[at] = self._length
        return tuple(shape)

    def axis(self, shape: Ints) -> int:
        """Any axis, but mostly a long one."""
        axis, is_free = self.below(len(shape)), self.once_in(4)
        return shape.index(max(shape)) if self.scale is Scale.LONG and not is_free else axis

    def dtype(self, among: Collection[DType] = (), weighted: Sequence[DType] = _DTYPES) -> DType:
        options = [dtype for dtype in weighted if dtype in among] if among else weighted
        if self._favorite in options and not self._afresh:
            return options[self._fixed(options.index(self._favorite))]
        return self.one_of(options or weighted)

    def arrangement(self, rank: int, length: int | None = None) -> Ints:
        """Some distinct axes in any order; by default, all of them."""
        left = list(range(rank))
        return tuple([left.pop(self.below(len(left))) for _ in left[:length]])

    def subset(self, rank: int, length: int) -> Ints:
        return tuple(sorted(self.arrangement(rank, length)))


@cache
def _sizes(scale: Scale, numbers: tuple[float, ...]) -> tuple[Ints, tuple[Ints, ...], Ints]:
    """Ranks in ascending order, sets of extents, and the extents that the numbers suggest."""
    own = tuple(int(n) + step for n in numbers if 4 < n < _LONGEST_AXIS for step in (1, 1, 0))
    if scale is Scale.DEEP:
        higher = sorted(n for n in own if _DEEP_RANKS[-1] < n <= _HIGHEST_RANK)
        return (*_DEEP_RANKS, *higher), _DEEP_EXTENTS, own
    if scale is Scale.LONG:
        return _LONG_RANKS, ((1, 2), (2,), (2, 3)), own
    return _RANKS, (*_EXTENTS, (1, 2, *own)) if own else _EXTENTS, own
