"""Windows that are the prefixes or the suffixes of an axis, as scans in linear time.

A scan of a few long rows has nothing to give to threads or to vector lanes. Its rows are cut into
chunks: each chunk is reduced, those totals are scanned, and each chunk is then scanned from the
total before it.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from eqsat.codegen.lowering.special_cases import combiner_body
from eqsat.ir.building.tensor import Tensor, region_of
from eqsat.ir.graph import Region
from eqsat.ir.literal import Literal
from eqsat.ir.ops.windows import Sliding
from eqsat.ir.types import Array, DType, Ints
from eqsat.reference.interpreter import run_region

_SHORTEST_REVERSED = 32  # a shorter suffix is folded in full, which keeps the order of its terms
# The shortest row that is cut, and the most rows. An own body gains from vector lanes as well.
_CUT_WITH_COMBINER = 1 << 16, 3
_CUT_WITH_BODY = 1 << 12, 15
_CHUNK = 360
_SAMPLES = 16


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
    xs: Sequence[Tensor], inits: Sequence[Tensor], sliding: Sliding, body: Region
) -> list[Tensor] | None:
    shape, starts = xs[0].shape, tuple(init.literal for init in inits if init.literal)
    if (axis := _axis(shape, sliding)) is None or len(starts) < len(inits):
        return None
    if any(body.inner_regions()) or not _is_idle(body, starts):
        return None
    if flip := [axis] * (sliding.high[axis] > 0):
        if shape[axis] < _SHORTEST_REVERSED or not _seems_monoid(body, starts):
            return None
        body = _commuted(body)
    is_cut = _is_long(shape, axis, *_CUT_WITH_BODY) and _seems_monoid(body, starts)
    is_cut &= not any(x.dtype.is_complex for x in xs)
    totals = _scan([x.reverse(flip) for x in xs], inits, axis, body, is_cut)
    return [total.reverse(flip) for total in totals]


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


@lru_cache(64)
def _is_idle(body: Region, inits: tuple[Literal, ...]) -> bool:
    """Whether the padding, which repeats the initial values, leaves them as they are."""
    starts = [init.data for init in inits]
    pairs = zip(run_region(body, starts * 2), starts, strict=True)
    return all(after.tobytes() == before.tobytes() for after, before in pairs)


@lru_cache(64)
def _seems_monoid(body: Region, inits: tuple[Literal, ...]) -> bool:
    """Whether, on samples, the body is associative and the initial values are its identity.

    The specification allows any grouping anyway. This spares a body that relies on one.
    """
    generator, starts = np.random.default_rng(0), [init.data for init in inits]

    def sample(largest: int) -> list[Array]:
        return [np.array(generator.integers(-largest, largest)).astype(x.dtype) for x in starts]

    def combined(left: list[Array], right: list[Array]) -> list[Array]:
        return run_region(body, left + right)

    for number in range(_SAMPLES):
        a, b, c = (sample(100 if number % 2 else 4) for _ in range(3))
        sides = (
            [*combined(combined(a, b), c), *combined(starts, a), *combined(a, starts)],
            [*combined(a, combined(b, c)), *a, *a],
        )
        got, want = ([complex(x.item()) for x in side] for side in sides)
        if not np.allclose(got, want, rtol=0.02, atol=0.02):
            return False
    return True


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
