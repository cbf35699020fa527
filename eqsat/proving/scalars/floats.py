"""IEEE floats. The solver has one NaN, which suits the numerics: its sign and payload are open.

A multiplier of 53 bits is beyond the solver. So a first query takes arithmetic for unknown
functions with IEEE's signs and special values, and only a second has the circuits.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import z3
from z3 import And, If, Implies, Not, Or

from eqsat.ir.types import DType
from eqsat.proving.axioms import Axiom
from eqsat.proving.scalars.formulas import ORDERS, Formula, Formulas
from eqsat.proving.scalars.integers import least
from eqsat.proving.symbolic.terms import most

_ROUNDINGS = {
    "floor": z3.RTN,
    "ceil": z3.RTP,
    "round_nearest_even": z3.RNE,
    "round_nearest_afz": z3.RNA,
}
_CIRCUITS = {"add": z3.fpAdd, "multiply": z3.fpMul, "divide": z3.fpDiv, "sqrt": z3.fpSqrt}
_ORDERS = {"LT": z3.fpLT, "LE": z3.fpLEQ, "GT": z3.fpGT, "GE": z3.fpGEQ}


def _test(function: Any) -> Callable[[Formula], Formula]:
    return lambda x: function(x, x.ctx)


is_nan, is_infinite = _test(z3.fpIsNaN), _test(z3.fpIsInf)
is_zero, is_negative = _test(z3.fpIsZero), _test(z3.fpIsNegative)


class Floats:
    def __init__(self, formulas: Formulas, has_circuits: bool) -> None:
        self._formulas, self._context, self._has_circuits = formulas, formulas.context, has_circuits
        self._nearest = z3.RNE(self._context)
        self.is_abstract = False  # whether the circuits would have said more

    def sort(self, dtype: DType) -> Any:
        return z3.FPSort(dtype.exponent_bits, dtype.fraction_bits + 1, self._context)

    def number(self, value: float, dtype: DType) -> Formula:
        """From its bits, since Z3 misreads a double that is subnormal in the type."""
        bits = int(np.array(value, dtype.numpy).view(f"u{dtype.bytes}"))
        return self.of_bits(z3.BitVecVal(bits, dtype.bits, self._context), dtype)

    def unknown(self, dtype: DType, function: Any, *operands: Any) -> Formula:
        return self._formulas.applied(function, self.sort(dtype), *operands)

    def equal(self, x: Formula, y: Formula) -> Formula:
        return z3.fpEQ(x, y, self._context)

    def order(self, direction: str, x: Formula, y: Formula, dtype: DType) -> Formula:
        return _ORDERS[direction](x, y, self._context)

    def bits(self, x: Formula, dtype: DType) -> Formula:
        sort = z3.BitVecSort(dtype.bits, self._context)
        bits = self._formulas.applied(("bits", dtype), sort, x)
        self._formulas.facts.append(self.of_bits(bits, dtype) == x)
        return bits

    def of_bits(self, bits: Formula, dtype: DType) -> Formula:
        return z3.fpBVToFP(bits, self.sort(dtype), self._context)

    def total_order(self, direction: str, x: Formula, y: Formula, dtype: DType) -> Formula:
        a, b = (
            If(v < 0, v ^ (2 ** (dtype.bits - 1) - 1), v)
            for v in (self.bits(x, dtype), self.bits(y, dtype))
        )
        return a == b if direction == "EQ" else ORDERS[direction](a, b)

    def converted(self, x: Formula, source: DType, dtype: DType) -> Formula:
        return z3.fpFPToFP(self._nearest, x, self.sort(dtype), self._context)

    def of_integer(self, x: Formula, source: DType, dtype: DType) -> Formula | None:
        if not z3.is_bv(x):
            return None
        convert = z3.fpSignedToFP if source.is_signed else z3.fpUnsignedToFP
        if dtype.is_half and source.bits == 64:  # the interpreter goes by way of f64
            wide = convert(self._nearest, x, self.sort(DType.f64), self._context)
            return self.converted(wide, DType.f64, dtype)
        return convert(self._nearest, x, self.sort(dtype), self._context)

    def as_integer(self, x: Formula, source: DType, dtype: DType) -> Formula:
        """It saturates. The solver leaves open what lies outside the range."""
        context, wide = self._context, self.converted(x, source, DType.f64)
        convert = z3.fpToSBV if dtype.is_signed else z3.fpToUBV
        inside = convert(z3.RTZ(context), x, z3.BitVecSort(dtype.bits, context), context)
        low, high = (self.number(float(end), DType.f64) for end in (least(dtype), most(dtype) + 1))
        result = If(self.order("GE", wide, high, source), most(dtype), inside)
        return If(is_nan(x), 0, If(self.order("LE", wide, low, source), least(dtype), result))

    def apply(self, op: str, dtype: DType, *xs: Formula) -> Formula | None:
        x, y, context = xs[0], xs[-1], self._context
        if op in _ROUNDINGS:
            return z3.fpRoundToIntegral(_ROUNDINGS[op](context), x, context)
        if op in _CIRCUITS:
            if self._has_circuits:
                return _CIRCUITS[op](self._nearest, *xs, context)
            self.is_abstract = True
            self._formulas.axioms.add(Axiom.ieee_special_values)
            return getattr(self, f"_{op}")(dtype, *xs)
        match op:
            case "negate":
                return _negated(x)
            case "abs":
                return z3.fpAbs(x, context)
            case "subtract":
                return self.apply("add", dtype, x, _negated(y))
            case "fma" if self._has_circuits:
                return z3.fpFMA(self._nearest, *xs, context)
            case "sign":
                one = _signed(is_negative(x), self.number(1, dtype))
                return If(Or(is_nan(x), is_zero(x)), x, one)
            case "maximum":
                is_first = Or(self.order("GT", x, y, dtype), And(self.equal(x, y), is_negative(y)))
                return If(Or(is_nan(x), is_first), x, y)
            case "minimum":
                return _negated(self.apply("maximum", dtype, _negated(x), _negated(y)))
            case "clamp":
                return self.apply("minimum", dtype, self.apply("maximum", dtype, xs[1], x), y)
            case "is_finite":
                return Not(Or(is_nan(x), is_infinite(x)))
            case "is_inf":
                return is_infinite(x)
        return self._elementary(op, dtype, xs)

    def _elementary(self, op: str, dtype: DType, xs: tuple[Formula, ...]) -> Formula | None:
        x, y, zero = xs[0], xs[-1], self.number(0.0, dtype)
        if op == "power":
            one, result = self.number(1, dtype), self.unknown(dtype, (op, dtype), x, y)
            self._formulas.axioms.add(Axiom.elementary_signs)
            return If(is_zero(y), one, If(y == one, x, result))
        if op not in ("exp", "exp2", "logistic", "cosh", "cos", "log1p", "expm1", "tanh"):
            return None
        is_even = op in ("cos", "cosh")
        result = self.unknown(dtype, (op, dtype), z3.fpAbs(x, self._context) if is_even else x)
        is_odd = op in ("log1p", "expm1", "tanh")
        may_be_negative = (
            self.order("LT", x, zero, dtype) if is_odd else self._formulas.truth(op == "cos")
        )
        is_below = self.order("LT", result, zero, dtype)
        self._formulas.assume(Axiom.elementary_signs, Implies(is_below, may_be_negative))
        return result

    def _commutative(self, op: str, dtype: DType, x: Formula, y: Formula) -> Formula:
        is_first = Or(self.order("LT", x, y, dtype), And(self.equal(x, y), is_negative(x)))
        return self.unknown(dtype, (op, dtype), If(is_first, x, y), If(is_first, y, x))

    def _add(self, dtype: DType, x: Formula, y: Formula) -> Formula:
        result, nan = self._commutative("add", dtype, x, y), self.number(math.nan, dtype)
        zero, is_opposite = self.number(0.0, dtype), x == _negated(y)
        self._formulas.facts.append(Not(is_nan(result)))
        result = If(is_negative(x) == is_negative(y), self._nonzero_like(result, x), result)
        result = If(
            Or(is_zero(x), is_infinite(y)), y, If(Or(is_zero(y), is_infinite(x)), x, result)
        )
        return If(
            Or(is_nan(x), is_nan(y)), nan, If(is_opposite, If(is_infinite(x), nan, zero), result)
        )

    def _nonzero_like(self, size: Formula, x: Formula) -> Formula:
        """`size` with the sign of `x`, or `x` in place of zero."""
        return If(is_zero(size), x, _signed(is_negative(x), z3.fpAbs(size, self._context)))

    def _multiply(self, dtype: DType, x: Formula, y: Formula) -> Formula:
        a, b = (z3.fpAbs(each, self._context) for each in (x, y))
        size, one = self._commutative("multiply", dtype, a, b), self.number(1, dtype)
        self._formulas.facts.append(Not(Or(is_nan(size), is_negative(size))))
        size = If(
            Or(b == one, is_zero(a), is_infinite(a)),
            a,
            If(Or(a == one, is_zero(b), is_infinite(b)), b, size),
        )
        is_void = Or(And(is_zero(x), is_infinite(y)), And(is_infinite(x), is_zero(y)))
        return self._with_sign(size, is_void, x, y, dtype)

    def _divide(self, dtype: DType, x: Formula, y: Formula) -> Formula:
        a, b = (z3.fpAbs(each, self._context) for each in (x, y))
        size = self.unknown(dtype, ("divide", dtype), a, b)
        self._formulas.facts.append(Not(Or(is_nan(size), is_negative(size))))
        zero, one, infinity = (self.number(each, dtype) for each in (0.0, 1, math.inf))
        size = If(is_zero(b), infinity, If(is_infinite(b), zero, If(a == b, one, size)))
        size = If(Or(b == one, is_zero(a), is_infinite(a)), a, size)
        is_void = Or(And(is_zero(x), is_zero(y)), And(is_infinite(x), is_infinite(y)))
        return self._with_sign(size, is_void, x, y, dtype)

    def _with_sign(
        self, size: Formula, is_void: Formula, x: Formula, y: Formula, dtype: DType
    ) -> Formula:
        signed = _signed(z3.Xor(is_negative(x), is_negative(y)), size)
        return If(Or(is_void, is_nan(x), is_nan(y)), self.number(math.nan, dtype), signed)

    def _sqrt(self, dtype: DType, x: Formula) -> Formula:
        root = self.unknown(dtype, ("sqrt", dtype), x)
        self._formulas.facts.append(self.order("GT", root, self.number(0.0, dtype), dtype))
        return If(
            Or(is_zero(x), is_nan(x)), x, If(is_negative(x), self.number(math.nan, dtype), root)
        )


def _negated(x: Formula) -> Formula:
    return z3.fpNeg(x, x.ctx)


def _signed(is_minus: Formula, size: Formula) -> Formula:
    return If(is_minus, _negated(size), size)
