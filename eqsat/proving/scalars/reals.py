"""Floats as real numbers, for fast math. A partial function comes with its domain."""

from __future__ import annotations

import math
from collections.abc import Callable
from fractions import Fraction
from itertools import combinations, combinations_with_replacement
from typing import Any

import z3
from z3 import And, If, Implies, Or

from eqsat.ir.types import DType
from eqsat.proving.axioms import Axiom
from eqsat.proving.scalars.formulas import ORDERS, Formula, Formulas
from eqsat.proving.symbolic.solver import Obstacle
from eqsat.proving.symbolic.terms import Term, most

_PARTIAL = frozenset(
    """divide remainder power sqrt rsqrt cbrt log log2 log1p tan asin acos atan atan2 acosh atanh
    lgamma digamma erf_inv polygamma zeta reduce_precision solve triangular_solve lu_solve
    matrix_inverse log_determinant cholesky shifted_cholesky""".split()  # noqa: SIM905
)
_DOMAINS: dict[str, Callable[..., Formula]] = {
    "divide": lambda _, y: y != 0,
    "remainder": lambda _, y: y != 0,
    "sqrt": lambda x: x >= 0,
    "rsqrt": lambda x: x > 0,
    "log": lambda x: x > 0,
    "log2": lambda x: x > 0,
    "log1p": lambda x: x > -1,
}
_LARGEST_EXPONENT = 8


def is_partial(op: Any) -> bool:
    """An op that stands for any in a family may be."""
    return type(op) is str and (op in _PARTIAL or op.startswith("any "))


def may_be_undefined(x: Term) -> bool:
    return any(map(is_partial, x.ops))


class Reals:
    is_abstract = False

    def __init__(self, formulas: Formulas) -> None:
        self._formulas, self._context = formulas, formulas.context

    def number(self, value: float, dtype: DType) -> Formula:
        if not math.isfinite(value):
            raise Obstacle("an infinity is no real number")
        return z3.RealVal(Fraction(value), self._context)

    def unknown(self, dtype: DType | None, function: Any, *operands: Any) -> Formula:
        return self._formulas.applied(function, z3.RealSort(self._context), *operands)

    def equal(self, x: Formula, y: Formula) -> Formula:
        return x == y

    def order(self, direction: str, x: Formula, y: Formula, dtype: DType) -> Formula:
        return ORDERS[direction](x, y)

    def converted(self, x: Formula, source: DType, dtype: DType) -> Formula:
        return x

    def of_integer(self, x: Formula, source: DType, dtype: DType) -> Formula | None:
        """Exact only where the type has every such integer."""
        x = z3.BV2Int(x, source.is_signed) if z3.is_bv(x) else x
        rounded = self.unknown(dtype, ("rounded", dtype), x)
        self._formulas.facts.append((rounded > 0) == (x > 0))
        return If(z3.Abs(x) <= most(dtype), z3.ToReal(x), rounded)

    def domain(self, op: str, *xs: Formula) -> Formula | None:
        """Where the op has a value, if that is known."""
        if op == "power":
            x, y = xs
            other = self._formulas.applied(("domain", op), z3.BoolSort(self._context), *xs)
            return Or(x > 0, other, *(y == n for n in range(_LARGEST_EXPONENT + 1)))
        return _DOMAINS[op](*xs) if op in _DOMAINS else None

    def apply(self, op: str, dtype: DType, *xs: Formula) -> Formula | None:
        x, y, one = xs[0], xs[-1], self.number(1, dtype)
        match op:
            case "add":
                return x + y
            case "subtract":
                return x - y
            case "multiply":
                return x * y
            case "fma":
                return x * xs[1] + y
            case "negate":
                return -x
            case "divide":
                return self._quotient(x, y)
            case "abs":
                return z3.Abs(x)
            case "sign":
                return If(x > 0, one, If(x < 0, -one, x))
            case "maximum" | "minimum":
                return If(x > y if op == "maximum" else x < y, x, y)
            case "clamp":
                return self.apply("minimum", dtype, self.apply("maximum", dtype, xs[1], x), y)
            case "sqrt":
                return self.root(x)
            case "rsqrt":
                return self._quotient(one, self.root(x))
            case "power":
                return self._power(x, y, one)
            case "sin" | "cos":
                return self.circle(x)[op == "sin"]
        return self._exponential(op, x, one)

    def _exponential(self, op: str, x: Formula, one: Formula) -> Formula | None:
        match op:
            case "exp" | "expm1":
                return self.exp(x) - int(op == "expm1")
            case "exp2":
                return self.exp(x * self._log(2 * one))
            case "log" | "log1p":
                return self._log(x + int(op == "log1p"))
            case "log2":
                return self._quotient(self._log(x), self._log(2 * one))
            case "logistic":
                return self._quotient(one, 1 + self.exp(-x))
            case "sinh":
                return (self.exp(x) - self.exp(-x)) / 2
            case "cosh":
                return (self.exp(x) + self.exp(-x)) / 2
            case "tanh":
                return self._quotient(self.exp(2 * x) - 1, self.exp(2 * x) + 1)
        return None

    def _quotient(self, x: Formula, y: Formula) -> Formula:
        quotient = self.unknown(None, "divide", x, y)
        self._formulas.facts.append(Implies(y != 0, quotient * y == x))
        return quotient

    def root(self, x: Formula) -> Formula:
        root = self.unknown(None, "sqrt", x)
        self._formulas.facts += root >= 0, Implies(x >= 0, root * root == x)
        return root

    def exp(self, x: Formula) -> Formula:
        return self.unknown(None, "exp", z3.simplify(x))

    def _log(self, x: Formula) -> Formula:
        logarithm = self.unknown(None, "log", z3.simplify(x))
        self._formulas.facts.append(Implies(x > 0, self.exp(logarithm) == x))
        return logarithm

    def _power(self, x: Formula, y: Formula, one: Formula) -> Formula:
        exponent = z3.simplify(y)
        if z3.is_rational_value(exponent) and exponent.as_fraction() in range(
            _LARGEST_EXPONENT + 1
        ):
            return math.prod([x] * int(exponent.as_fraction()), start=one)
        return If(x > 0, self.exp(y * self._log(x)), self.unknown(None, "power", x, y))

    def circle(self, x: Formula) -> tuple[Formula, Formula]:
        """The cosine and the sine."""
        x = z3.simplify(x)
        return self.unknown(None, "cos", x), self.unknown(None, "sin", x)

    def finish(self) -> None:
        """States the axioms, for the arguments that occur."""
        formulas, zero = self._formulas, z3.RealVal(0, self._context)
        if known := formulas.applications.get("exp"):
            points = [(zero, zero + 1), *((x, y) for (x,), y in known)]
            formulas.assume(Axiom.exponential, *(y > 0 for _, y in points))
            for (a, p), (b, q) in combinations(points, 2):
                formulas.facts += (a < b) == (p < q), (a == b) == (p == q)
            for (a, p), (b, q) in combinations_with_replacement(points[1:], 2):
                formulas.facts += ((a + b == c) == (p * q == r) for c, r in points)
        if known := formulas.applications.get("cos"):
            angles = [(zero, (zero + 1, zero)), *((x, self.circle(x)) for (x,), _ in known)]
            formulas.assume(Axiom.trigonometry, *(c * c + s * s == 1 for _, (c, s) in angles))
            for (a, (c, s)), (b, (d, t)) in combinations_with_replacement(angles, 2):
                for total, (cos, sin) in angles:
                    if z3.is_true(z3.simplify(a + b == total, som=True, arith_lhs=True)):
                        formulas.facts.append(And(cos == c * d - s * t, sin == s * d + c * t))
