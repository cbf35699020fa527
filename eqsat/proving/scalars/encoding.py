"""Translates an element of known types into a formula. An op with no encoding is any function."""

from __future__ import annotations

from typing import Any

import z3

from eqsat.dsl.functions import splat
from eqsat.ir.ops.contraction import identity_of
from eqsat.ir.types import DType, Kind, TensorType
from eqsat.proving.axioms import Axiom
from eqsat.proving.scalars.floats import Floats
from eqsat.proving.scalars.formulas import Formula, Formulas, Value, parts
from eqsat.proving.scalars.integers import BOOLEAN, Bits, Numbers
from eqsat.proving.scalars.reals import Reals, is_partial
from eqsat.proving.semantics.tensor import value_of
from eqsat.proving.symbolic.solver import Obstacle, Solver
from eqsat.proving.symbolic.terms import Term


class Encoding:
    """`has_indices` makes integers numbers, and `has_circuits` makes floats round."""

    def __init__(
        self, solver: Solver, is_real: bool, has_indices: bool, has_circuits: bool
    ) -> None:
        self.formulas = formulas = Formulas(solver.context)
        self.integers = Numbers(formulas) if has_indices else Bits(formulas)
        self.floats = Reals(formulas) if is_real else Floats(formulas, has_circuits)
        self.leaves: dict[Term, Value] = {}
        self.unknown_ops: set[str] = set()
        self._solver, self._values = solver, dict[Term, Value]()

    def value(self, x: Term) -> Value:
        if x not in self._values:
            self._values[x] = self._encoded(x)
        return self._values[x]

    def is_defined(self, x: Term) -> Formula:
        """Where `x` has a value over the reals."""
        formulas, booleans = self.formulas, z3.BoolSort(self.formulas.context)
        if x.op == "leaf" and x.args[2]:
            return formulas.applied(("defined", x), booleans)
        if x.op != "apply" or not isinstance(self.floats, Reals):
            return formulas.truth(True)
        _, op, attributes, operands = x.args
        each, source = list(map(self.is_defined, operands)), operands[0].args[0]
        if op == "select":
            return z3.And(each[0], z3.If(self.value(operands[0]), *each[1:]))
        if is_partial(op) and source.kind in Kind.INEXACT:
            xs = list(map(self.value, operands))
            if source.is_complex and op == "divide":
                each.append(z3.Or(xs[1][0] != 0, xs[1][1] != 0))
            elif source.is_complex or (domain := self.floats.domain(op, *xs)) is None:
                each.append(formulas.applied(("defined", op, attributes, source), booleans, *xs))
            else:
                each.append(domain)
        return z3.And(each)

    def number(self, value: Any, dtype: DType) -> Value:
        if dtype.is_complex:
            return tuple(self.number(part, dtype.real) for part in (value.real, value.imag))
        if dtype is DType.i1:
            return self.formulas.truth(bool(value))
        return (self.floats if dtype.is_float else self.integers).number(value, dtype)

    def unknown(self, dtype: DType, function: Any, *operands: Value) -> Value:
        if dtype.is_complex:
            return tuple(self.unknown(dtype.real, (function, part), *operands) for part in (0, 1))
        if dtype is DType.i1:
            return self.formulas.applied(function, z3.BoolSort(self.formulas.context), *operands)
        return (self.floats if dtype.is_float else self.integers).unknown(
            dtype, function, *operands
        )

    def _encoded(self, x: Term) -> Value:
        dtype, *args = x.args
        match x.op:
            case "leaf":
                return self.leaves.setdefault(x, self.unknown(dtype, x))
            case "literal":
                return self.number(splat(value_of(x), TensorType((), dtype)).data.item(), dtype)
            case "neutral":
                return self.number(identity_of(args[0], dtype).data.item(), dtype)
            case "count" | "integer":
                return self._count(self._solver.translated(args[0]), dtype)
            case "same":
                ours, theirs = (parts([self.value(each)]) for each in args)
                return z3.And([a == b for a, b in zip(ours, theirs, strict=True)])
        op, attributes, operands = args
        types, xs = tuple(each.args[0] for each in operands), list(map(self.value, operands))
        if (result := self.applied(op, attributes, types[-1], dtype, xs)) is None:
            self.unknown_ops.add(op)
            return self.unknown(dtype, (op, attributes, types, dtype), *xs)
        return result

    def _count(self, n: Formula, dtype: DType) -> Value:
        if dtype is DType.i1:
            return n != 0
        if dtype.kind in Kind.INTEGER:
            return self.integers.wrapped(n, dtype)
        converted = self._converted(n, DType.i64, dtype)
        return self.unknown(dtype, ("count", dtype), n) if converted is None else converted

    def applied(
        self, op: str, attributes: Any, source: DType, dtype: DType, xs: list[Value]
    ) -> Value:
        """None for an op that has no encoding at these types."""
        if op == "select":
            return _either(*xs)
        if op == "compare":
            return self._compared(attributes[0], attributes[1], xs[0], xs[1], source)
        if op == "convert":
            return self._converted(xs[0], source, dtype)
        if op == "bitcast":
            return self._bitcast(xs[0], source, dtype)
        if source is DType.i1:
            return BOOLEAN[op](*xs) if op in BOOLEAN else None
        if source.is_complex:
            return self._complex(op, source, *xs)
        if not source.is_float:
            return self.integers.apply(op, source, *xs)
        if op in ("real", "imag", "complex"):
            return (
                tuple(xs) if op == "complex" else xs[0] if op == "real" else self.number(0.0, dtype)
            )
        return self.floats.apply(op, source, *xs)

    def _compared(self, direction: str, order: str, x: Value, y: Value, dtype: DType) -> Formula:
        if direction == "NE":
            return z3.Not(self._compared("EQ", order, x, y, dtype))
        if order == "total":
            if not isinstance(self.floats, Floats):
                raise Obstacle("real numbers have no total order of signed zeros")
            return self.floats.total_order(direction, x, y, dtype)
        if dtype.is_complex:
            real, imaginary = (
                self._compared(direction, order, a, b, dtype.real)
                for a, b in zip(x, y, strict=True)
            )
            return z3.If(self.floats.equal(x[0], y[0]), imaginary, real)
        if direction == "EQ":
            return self.floats.equal(x, y) if dtype.is_float else x == y
        if dtype is DType.i1:
            x, y = (x, y) if direction in ("LT", "LE") else (y, x)
            return (z3.And if direction in ("LT", "GT") else z3.Or)(z3.Not(x), y)
        return (self.floats if dtype.is_float else self.integers).order(direction, x, y, dtype)

    def _converted(self, x: Value, source: DType, dtype: DType) -> Value:
        if source is dtype:
            return x
        if dtype.is_complex:
            if source.is_complex:
                return tuple(self._converted(part, source.real, dtype.real) for part in x)
            real = self._converted(x, source, dtype.real)
            return None if real is None else (real, self.number(0.0, dtype.real))
        if source.is_complex:
            return self._converted(x[0], source.real, dtype)
        if source is DType.i1:
            return z3.If(x, self.number(1, dtype), self.number(0, dtype))
        if dtype is DType.i1:
            return self._compared("NE", "partial", x, self.number(0, source), source)
        if source.is_float == dtype.is_float:
            return (self.floats if dtype.is_float else self.integers).converted(x, source, dtype)
        if dtype.is_float:
            return self.floats.of_integer(x, source, dtype)
        has_bits = isinstance(self.integers, Bits)
        return (
            self.floats.as_integer(x, source, dtype)
            if has_bits and isinstance(self.floats, Floats)
            else None
        )

    def _bitcast(self, x: Value, source: DType, dtype: DType) -> Value:
        if source is dtype:
            return x
        if not (isinstance(self.integers, Bits) and isinstance(self.floats, Floats)):
            return None
        bits = self.floats.bits(x, source) if source.is_float else x
        return self.floats.of_bits(bits, dtype) if dtype.is_float else bits

    def _complex(self, op: str, dtype: DType, *xs: Value) -> Value:
        def on_parts(op: str, *operands: Formula) -> Formula:
            return self.floats.apply(op, dtype.real, *operands)

        (a, b), (c, d) = xs[0], xs[-1]
        match op:
            case "real" | "imag":
                return a if op == "real" else b
            case "add" | "subtract" | "negate":
                return tuple(on_parts(op, *each) for each in zip(*xs, strict=True))
            case "multiply":
                ac, bd, ad, bc = (on_parts(op, *pair) for pair in ((a, c), (b, d), (a, d), (b, c)))
                return on_parts("subtract", ac, bd), on_parts("add", ad, bc)
            case "maximum" | "minimum":
                best = on_parts(op, a, c)
                is_x, is_y = self.floats.equal(best, a), self.floats.equal(best, c)
                return best, z3.If(is_x == is_y, on_parts(op, b, d), z3.If(is_x, b, d))
        if not isinstance(reals := self.floats, Reals):
            is_abs = op == "abs"
            sizes = on_parts("abs", a), on_parts("abs", b)
            return self.unknown(dtype.real, ("hypot", dtype), *sizes) if is_abs else None
        match op:
            case "abs":
                return reals.root(a * a + b * b)
            case "divide":
                numerators = a * c + b * d, b * c - a * d
                return tuple(on_parts(op, each, c * c + d * d) for each in numerators)
            case "exp":
                self.formulas.axioms.add(Axiom.trigonometry)
                return tuple(reals.exp(a) * each for each in reals.circle(b))
        return None


def _either(condition: Formula, x: Value, y: Value) -> Value:
    if type(x) is tuple:
        return tuple(z3.If(condition, *pair) for pair in zip(x, y, strict=True))
    return z3.If(condition, x, y)
