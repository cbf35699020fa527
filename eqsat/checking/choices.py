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
_WIDE_EXTENTS = ((7,), (8,), (5, 6, 7), (2, 9), (4, 8, 12))
_HIGHEST_RANK = 10
_LONGEST_AXIS = 1 << 17
_LARGEST_TENSOR = 1 << 15
_SHORT = 16
_LONG = 300  # beyond what i8, ui8 and bf16 can count
# Each of these types has every integer from 0 to that.
COUNTABLE = {
    DType.i8: 127,
    DType.bf16: 256,
    DType.ui8: 255,
    DType.f16: 2048,
    DType.i16: 32_767,
    DType.ui16: 65_535,
}


class Scale(IntEnum):
    SMALL = 0
    DEEP = 1  # ranks of 5 and more
    LONG = 2  # one long axis
    WIDE = 3  # extents, strides, windows and paddings of up to a dozen


def reaches(scale: Scale, shape: Ints) -> bool:
    if scale is Scale.DEEP:
        return len(shape) > _RANKS[-1]
    return scale is not Scale.LONG or max(shape, default=0) > _SHORT


class Focus(NamedTuple):
    """What a search prefers. The record reflects it, so a replay needs no focus."""

    scale: Scale | None = None
    dtype: DType | None = None
    byte: int | None = None  # for the splats of 8 bits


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
        scale, self._favorite, self._byte = focus or Focus()
        self.sought = scale
        self.start(-1)
        self.scale = Scale(self._fixed(given.get((-1, 0), 0) if scale is None else scale))
        self._ranks, extents, self._own = _sizes(self.scale, tuple(numbers))
        self._extents = self.one_of(extents)
        # An inner long axis is one that the result lacks, as when it is summed over.
        self._length, self._is_inner = 0, False
        if self.scale is Scale.LONG:
            length, is_inner = given.get((-1, 2), _LONG), given.get((-1, 3), 0)
            if rng and scale:
                length, is_inner = self._drawn_length(rng), rng.random() < 0.6
            self._length, self._is_inner = self._fixed(length), bool(self._fixed(is_inner))
        self.largest = max(_LARGEST_TENSOR, 3 * self._length)

    def _drawn_length(self, rng: Random) -> int:
        """Beyond a number of the rule or a type's limit, and often only just."""
        if self._own and rng.random() < 0.4:
            return rng.choice(self._own)
        limit = COUNTABLE.get(self._favorite or DType.i8, _LONG)
        far = max(_LONG, limit + 45)
        return rng.choice([far, far, far, limit + 1, limit + 2, limit + 2])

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
        return self.step(*options, *[self._length] * 2 * (self.scale is Scale.LONG))

    def step(self, *options: int) -> int:
        """A stride or a padding: one of the options, or at the wide scale perhaps more."""
        if self.scale is Scale.WIDE:
            options += (3, 4, 5, 7, *(n for n in self._own if n <= _SHORT))
        return self.one_of(options)

    def window(self, rank: int) -> Ints:
        window = [self.step(1, 1, 2, 3) for _ in range(rank)]
        if rank and self._is_inner and self._length <= _LONG:
            window[self.below(rank)] = self._length
        return tuple(window)

    def byte(self) -> int | None:
        """Some bits, or mostly None. As the focus goes through all 256, so does each call."""
        if self._byte is None:
            return self.below(256) if self.once_in(4) else None
        self._fixed(3)
        self._byte = (77 * self._byte + 13) % 256
        return self._fixed(self._byte)

    def extent(self) -> int:
        return self.one_of(self._extents)

    def shape(self, rank: int | None = None) -> Ints:
        """Without a rank, that of a result."""
        is_short = rank is None and self._is_inner
        rank = self.one_of(self._ranks) if rank is None else rank
        # A lower rank takes as many turns, so that the choices after it keep their meaning.
        shape = [self.extent() for _ in range(max(rank, self._ranks[-1]))][:rank]
        # Some shapes lack the long axis, since two would make too large a tensor.
        at = self.below(2 * rank + 1) // 2 if self.scale is Scale.LONG else rank
        if at < rank and not is_short:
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
    ranks, extents = (_LONG_RANKS, _WIDE_EXTENTS) if scale is Scale.WIDE else (_RANKS, _EXTENTS)
    fitting = [n for n in own if n <= _LARGEST_TENSOR // 4]
    return ranks, (*extents, (1, 2, *fitting)) if fitting else extents, own
