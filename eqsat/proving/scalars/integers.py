"""Booleans and integers: as bit-vectors, or as numbers where they meet indices and bounds."""

from __future__ import annotations

import operator
from functools import reduce
from typing import Any

import z3

from eqsat.ir.types import DType
from eqsat.proving.scalars.formulas import ORDERS, Formula, Formulas
from eqsat.proving.symbolic.terms import most

_RING: dict[str, Any] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "negate": operator.neg,
}
_BITWISE: dict[str, Any] = {
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "not": operator.invert,
    "shift_left": operator.lshift,
    "shift_right_arithmetic": operator.rshift,
    "shift_right_logical": z3.LShR,
}
_UNSIGNED_ORDERS = {"LT": z3.ULT, "LE": z3.ULE, "GT": z3.UGT, "GE": z3.UGE}
_LARGEST_EXPONENT = 8

BOOLEAN: dict[str, Any] = {
    **dict.fromkeys(("and", "multiply", "minimum"), z3.And),
    **dict.fromkeys(("or", "add", "maximum"), z3.Or),
    "xor": z3.Xor,
    "not": z3.Not,
    "clamp": lambda low, x, high: z3.And(z3.Or(x, low), high),
}


def least(dtype: DType) -> int:
    return -most(dtype) - 1 if dtype.is_signed else 0


class Integers:
    """What the two encodings share. `apply` gives None for an op that it does not encode."""

    def __init__(self, formulas: Formulas) -> None:
        self.formulas = formulas

    def number(self, value: int, dtype: DType) -> Formula:
        raise NotImplementedError

    def order(self, direction: str, x: Formula, y: Formula, dtype: DType) -> Formula:
        return ORDERS[direction](x, y)

    def wrapped(self, x: Formula, dtype: DType) -> Formula:
        return x

    def apply(self, op: str, dtype: DType, *xs: Formula) -> Formula | None:
        x, y = xs[0], xs[-1]
        if op in _RING:
            return self.wrapped(_RING[op](*xs), dtype)
        match op:
            case "maximum" | "minimum":
                return z3.If(self.order("GT" if op == "maximum" else "LT", x, y, dtype), x, y)
            case "clamp":
                return self.apply("minimum", dtype, self.apply("maximum", dtype, xs[1], x), y)
            case "abs":
                return z3.If(x < 0, self.wrapped(-x, dtype), x)
            case "sign":
                return z3.If(x < 0, self.number(-1, dtype), z3.If(x > 0, self.number(1, dtype), x))
            case "power":
                return self._power(x, y, dtype)
        return None

    def _power(self, x: Formula, y: Formula, dtype: DType) -> Formula:
        result = self.unknown(dtype, ("power", dtype), x, y)
        for exponent in range(2 if not z3.is_const(y) else _LARGEST_EXPONENT + 1):
            power = reduce(operator.mul, [x] * exponent, self.number(1, dtype))
            result = z3.If(y == exponent, self.wrapped(power, dtype), result)
        return result

    def unknown(self, dtype: DType, function: Any, *operands: Any) -> Formula:
        raise NotImplementedError


class Bits(Integers):
    def number(self, value: int, dtype: DType) -> Formula:
        return z3.BitVecVal(value, dtype.bits, self.formulas.context)

    def unknown(self, dtype: DType, function: Any, *operands: Any) -> Formula:
        sort = z3.BitVecSort(dtype.bits, self.formulas.context)
        return self.formulas.applied(function, sort, *operands)

    def order(self, direction: str, x: Formula, y: Formula, dtype: DType) -> Formula:
        return (ORDERS if dtype.is_signed else _UNSIGNED_ORDERS)[direction](x, y)

    def converted(self, x: Formula, source: DType, dtype: DType) -> Formula:
        if dtype.bits <= source.bits:
            return z3.Extract(dtype.bits - 1, 0, x)
        return (z3.SignExt if source.is_signed else z3.ZeroExt)(dtype.bits - source.bits, x)

    def apply(self, op: str, dtype: DType, *xs: Formula) -> Formula | None:
        x, y = xs[0], xs[-1]
        if op in _BITWISE:
            return _BITWISE[op](*xs)
        match op:
            case "divide":
                quotient = x / y if dtype.is_signed else z3.UDiv(x, y)
                return z3.If(y == 0, self.number(-1, dtype), quotient)
            case "remainder":
                return (z3.SRem if dtype.is_signed else z3.URem)(x, y)
            case "popcnt":
                return sum(z3.LShR(x, bit) & 1 for bit in range(dtype.bits))
            case "count_leading_zeros":
                count = self.number(dtype.bits, dtype)
                for bit in range(dtype.bits):
                    count = z3.If(z3.Extract(bit, bit, x) == 1, dtype.bits - 1 - bit, count)
                return count
            case "multiply":
                return _product(x, y)
        return super().apply(op, dtype, *xs)


def _product(x: Formula, y: Formula) -> Formula:
    """With a product for each branch of a factor, which the solver can then simplify."""
    for a, b in ((x, y), (y, x)):
        if z3.is_app_of(a, z3.Z3_OP_ITE):
            condition, *branches = a.children()
            return z3.If(condition, *(_product(each, b) for each in branches))
    return x * y


class Numbers(Integers):
    def number(self, value: int, dtype: DType) -> Formula:
        return z3.IntVal(value, self.formulas.context)

    def unknown(self, dtype: DType, function: Any, *operands: Any) -> Formula:
        x = self.formulas.applied(function, z3.IntSort(self.formulas.context), *operands)
        self.formulas.facts += x >= least(dtype), x <= most(dtype)
        return x

    def wrapped(self, x: Formula, dtype: DType) -> Formula:
        is_held = z3.And(x >= least(dtype), x <= most(dtype))
        return z3.If(is_held, x, (x - least(dtype)) % 2**dtype.bits + least(dtype))

    def converted(self, x: Formula, source: DType, dtype: DType) -> Formula:
        return self.wrapped(x, dtype)

    def apply(self, op: str, dtype: DType, *xs: Formula) -> Formula | None:
        x, y = xs[0], xs[-1]
        if op == "divide":
            size = z3.Abs(x) / z3.Abs(y)
            quotient = self.wrapped(z3.If((x < 0) == (y < 0), size, -size), dtype)
            return z3.If(y == 0, -1 if dtype.is_signed else most(dtype), quotient)
        if op == "remainder":
            # Only its bounds, since a remainder by an unknown is nonlinear.
            size, result = z3.Abs(x), self.unknown(dtype, (op, dtype), x, y)
            self.formulas.facts += (
                z3.If(x >= 0, z3.And(result >= 0, result <= x), z3.And(result <= 0, result >= x)),
                z3.If(z3.Or(y == 0, size < z3.Abs(y)), result == x, z3.Abs(result) < z3.Abs(y)),
            )
            return result
        if op == "and":
            result = self.unknown(dtype, (op, dtype), x, y)
            self.formulas.facts += (
                z3.Implies(v >= 0, z3.And(result >= 0, result <= v)) for v in xs
            )
            return result
        return super().apply(op, dtype, *xs)
