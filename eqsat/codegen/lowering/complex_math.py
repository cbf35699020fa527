"""Elementwise ops on complex numbers, in terms of their real and imaginary parts."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from eqsat.ir.building.tensor import Tensor
from eqsat.ir.types import DType


@dataclass(frozen=True, eq=False)
class Pair:
    real: Tensor
    imag: Tensor

    def each(self, function: Callable[[Tensor], Tensor]) -> Pair:
        return Pair(function(self.real), function(self.imag))

    def like(self, number: float) -> Pair:
        return Pair(self.real.like(number), self.real.like(0))

    def shifted(self, by: float) -> Pair:
        return Pair(self.real + by, self.imag)

    def times_i(self) -> Pair:
        return Pair(-self.imag, self.real)

    def is_zero(self) -> Tensor:
        return self.real.equals(0) & self.imag.equals(0)

    def library(self, function: str) -> Pair:
        return Pair(
            *(
                self.real.op("complex_function", self.imag, function=function, part=part)
                for part in range(2)
            )
        )

    def __abs__(self) -> Tensor:
        return self.library("cabs").real

    def __neg__(self) -> Pair:
        return Pair(-self.real, -self.imag)

    def __add__(self, other: Pair) -> Pair:
        return Pair(self.real + other.real, self.imag + other.imag)

    def __sub__(self, other: Pair) -> Pair:
        return Pair(self.real - other.real, self.imag - other.imag)

    def product(self, other: Pair, times: Callable[[Tensor, Tensor], Tensor]) -> Pair:
        a, b, c, d = self.real, self.imag, other.real, other.imag
        return Pair(times(a, c) - times(b, d), times(a, d) + times(b, c))

    def __mul__(self, other: Pair) -> Pair:
        return self.product(other, Tensor.__mul__)

    def __truediv__(self, other: Pair) -> Pair:
        """Smith's method, which scales by the larger part of the divisor."""
        a, b, c, d = self.real, self.imag, other.real, other.imag
        r, s = d / c, c / d
        wide = Pair(a + b * r, b - a * r).each(lambda part: part / (c + d * r))
        tall = Pair(a * s + b, b * s - a).each(lambda part: part / (c * s + d))
        by_zero = self.each(lambda part: part / abs(c))
        return _select(other.is_zero(), by_zero, _select(abs(c) >= abs(d), wide, tall))


def _select(predicate: Tensor, yes: Pair, no: Pair) -> Pair:
    return Pair(predicate.select(yes.real, no.real), predicate.select(yes.imag, no.imag))


def _compare(x: Pair, y: Pair, direction: str, order: str = "partial") -> Tensor:
    by_imag = x.imag.op("compare", y.imag, direction=direction)
    return x.real.equals(y.real).select(by_imag, x.real.op("compare", y.real, direction=direction))


def _extreme(op: str, x: Pair, y: Pair) -> Pair:
    best = x.real.op(op, y.real)
    is_x, is_y = best.equals(x.real), best.equals(y.real)
    return Pair(best, is_x.equals(is_y).select(x.imag.op(op, y.imag), is_x.select(x.imag, y.imag)))


def _convert(x: Pair | Tensor, dtype: DType) -> Pair | Tensor:
    if isinstance(x, Tensor):
        real = x.convert(dtype.real)
        return Pair(real, real.like(0)) if dtype.is_complex else real
    return (
        x.each(lambda part: part.convert(dtype.real)) if dtype.is_complex else x.real.convert(dtype)
    )


def _abs(x: Pair) -> Tensor:
    if x.real.dtype is DType.f64:
        return abs(x)
    a, b = x.real.convert(DType.f64), x.imag.convert(DType.f64)  # whose squares cannot overflow
    length = (a * a + b * b).op("sqrt").convert(x.real.dtype)
    return (x.real.op("is_inf") | x.imag.op("is_inf")).select(math.inf, length)


def _expm1(x: Pair) -> Pair:
    """Near 0, exp(a) cos(b) - 1 is formed without cancellation."""
    sine, far = (x.imag / 2).op("sin"), x.library("cexp")
    near = x.real.op("expm1") * x.imag.op("cos") - sine * sine * 2
    return Pair((abs(x) < 1).select(near, far.real - 1), far.imag)


def _log1p(x: Pair) -> Pair:
    near = (x.real * (x.real + 2) + x.imag * x.imag).op("log1p") / 2
    far = x.shifted(1).library("clog")
    return Pair((abs(x) < 0.5).select(near, far.real), far.imag)


def _exp2(x: Pair) -> Pair:
    """The whole part of the exponent is split off, since its product with ln 2 would round."""
    whole = x.real.like(-1000).op("clamp", x.real.op("round_nearest_even"), x.real.like(1000))
    rest = Pair(x.real - whole, x.imag).each(lambda part: part * math.log(2)).library("cexp")
    scale = whole.op("exp2")
    return rest.each(lambda part: part * scale)


def _logistic(x: Pair) -> Pair:
    decay = _select(x.real < 0, x, -x).library("cexp")
    return _select(x.real < 0, decay, x.like(1)) / decay.shifted(1)


def _power(x: Pair, y: Pair) -> Pair:
    z = y * x.library("clog")
    z = Pair(z.real, z.imag.is_nan().select(abs(z.imag), z.imag))  # as in the reference
    general = _select(x.is_zero() & (y.real > 0), x.like(0), z.library("cexp"))
    return _select(y.is_zero(), x.like(1), general)


def _atan2(y: Pair, x: Pair) -> Pair:
    radius = (x * x + y * y).library("csqrt")
    return -((x + y.times_i()) / radius).library("clog").times_i()


def _rounded_once(function: Callable[..., Pair | Tensor]) -> Callable[..., Pair | Tensor]:
    def apply(*operands: Pair) -> Pair | Tensor:
        result = function(*(_convert(x, DType.complex128) for x in operands))
        dtype = operands[0].real.dtype
        return (
            result.convert(dtype) if isinstance(result, Tensor) else _convert(result, dtype.complex)
        )

    return apply


_IN_C = "sqrt exp log sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh"
_FUNCTIONS: dict[str, Callable[..., Pair | Tensor]] = {
    **{name: partial(Pair.library, function=f"c{name}") for name in _IN_C.split()},
    "sign": lambda x: _select(x.is_zero(), x, x.each(lambda part: part / abs(x))),
    "rsqrt": lambda x: x.like(1) / x.library("csqrt"),
    "cbrt": lambda x: _power(x, x.like(1 / 3)),
    "exp2": _exp2,
    "expm1": _expm1,
    "log2": lambda x: x.library("clog").each(lambda part: part / math.log(2)),
    "log1p": _log1p,
    "logistic": _logistic,
    "power": _power,
    "atan2": _atan2,
}
COMPLEX_ELEMENTWISE: dict[str, Callable[..., Pair | Tensor]] = {
    **{name: _rounded_once(function) for name, function in _FUNCTIONS.items()},
    "abs": _abs,
    "complex": Pair,
    "real": lambda x: x.real,
    "imag": lambda x: x.imag,
    "negate": Pair.__neg__,
    "add": Pair.__add__,
    "subtract": Pair.__sub__,
    "multiply": Pair.__mul__,
    "divide": Pair.__truediv__,
    "maximum": lambda x, y: _extreme("maximum", x, y),
    "minimum": lambda x, y: _extreme("minimum", x, y),
    "clamp": lambda low, x, high: _extreme("minimum", _extreme("maximum", x, low), high),
    "compare": _compare,
    "select": _select,
    "convert": _convert,
    "bitcast": lambda x, dtype: x,
}
