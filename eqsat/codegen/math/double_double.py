"""Error-free transformations: each gives a rounded f64 result, and what the rounding lost."""

from __future__ import annotations

from eqsat.codegen.llvm.values import Operand, Value, aligned


def fast_two_sum(x: Value, y: Value) -> tuple[Value, Value]:
    """Exact if x is a multiple of y's ulp, as it is if it is the larger or is zero."""
    total = x + y
    return total, x - total + y


def two_product(first: Value, second: Operand) -> tuple[Value, Value]:
    """Without FMA this is Dekker's product, whose error is below 2^-100 of it."""
    x, y = aligned(first, second)
    product = x * y
    if x.function.target.has_fma:
        return product, x.intrinsic("fma", y, -product)
    (a, b), (c, d) = _halves(x), _halves(y)
    return product, a * c - product + a * d + b * c + b * d


def _halves(x: Value) -> tuple[Value, Value]:
    high = (x.bits() & -(1 << 27)).bitcast(x.dtype)
    return high, x - high
