"""Windows that are the prefixes or the suffixes of an axis, as scans in linear time.

A scan of a few long rows has nothing to give to threads or to vector lanes. Its rows are cut into
chunks: each chunk is reduced, those totals are scanned, and each chunk is then scanned from the
total before it.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterator, Sequence
from functools import reduce

import numpy as np

from eqsat.codegen.lowering.special_cases import combiner_body
from eqsat.ir.building.tensor import Tensor, region_of, stack
from eqsat.ir.graph import Region
from eqsat.ir.ops.windows import Sliding
from eqsat.ir.types import DType, Ints, Kind

_SHORTEST_WITH_BODY = 32  # along a shorter axis, each window is folded in full
# The shortest row that is cut, and the most rows. An own body gains from vector lanes as well.
_CUT_WITH_COMBINER = 1 << 16, 3
_CUT_WITH_BODY = 1 << 12, 15
_CHUNK = 360
_SAMPLES = 16
_TOLERANCE = 0.02  # above the rounding of bf16


def with_combiner(x: Tensor, init: Tensor, sliding: Sliding, combiner: str) -> Tensor | None:
    neutral, axis = {"add": 0, "xor": 0, "multiply": 1}.get(combiner), _axis(x.shape, sliding)
    # The padding repeats the initial value, which must therefore change nothing.
    if axis is None or (
        neutral is not None and not (init.literal and init.literal.data == neutral)
    ):
        return None
    # A running sum's error grows with its length, so it gets more bits.
    is_sum = combiner == "add" and x.dtype.accumulator.real is DType.f32
    dtype = x.dtype.accumulator
    dtype = (DType.complex128 if dtype.is_complex else DType.f64) if is_sum else dtype
    flip, body = [axis] * (sliding.high[axis] > 0), combiner_body(combiner, dtype)
    # The product of a chunk might overflow where no running product does.
    is_cut = combiner != "multiply" and not dtype.is_complex
    is_cut &= _is_long(x.shape, axis, *_CUT_WITH_COMBINER)
    terms, stored = [x.reverse(flip).convert(dtype)], None if dtype.is_complex else x.dtype
    (totals,) = _scan(terms, [init.convert(dtype)], axis, body, is_cut, combiner, stored)
    return totals.convert(x.dtype).reverse(flip)


def with_body(
    operands: Sequence[Tensor], sliding: Sliding, body: Region, in_full: Callable[..., list[Tensor]]
) -> list[Tensor] | None:
    """A branch between a scan and `in_full(*operands)`, on a test of the body at run time."""
    half, shape = len(body.results), operands[0].shape
    axis, inits = _axis(shape, sliding), operands[half:]
    if axis is None or shape[axis] < _SHORTEST_WITH_BODY or any(body.inner_regions()):
        return None
    flip = [axis] * (sliding.high[axis] > 0)
    is_cut = _is_long(shape, axis, *_CUT_WITH_BODY) and not any(x.dtype.is_complex for x in inits)

    def scan(*xs: Tensor) -> list[Tensor]:
        terms, step = [x.reverse(flip) for x in xs[:half]], _commuted(body) if flip else body
        return [total.reverse(flip) for total in _scan(terms, xs[half:], axis, step, is_cut)]

    # The padding repeats the initial values, which must therefore change nothing.
    twice = inits[0].inline(body, *inits[1:], *inits)
    tests = [after.equals(before) for after, before in zip(twice, inits, strict=True)]
    tests += _monoid_tests(body, inits) if flip or is_cut else []
    branches = tuple(region_of(each, [x.type for x in operands]) for each in (scan, in_full))
    return reduce(operator.and_, tests).results("if", *operands, regions=branches)


def _axis(shape: Ints, sliding: Sliding) -> int | None:
    """The axis along which each window is a prefix or a suffix."""
    ones, zeros = (1,) * len(shape), (0,) * len(shape)
    for axis, extent in enumerate(shape):
        window = (*ones[:axis], extent, *ones[axis + 1 :])
        margin = tuple(length - 1 for length in window)
        sides = (margin, zeros), (zeros, margin)
        if extent > 1 and sliding in (Sliding(window, ones, *side, ones, ones) for side in sides):
            return axis
    return None


def _is_long(shape: Ints, axis: int, shortest: int, most_rows: int) -> bool:
    return shape[axis] > shortest and math.prod(shape) <= most_rows * shape[axis]


def _commuted(body: Region) -> Region:
    half = len(body.results)
    return region_of(
        lambda *xs: xs[half].inline(body, *xs[half + 1 :], *xs[:half]), body.parameters
    )


def _monoid_tests(body: Region, inits: Sequence[Tensor]) -> Iterator[Tensor]:
    """Whether, on samples, the body is associative and the initial values are its identity.

    The specification allows any grouping anyway. This spares a body that relies on one.
    """
    generator, largest = np.random.default_rng(0), np.resize([4, 100], _SAMPLES)

    def sample() -> list[Tensor]:
        draws = (generator.integers(-largest, largest) for _ in inits)
        return [x.table(d.astype(x.dtype.numpy)) for x, d in zip(inits, draws, strict=True)]

    def folded(*terms: Sequence[Tensor]) -> list[Tensor]:
        first, *others = (stack(column, 0) for column in zip(*terms, strict=True))
        return first.results("reduce_with", *others, *inits, axes=(0,), regions=(body,))

    # Each fold has three terms, so that they all share one kernel.
    (a, b, c), unit = (sample() for _ in range(3)), [x.broadcast_to((_SAMPLES,)) for x in inits]
    got = *folded(a, b, c), *folded(a, unit, unit)
    for x, y in zip(got, (*folded(a, folded(b, c, unit), unit), *a), strict=True):
        agree = x.equals(y)
        if x.dtype.kind in Kind.INEXACT:
            agree |= abs(x - y) < (abs(y) + 1) * _TOLERANCE
        yield agree.op("reduce", agree.full(True), axes=(0,), combiner="and")


def _scan(
    xs: Sequence[Tensor],
    inits: Sequence[Tensor],
    axis: int,
    body: Region,
    is_cut: bool,
    combiner: str | None = None,
    stored: DType | None = None,
) -> list[Tensor]:
    if not is_cut:
        return xs[0].results("cumulate", *xs[1:], *inits, axis=axis, stored=stored, regions=(body,))
    before, length, after = xs[0].shape[:axis], xs[0].shape[axis], xs[0].shape[axis + 1 :]
    usual = min(_CHUNK, math.isqrt(length))
    chunk = next((n for n in range(usual, 2 * usual) if length % n == 0), usual)
    count = -(-length // chunk)

    def padded(x: Tensor, init: Tensor, *margins: int) -> Tensor:
        low, high = ((*(0 for _ in before), n, *(0 for _ in after)) for n in margins)
        return x.pad(init, low, high) if any(margins) else x

    first, *others = chunks = [
        padded(x, init, 0, count * chunk - length).reshape(*before, count, chunk, *after)
        for x, init in zip(xs, inits, strict=True)
    ]
    if combiner:
        totals = first.results("reduce", *inits, axes=(axis + 1,), combiner=combiner)
    else:
        totals = first.results("reduce_with", *others, *inits, axes=(axis + 1,), regions=(body,))
    earlier = [padded(total, init, 1, -1) for total, init in zip(totals, inits, strict=True)]
    carried = _scan(earlier, inits, axis, body, count > 4 * _CHUNK, combiner)
    whole = (
        x.op("alias", shape=(*before, count * chunk, *after), dtype=x.dtype)
        for x in _scan(chunks, carried, axis + 1, body, False, stored=stored)
    )
    return [x.slice(axis, 0, length) if length % chunk else x for x in whole]
