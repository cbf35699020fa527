"""CHLO's special functions that the C library lacks. They work in f64 and round once."""

from __future__ import annotations

import math
from collections.abc import Callable

from eqsat.codegen.llvm.assembler import Cell, function_of
from eqsat.codegen.llvm.values import Value, aligned
from eqsat.codegen.math import elementary, gamma, libm
from eqsat.codegen.math.elementary import is_integer, polynomial
from eqsat.codegen.math.error_function import erfc_f64, small_erf_f64
from eqsat.codegen.math.formats import convert
from eqsat.ir.types import DType

_DIRECT_TERMS = 12  # after which the asymptotic series of zeta is exact in f64
_BESSEL_SERIES_END = 25.0
_WINITZKI = 0.147


def _in_f64(function: Callable[..., Value]) -> Callable[..., Value]:
    def lower(*operands: Value) -> Value:
        result = function(*aligned(*(convert(x, DType.f64) for x in operands)))
        return convert(result, operands[0].dtype)

    return lower


def _direct_sum(start: Value, term: Callable[[Value], Value]) -> Value:
    """The sum of `term(start + k)` for k below _DIRECT_TERMS, the smallest first."""
    total = Cell(start.like(0).splat(start.lanes))
    with function_of(start).loop(0, _DIRECT_TERMS) as step:
        k = convert(step.like(_DIRECT_TERMS - 1) - step, DType.f64)
        total.set(total.get() + term(start + k))
    return total.get()


def _is_even(x: Value) -> Value:
    return is_integer(x * 0.5)


def _positive_zeta(s: Value, q: Value) -> Value:
    """Hurwitz zeta for a positive q, by the Euler-Maclaurin formula."""
    w = q + _DIRECT_TERMS
    power, factor, tail = (
        libm.call("pow", w, -s + 1),
        s / (w * w),
        s.like(1) / (s - 1) + w.like(0.5) / w,
    )
    for k, bernoulli in enumerate(gamma.BERNOULLI, 1):
        tail += factor * (bernoulli / math.factorial(2 * k))
        factor *= (s + (2 * k - 1)) * (s + 2 * k) / (w * w)
    return _direct_sum(q, lambda t: libm.call("pow", t, -s)) + power.equals(0).select(
        0, power * tail
    )


def _zeta(s: Value, q: Value) -> Value:
    """Hurwitz zeta. For a negative q, the terms below 0 are a difference of two positive zetas."""
    gap = q.intrinsic("ceil") - q
    value = Cell(_positive_zeta(s, (q < 0).select(q - q.intrinsic("floor"), q)))
    with function_of(q).when((q < 0).any()):
        mirrored = _positive_zeta(s, gap) - _positive_zeta(s, -q + 1)
        value.set(
            (q < 0).select(value.get() + _is_even(s).select(mirrored, -mirrored), value.get())
        )
    result = gamma.is_pole(q).select(_is_even(s).select(s.like(math.inf), math.nan), value.get())
    undefined = (s < 1) | s.equals(math.inf) | (q.compare("LE", 0) & ~is_integer(s))
    return s.equals(1).select(math.inf, undefined.select(math.nan, result))


def _polygamma(n: Value, x: Value) -> Value:
    higher = libm.call("tgamma", n + 1) * _zeta(n + 1, x)
    value = n.equals(0).select(gamma.digamma(x), _is_even(n).select(-higher, higher))
    return ((n < 0) | ~is_integer(n)).select(math.nan, value)


def erf_inv_f64(x: Value) -> Value:
    """Halley's method from Winitzki's estimate. Each step triples the number of right digits."""
    a = x.intrinsic("fabs")
    w = -elementary.log((-a + 1) * (a + 1))
    t = w * -0.5 + 2 / (math.pi * _WINITZKI)
    estimate = ((t * t + w / _WINITZKI).intrinsic("sqrt") - t).intrinsic("sqrt")
    root = Cell((a < 0.1).select(a * (math.sqrt(math.pi) / 2), estimate))
    with function_of(x).loop(0, 3):
        y = root.get()
        error = (a > 0.5).select(-a + 1 - erfc_f64(y), small_erf_f64(y) - a)
        step = error * elementary.exp(y * y) * (math.sqrt(math.pi) / 2)
        root.set(y - step / (y * step + 1))
    return a.equals(1).select(math.inf, root.get()).intrinsic("copysign", x)


def _bessel_i1e(x: Value) -> Value:
    a = x.intrinsic("fabs")
    series = [1 / (math.factorial(k) * math.factorial(k + 1)) for k in range(44)]
    near = polynomial(a * a * 0.25, series) * (a * 0.5) * elementary.exp(-a)
    ratios = [((2 * k - 1) ** 2 - 4) / (8 * k) for k in range(1, 20)]
    asymptotic = polynomial(a.like(1) / a, [math.prod(ratios[:k]) for k in range(20)])
    far = asymptotic / (a.intrinsic("sqrt") * math.sqrt(2 * math.pi))
    return (a > _BESSEL_SERIES_END).select(far, near).intrinsic("copysign", x)


digamma, polygamma = _in_f64(gamma.digamma), _in_f64(_polygamma)
zeta, bessel_i1e = _in_f64(_zeta), _in_f64(_bessel_i1e)
