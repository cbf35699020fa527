"""The elementwise functions that are not ufuncs."""

from __future__ import annotations

from typing import Any

import numpy as np

from eqsat.errors import Error
from eqsat.frontends.tracer.core.array import Traced, is_weak, weakened
from eqsat.frontends.tracer.core.dispatch import implements
from eqsat.frontends.tracer.core.memory import FOREIGN_ARRAY, Lens
from eqsat.frontends.tracer.core.operands import apply, for_promotion, promoted, tensor, traced
from eqsat.ir.building.tensor import Tensor


@implements(np.where)
def _where(condition: Any, *choices: Any) -> Any:
    if not choices:
        return np.nonzero(condition)
    return apply("select", traced(condition, bool), *map(Traced, promoted(choices)))


@implements(np.select)
def _select(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    *choices, result = map(Traced, promoted([*choicelist, default]))
    for condition, choice in reversed(list(zip(condlist, choices, strict=True))):
        result = _where(condition, choice, result)
    return result


@implements(np.clip)
def _clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    a = np.copy(traced(a))
    low, high = a_min if min is None else min, a_max if max is None else max
    if a.dtype.kind in "iu":  # a bound beyond the type's range is none
        low = None if type(low) is int and low <= np.iinfo(a.dtype).min else low
        high = None if type(high) is int and high >= np.iinfo(a.dtype).max else high
    a = traced(a, np.result_type(*(for_promotion(x) for x in (a, low, high) if x is not None)))
    a = a if low is None else np.maximum(a, low)
    return a if high is None else np.minimum(a, high)


@implements(np.round, np.around)
def _round(a: Any, decimals: int = 0) -> Any:
    if a.dtype.kind in "iu" and decimals >= 0:
        return np.copy(a)
    scale = 10.0 ** abs(decimals)
    if decimals < 0:
        return (np.rint(a / scale) * scale).astype(a.dtype)
    return np.rint(a * scale) / scale if decimals else np.rint(a)


@implements("round")
def _builtin_round(x: Any, digits: int) -> Any:
    """Python rounds the exact value of a float, and NumPy its rounded product with 10 ** digits."""
    if not x.is_weak:
        return np.round(x, digits)
    if x.dtype.kind != "f":
        return weakened(np.round(x + 0, digits))
    if not 0 <= digits <= 15:
        raise Error("cannot trace round with digits outside 0 to 15; use np.round")
    scale = 10.0**digits
    product = x * scale
    (a, b), (c, d) = _halves(x), _halves(scale)
    error = a * c - product + a * d + b * c + b * d  # Dekker's exact product
    is_false_tie = (product % 1 == 0.5) & (error != 0)
    whole = np.rint(np.where(is_false_tie, product + np.sign(error) / 2, product))
    return weakened(np.where(abs(product) < 2**53, np.copysign(whole / scale, x), x))


def _halves(x: Any) -> tuple[Any, Any]:
    """Veltkamp's split of a float64 into two of 26 bits each."""
    scaled = x * (2.0**27 + 1)
    high = scaled - (scaled - x)
    return high, x - high


@implements(np.real)
def _real(val: Any) -> Any:
    return _part("real", val) if val.dtype.kind == "c" else val


@implements(np.imag)
def _imag(val: Any) -> Any:
    if val.dtype.kind == "c":
        return _part("imag", val)
    return Traced(tensor(val).like(0), val.is_weak, val.is_array)


def _part(op: str, z: Traced) -> Traced:
    def write(whole: Tensor, part: Tensor) -> Tensor:
        real, imag = (part if each == op else whole.op(each) for each in ("real", "imag"))
        return real.op("complex", imag)

    part = z.seen_through(Lens(lambda whole: whole.op(op), write))
    return weakened(part) if z.is_weak else part


@implements(np.angle)
def _angle(z: Any, deg: bool = False) -> Any:
    radians = np.arctan2(z.imag if z.dtype.kind == "c" else 0, traced(z).real)
    return np.degrees(radians) if deg else radians


@implements(np.nan_to_num)
def _nan_to_num(x: Any, *, nan: Any = 0.0, posinf: Any = None, neginf: Any = None) -> Any:
    if x.dtype.kind == "c":
        parts = (
            _nan_to_num(part, nan=nan, posinf=posinf, neginf=neginf) for part in (x.real, x.imag)
        )
        return apply("complex", *parts)
    if x.dtype.kind != "f":
        return np.copy(x)
    largest = np.finfo(x.dtype).max
    values = [nan, largest if posinf is None else posinf, -largest if neginf is None else neginf]
    return _select([x != x, x == np.inf, x == -np.inf], values, x).astype(x.dtype)


@implements(np.isclose)
def _isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> Any:
    b = (b if is_weak(b) else traced(b)) * 1.0
    is_close = (abs(a - b) <= atol + rtol * abs(b)) & np.isfinite(b) | (a == b)
    return is_close | (np.isnan(a) & np.isnan(b)) if equal_nan else is_close


@implements(np.allclose)
def _allclose(*args: Any, **options: Any) -> Any:
    return weakened(_isclose(*args, **options).all())


@implements(np.array_equal)
def _array_equal(a1: Any, a2: Any) -> Any:
    return np.shape(a1) == np.shape(a2) and weakened((traced(a1) == traced(a2)).all())


@implements(np.polyval)
def _polyval(p: Any, x: Any) -> Any:
    x = traced(x)
    total = np.zeros_like(x)
    for coefficient in traced(p):
        total = total * x + coefficient
    return total


@implements(np.sinc)
def _sinc(x: Any) -> Any:
    angle = np.pi * traced(x)
    return np.where(angle == 0, 1, np.sin(angle) / angle)


implements(np.isposinf)(lambda x: x == np.inf)
implements(np.isneginf)(lambda x: x == -np.inf)


@implements(np.copyto)
def _copyto(dst: Any, src: Any, casting: Any = "same_kind", where: Any = True) -> None:
    if not isinstance(dst, Traced):
        raise Error(FOREIGN_ARRAY)
    source = np.result_type(dst.dtype, for_promotion(src)) if is_weak(src) else traced(src).dtype
    if not np.can_cast(source, dst.dtype, casting):
        raise Error(f"cannot store {source} in an array of {dst.dtype}; use .astype")
    dst[...] = src if where is True else np.where(where, traced(src, dst.dtype), dst)


@implements(np.isin)
def _isin(element: Any, test_elements: Any, *, invert: bool = False) -> Any:
    is_in = (traced(element)[..., None] == traced(test_elements).ravel()).any(-1)
    return ~is_in if invert else is_in
