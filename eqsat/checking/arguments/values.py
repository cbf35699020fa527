"""Arguments and constants for instances."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from typing import Any

import numpy as np

from eqsat.checking.choices import Choices
from eqsat.ir.literal import Literal
from eqsat.ir.types import Array, DType, Ints, Kind, TensorType

Generator = np.random.Generator
Style = Callable[[Generator, Ints, DType], Array]  # elements of a real type, perhaps in a wider one


@cache
def float_limits(dtype: DType) -> Any:
    import ml_dtypes  # slow to import

    return ml_dtypes.finfo(dtype.real.numpy)  # type: ignore[no-untyped-call]


@cache
def _extremes(dtype: DType) -> Array:
    if dtype.is_float:
        limits = float_limits(dtype)
        sizes = [0, 0, 1, 0.1, 3, math.inf, limits.max, limits.tiny, limits.smallest_subnormal]
        return np.array([*map(float, sizes), *(-float(size) for size in sizes), math.nan, math.nan])
    if dtype is DType.i1:
        return np.array([False, True])
    low, high = np.iinfo(dtype.numpy).min, np.iinfo(dtype.numpy).max
    values = [0, 1, 2, dtype.bits, high, high - 1, high // 2 + 1, *([-1, low, low + 1] * (low < 0))]
    return np.array(values, dtype.numpy)


def _whole(rng: Generator, shape: Ints, dtype: DType) -> Array:
    if dtype is DType.i1:
        return np.asarray(rng.random(shape) < 0.5)
    return np.asarray(rng.integers(0 if dtype.kind is Kind.UNSIGNED else -3, 4, shape))


def _extreme(rng: Generator, shape: Ints, dtype: DType) -> Array:
    return np.asarray(_extremes(dtype)[rng.integers(len(_extremes(dtype)), size=shape)])


def _summable(rng: Generator, shape: Ints, dtype: DType) -> Array:
    """Values whose sums are exact in any order within one tensor, but may round across two."""
    if not dtype.is_float:
        return _whole(rng, shape, dtype)
    values = _whole(rng, shape, dtype)
    if dtype.bits > 16 and rng.integers(2):
        values = np.where(values < 0, -16, 16) / float(float_limits(dtype).eps)
    odd = np.array([-0.0, -0.0, math.inf, -math.inf, math.nan])[rng.integers(5, size=shape)]
    rate = (0, 0.1, 0.3)[rng.integers(3)]
    return np.where(rng.random(shape) < rate, odd, values)


def _scattered(rng: Generator, shape: Ints, dtype: DType) -> Array:
    if dtype.is_float:
        return np.asarray(rng.normal(size=shape) * 4.0 ** rng.integers(-2, 3, shape))
    if dtype is DType.i1:
        return _whole(rng, shape, dtype)
    return np.asarray(rng.integers(0, 2**64, shape, np.uint64))


def _positive(rng: Generator, shape: Ints, dtype: DType) -> Array:
    if dtype.is_float:
        return np.asarray(rng.uniform(0.25, (1, 3)[rng.integers(2)], shape))
    return np.abs(_whole(rng, shape, dtype))


def _moderate(rng: Generator, shape: Ints, dtype: DType) -> Array:
    if dtype.is_float:
        return np.asarray(_positive(rng, shape, dtype) * (2 * rng.integers(2, size=shape) - 1))
    return _whole(rng, shape, dtype)


def ones(rng: Generator, shape: Ints, dtype: DType) -> Array:
    return np.ones(shape, np.int64)


def power_of_two_ones(rng: Generator, shape: Ints, dtype: DType) -> Array:
    """Along the longest axis, as many ones as wrap a count around to 0, and then zeros."""
    if not math.prod(shape) or not shape:
        return np.ones(shape, np.int64)
    places = np.indices(shape, sparse=True)[shape.index(max(shape))]
    return np.broadcast_to(places < 1 << max(shape).bit_length() - 1, shape).copy()


def any_bits(rng: Generator, shape: Ints, dtype: DType) -> Array:
    """Every bit pattern of a narrow type occurs, as far as there is room."""
    if dtype.bits <= 8 or (dtype.bits == 16 and math.prod(shape) > 1 << 15):
        return np.resize(rng.permutation(every_value(dtype)), shape)
    bits = rng.integers(0, 2**dtype.bits, shape, f"u{dtype.bytes}")
    x = np.asarray(bits).view(dtype.numpy)
    with np.errstate(invalid="ignore"):
        return np.where(np.isnan(x), cast(math.nan, dtype), x) if dtype.is_float else x


def _any_size(rng: Generator, shape: Ints, dtype: DType) -> Array:
    """Of about one magnitude, from tiny to huge, so that a product or two of them is finite."""
    if dtype is DType.i1:
        return np.asarray(rng.random(shape) < rng.random())
    if dtype.is_float:
        most = 7 if dtype is DType.f16 else 40
        size = 2.0 ** round(rng.triangular(-most, 4, most))
        return np.asarray(_moderate(rng, shape, dtype) * size)
    most = 1 << int(rng.integers(2, dtype.bits))
    return np.asarray(rng.integers(0 if dtype.kind is Kind.UNSIGNED else -most, most, shape))


def _large(rng: Generator, shape: Ints, dtype: DType) -> Array:
    """Of mixed magnitudes, up to where functions saturate and beyond."""
    if not dtype.is_float:
        return _any_size(rng, shape, dtype)
    return np.asarray(_moderate(rng, shape, dtype) * 2.0 ** rng.integers(-2, 11, shape))


def boundaries(rng: Generator, shape: Ints, dtype: DType) -> Array:
    """Powers of two and their neighbors: where a narrower type overflows or rounds."""
    if dtype is DType.i1:
        return _whole(rng, shape, dtype)
    powers = np.uint64(1) << rng.integers(min(dtype.bits + 1, 64), size=shape).astype(np.uint64)
    signs, steps = 2 * rng.integers(2, size=shape) - 1, rng.integers(-2, 3, shape)
    if dtype.is_float:
        return np.asarray(signs * (powers + steps / 2))
    return np.asarray(signs * (powers.astype(np.int64) + steps))


def near_ties(rng: Generator, shape: Ints, dtype: DType) -> Array:
    """Halfway between two numbers of a narrower float type, and just beside: these round twice."""
    digits = float_limits(dtype).nmant + 1 if dtype.is_float else dtype.bits - 1
    if not (narrower := [n for n in (8, 11, 24, 53) if n < digits]):
        return _whole(rng, shape, dtype)
    kept = rng.choice(narrower, shape)
    ties = (2 * rng.integers(1 << kept - 1, 1 << kept) + 1) << digits - kept - 1
    x = ties + rng.integers(-1, 2, shape)
    return np.asarray(x * 2.0 ** (rng.integers(-4, 12, shape) - digits) if dtype.is_float else x)


@cache
def every_value(dtype: DType) -> Array:
    """Of a type of at most 16 bits. One NaN stands for all."""
    if dtype is DType.i1:
        return np.array([False, True])
    x = np.arange(2**dtype.bits, dtype=f"u{dtype.bytes}").view(dtype.numpy)
    with np.errstate(invalid="ignore"):
        return np.append(x[~np.isnan(x)], cast(math.nan, dtype)) if dtype.is_float else x


def near(numbers: Sequence[float]) -> Style:
    """The numbers, their neighbors, their negations and some multiples."""

    def style(rng: Generator, shape: Ints, dtype: DType) -> Array:
        if dtype is DType.i1:
            return _whole(rng, shape, dtype)
        pool = _neighbors(tuple(numbers), dtype)
        return np.asarray(pool[rng.integers(len(pool), size=shape)])

    return style


def solutions(numbers: Sequence[float]) -> Style:
    """Near the x for which one operation with one of the numbers gives another."""
    pairs = list(itertools.permutations([n for n in numbers if math.isfinite(n)][-8:], 2))
    found = [x for a, b in pairs for x in (a + b, a - b, a * b, b and a / b) if abs(x) < 1e300]
    odd = [(int(a), int(b)) for a, b in pairs if b % 2 == 1]
    modular = [a * pow(b, -1, 2**64) % 2**64 for a, b in odd]
    return lambda rng, shape, dtype: near(found + modular * (not dtype.is_float))(rng, shape, dtype)


@lru_cache(maxsize=1 << 10)
def _neighbors(numbers: tuple[float, ...], dtype: DType) -> Array:
    if not dtype.is_float:
        whole = [int(n) for n in (0, *numbers) if math.isfinite(n)]
        pool = [m for n in whole for m in (n, n, n, n - 1, n + 1, -n, 2 * n, 16 * n - 1)]
        return np.array([m % 2**64 for m in pool], np.uint64)
    n, eps = np.array([0, *numbers], float)[:, None], float(float_limits(dtype).eps)
    with np.errstate(all="ignore"):
        scaled = n * [1, 1, 1, 1 + eps, 1 - eps, 1 - eps / 2, -1, 0.5, 2, -2, 64]
        found = cast(np.append(scaled, n + np.array([-1, -0.5, 0.5, 1])), dtype)
    return found[np.isfinite(found)]


def styles(fast_math: bool) -> tuple[Style, ...]:
    return (_moderate, _positive, _whole) if fast_math else (_extreme, _summable, _scattered)


def far_styles(fast_math: bool) -> tuple[Style, ...]:
    """More styles, for arguments alone. As constants they would overflow when they are folded."""
    return (_large, _any_size, _whole) if fast_math else (any_bits, _any_size, _whole)


def array(type: TensorType, style: Style, rng: Generator) -> Array:
    result = cast(style(rng, type.shape, type.dtype.real), type.dtype)
    if type.dtype.is_complex:
        result.imag = style(rng, type.shape, type.dtype.real)
    return result


def well_conditioned(type: TensorType, rng: Generator, is_definite: bool) -> Array:
    """Square matrices are diagonally dominant, and perhaps Hermitian. All else is moderate."""
    x = array(type, _moderate, rng)
    if type.dtype.kind not in Kind.INEXACT or type.rank < 2 or x.shape[-1] != x.shape[-2]:
        return x
    n, wide = x.shape[-1], x.astype(complex if type.dtype.is_complex else float)
    wide = (wide + wide.conj().mT) / 2 if is_definite else wide
    signs = 1 if is_definite else rng.choice([-1, 1], n)
    return cast(wide / (4 * max(1, n)) + 2 * signs * np.eye(n), type.dtype)


def cast(values: Any, dtype: DType) -> Array:
    with np.errstate(all="ignore"):
        return np.asarray(values).astype(dtype.numpy)


def constant(type: TensorType, choices: Choices, fast_math: bool) -> Literal:
    """A random constant: a splat, a structured tensor that rules look for, or arbitrary data."""
    kind, dtype = choices.below(10), type.dtype
    if kind < 5 or not type.rank:
        return Literal(type, cast(_scalar(dtype, choices, fast_math), dtype))
    grid = np.indices(type.shape)
    if kind == 5:  # an identity matrix, or a triangle
        first, second = (grid[choices.below(type.rank)] for _ in range(2))
        return Literal(
            type, cast(first >= second if choices.once_in(4) else first == second, dtype)
        )
    if kind == 6:  # an iota, perhaps moved and stretched
        counted = grid[choices.below(type.rank)] * choices.one_of([1, 1, 2, -1])
        return Literal(type, cast(counted + choices.one_of([0, 0, 1, 2]), dtype))
    # Rules that look for a broadcast need axes along which nothing changes.
    shape = tuple(1 if kind == 7 and choices.once_in(2) else extent for extent in type.shape)
    style = choices.one_of([_whole, _positive, *styles(fast_math)])
    data = array(type.with_shape(shape), style, np.random.default_rng(choices.below(1 << 16)))
    return Literal(type, np.broadcast_to(data, type.shape))


def _scalar(dtype: DType, choices: Choices, fast_math: bool) -> Any:
    if dtype.bits == 8 and (byte := choices.byte()) is not None:
        return np.array(byte)
    near = [n + step for n in choices.numbers for step in (0, 0, -1, 1)]
    plain = [0.0, 1, -0.0, -1, 2, 3, 4, 5, 8, -2, -3, 0.5, 0.25, -0.5, 0.1, 1.5]
    # A program may write an infinity itself, even under fast math.
    odd = [math.inf, -math.inf] if fast_math and dtype.real.is_float else _extremes(dtype.real)
    other = [6, 7, 10, 15, 16, 31, 33, 100, 127, 128, 255, 256, 1000, -7, -128, -129]
    kinds: list[list[Any]] = [plain[:4], plain, near or plain, list(odd)]
    value = choices.one_of(choices.one_of([*kinds, *kinds, other]))
    return value if dtype.real.is_float or not math.isfinite(value) else np.array(int(value))
