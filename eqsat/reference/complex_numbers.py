"""The elementwise ops that NumPy lacks for complex numbers, or rounds in a way of its own."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from eqsat.ir.types import Array, DType


def from_parts(real: Array, imag: Array) -> Array:
    """Without arithmetic, in which an infinite part would spoil the other."""
    result = np.empty(np.broadcast_shapes(real.shape, imag.shape), DType.of(real).complex.numpy)
    result.real, result.imag = real, imag
    return result


def multiply(x: Array, y: Array) -> Array:
    return from_parts(x.real * y.real - x.imag * y.imag, x.real * y.imag + x.imag * y.real)


def divide(x: Array, y: Array) -> Array:
    """Smith's method, which scales by the larger part of the divisor."""
    a, b, c, d = x.real, x.imag, y.real, y.imag
    r, s = d / c, c / d
    wide = from_parts((a + b * r) / (c + d * r), (b - a * r) / (c + d * r))
    tall = from_parts((a * s + b) / (c * s + d), (b * s - a) / (c * s + d))
    by_zero = from_parts(a / np.abs(c), b / np.abs(c))
    return np.where(y == 0, by_zero, np.where(np.abs(c) >= np.abs(d), wide, tall))


def compare(x: Array, y: Array, real: Callable[..., Array]) -> Array:
    """By the real parts, and then by the imaginary ones."""
    return np.where(x.real == y.real, real(x.imag, y.imag), real(x.real, y.real))


def extreme(x: Array, y: Array, real: Callable[[Array, Array], Array]) -> Array:
    """The lexicographic maximum or minimum. It commutes as `real` does, at NaN and zeros too."""
    best = real(x.real, y.real)
    is_x, is_y = best == x.real, best == y.real
    return from_parts(best, np.where(is_x == is_y, real(x.imag, y.imag), np.where(is_x, x, y).imag))


def _times_i(x: Array) -> Array:
    return from_parts(-x.imag, x.real)


def _shifted(x: Array, by: float) -> Array:
    return from_parts(x.real + by, x.imag)


def _reciprocal(x: Array) -> Array:
    return divide(np.ones_like(x), x)


def _abs(x: Array) -> Array:
    return np.asarray(np.hypot(x.real, x.imag))


def _sign(x: Array) -> Array:
    return np.where(x == 0, x, from_parts(x.real / _abs(x), x.imag / _abs(x)))


def _expm1(x: Array) -> Array:
    """Near 0, exp(a) cos(b) - 1 is formed without cancellation."""
    near = np.expm1(x.real) * np.cos(x.imag) - 2 * np.sin(x.imag / 2) ** 2
    far = np.exp(x)
    return from_parts(np.where(np.abs(x) < 1, near, far.real - 1), far.imag)


def _log1p(x: Array) -> Array:
    near = np.log1p(x.real * (x.real + 2) + x.imag * x.imag) / 2
    far = np.log(_shifted(x, 1))
    return from_parts(np.where(np.abs(x) < 0.5, near, far.real), far.imag)


def _exp2(x: Array) -> Array:
    """The whole part of the exponent is split off, since its product with ln 2 would round."""
    whole = np.clip(np.rint(x.real), -1000, 1000)
    rest = np.exp(from_parts((x.real - whole) * np.log(2), x.imag * np.log(2)))
    return from_parts(rest.real * np.exp2(whole), rest.imag * np.exp2(whole))


def _log2(x: Array) -> Array:
    natural = np.log(x)
    return from_parts(natural.real / np.log(2), natural.imag / np.log(2))


def _logistic(x: Array) -> Array:
    decay = np.exp(np.where(x.real < 0, x, -x))
    return divide(np.where(x.real < 0, decay, 1), _shifted(decay, 1))


def _power(x: Array, y: Array) -> Array:
    of_zero, z = (x == 0) & (y.real > 0), multiply(y, np.log(x))
    # exp(-inf + NaN i) gives a zero the sign of the NaN, which differs between x86-64 and ARM64.
    z = from_parts(z.real, np.where(np.isnan(z.imag), np.abs(z.imag), z.imag))
    return np.where(y == 0, 1, np.where(of_zero, 0, np.exp(z)))


def _atan2(y: Array, x: Array) -> Array:
    radius = np.sqrt(multiply(x, x) + multiply(y, y))
    return -_times_i(np.log(divide(x + _times_i(y), radius)))


# In the operands' own precision.
ARITHMETIC: dict[str, Callable[..., Array]] = {
    "multiply": multiply,
    "divide": divide,
}
# In f64, rounded once.
FUNCTIONS: dict[str, Callable[..., Array]] = {
    "abs": _abs,
    "sign": _sign,
    "rsqrt": lambda x: _reciprocal(np.sqrt(x)),
    "cbrt": lambda x: _power(x, np.full_like(x, 1 / 3)),
    "exp2": _exp2,
    "expm1": _expm1,
    "log2": _log2,
    "log1p": _log1p,
    "logistic": _logistic,
    "power": _power,
    "atan2": _atan2,
}
