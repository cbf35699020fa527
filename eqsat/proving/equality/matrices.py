"""Matrix algebra over the reals. The form of a matrix gives its inverse and its determinant."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from eqsat.proving.axioms import Axiom
from eqsat.proving.equality.congruence import Congruence
from eqsat.proving.equality.lowering import Given, Lowering, inside
from eqsat.proving.equality.sums import Summand, Sums
from eqsat.proving.semantics.matrices import element_of, entry, transposed
from eqsat.proving.semantics.tensor import FLOATS, apply, bare, cases, fold, is_applied, literal
from eqsat.proving.symbolic.path import Path
from eqsat.proving.symbolic.terms import Int, Term, at_most, both, equal, symbols, term


class Opened(NamedTuple):
    """The element of a matrix at a row and a column that nothing else has."""

    row: Term
    column: Term
    extents: tuple[Int, Int]
    dtype: Any
    summands: list[Summand]
    given: Given

    def matrix(self, summand: Summand, row: Term | None = None, column: Term | None = None) -> Term:
        indices = row or self.row, column or self.column
        return term("matrix", self.dtype, indices, self.extents, summand.as_term(self.dtype))


class Form(NamedTuple):
    """A square matrix is "diagonal", or the "product" or the "inverse" of its parts."""

    kind: str | None
    parts: tuple[Term, ...] = ()


class Whole(NamedTuple):
    """A matrix that is all of one factor's last two axes."""

    factor: Term
    is_transposed: bool


class Algebra:
    def __init__(self, path: Path, is_real: bool) -> None:
        self.path, self.is_real = path, is_real
        self.lowering = Lowering(path, is_real)
        self.sums = Sums(path, is_real, self._rewritten)
        self.congruence = Congruence(path, is_real, self.sums)

    def use(self, axiom: Axiom) -> None:
        self.path.solver.axioms.add(axiom)

    def opened(self, a: Term, given: Given) -> Opened:
        row, column = self.path.fresh(), self.path.fresh()
        given = inside(given, tuple(zip((row, column), a.args[2], strict=True)))
        index = (0 if n == 1 else i for i, n in zip((row, column), a.args[2], strict=True))
        element = self.lowering.lowered(self.path.resolved(element_of(a, *index)), given)
        return Opened(row, column, a.args[2], a.args[0], self.sums.summands(element, given), given)

    def properties(self, factor: Term) -> set[str]:
        known = self.path.known.get(factor.args[1]) if factor.op == "read" else None
        return known.properties if known else set()

    def whole(self, a: Opened, may_be_reversed: bool = False) -> Whole | None:
        match a.summands:
            case [Summand(1, ((factor, 1),), (), ())] if factor.op in ("read", "entry"):
                pass
            case _:
                return None
        *rest, index = factor.args
        if len(index) < 2 or {a.row, a.column} & symbols((tuple(rest), index[:-2])):
            return None
        if (extents := self._extents(factor, a)) is None:
            return None
        for order in (1, -1):
            pairs = zip(index[-2:], (a.row, a.column)[::order], a.extents[::order], strict=True)
            fits = all(
                i == own or n == 1 or (may_be_reversed and i == n - 1 - own) for i, own, n in pairs
            )
            if fits and self.congruence.are_same_index(extents, a.extents[::order], a.given):
                return Whole(factor, order < 0)
        return None

    def _extents(self, factor: Term, a: Opened) -> Any:
        """Of the matrix that `factor` is an element of. Only a square one's results are square."""
        if factor.op == "entry":
            return factor.args[3][0].args[2]
        known = self.path.known.get(factor.args[1])
        return known and self.path.resolved(known.shape[-2:])

    def has(self, a: Opened, property: str) -> bool:
        """Whether a premise gives a square matrix this property, which transposing keeps."""
        whole = self.whole(a)
        return whole is not None and property in self.properties(whole.factor)

    def form(self, a: Opened) -> Form:
        if len(a.summands) != 1:
            return Form(None)
        (only,), on_diagonal = a.summands, equal(a.row, a.column)
        if only.conditions and self.path.implies(on_diagonal, only.where(a.given)):
            return Form("diagonal")
        if (whole := self.whole(a)) and is_applied(whole.factor, "matrix_inverse"):
            inner = whole.factor.args[3][0]
            return Form("inverse", (transposed(inner) if whole.is_transposed else inner,))
        return self._as_scaled(a, only) or self._as_product(a, only) or Form(None)

    def _as_scaled(self, a: Opened, only: Summand) -> Form | None:
        """A factor of the row or the column alone is a diagonal matrix on that side."""
        bound = set(dict(only.ranges))
        rows = tuple(f for f in only.factors if f[0].free.isdisjoint({a.column, *bound}))
        rest = tuple(f for f in only.factors if f not in rows)
        columns = tuple(f for f in rest if f[0].free.isdisjoint({a.row, *bound}))
        rest = tuple(f for f in rest if f not in columns)
        if not rest or (only.coefficient == 1 and not rows + columns):
            return None
        diagonal = (equal(a.row, a.column),)
        left = [Summand(only.coefficient, rows, (), diagonal)] * bool(rows or only.coefficient != 1)
        right = [Summand(1, columns, (), diagonal)] * bool(columns)
        middle = only._replace(coefficient=1, factors=rest)
        return Form("product", tuple(map(a.matrix, (*left, middle, *right))))

    def _as_product(self, a: Opened, only: Summand) -> Form | None:
        if len(only.ranges) != 1 or only.conditions or only.coefficient != 1:
            return None
        ((inner, extent),) = only.ranges
        left = tuple(f for f in only.factors if a.column not in f[0].free)
        right = tuple(f for f in only.factors if f not in left)
        if a.row in symbols(right) or not self.path.implies(equal(extent, a.extents[0]), a.given):
            return None
        parts = a.matrix(Summand(1, left), column=inner), a.matrix(Summand(1, right), row=inner)
        return Form("product", parts)

    def is_zero_where(self, a: Opened, condition: Term) -> bool:
        outside = (*a.given, condition)
        return all(s.conditions and not self.path.is_possible(s.where(outside)) for s in a.summands)

    def is_triangular(self, a: Opened) -> bool:
        sides = at_most(a.row + 1, a.column), at_most(a.column + 1, a.row)
        return any(self.is_zero_where(a, side) for side in sides)

    def _rewritten(self, x: Term, given: Given) -> Term | None:
        """Where `x` has a value, it has this one. `definedness.py` sees to the rest."""
        if is_applied(x, "log"):
            inner = bare(x.args[3][0])
            inner = bare(inner.args[3][0]) if is_applied(inner, "abs") else inner
            if is_applied(inner, "determinant") and self.path.is_surely(x.args[0], FLOATS):
                self.use(Axiom.determinant)
                return entry("log_determinant", x.args[0], *inner.args[3])
        if x.op != "entry":
            return None
        dtype, op, attributes, (a, *_), index = x.args
        if system := self.system(x, given):
            self.use(Axiom.inverse)
            b, inverse = x.args[3][-1], partial(_inverse_at, system)
            left, right = (partial(element_of, b), inverse)[:: 1 if "right" in attributes else -1]
            return self._product(left, right, a.args[2][0], index[0], index[1], dtype)
        match op:
            case "matrix_inverse":
                return self._inverse(a, index[0], index[1], given)
            case "log_determinant":
                return self._log_determinant(a, dtype, given)
            case "determinant_sign":
                return self._determinant_sign(a, given)
            case "determinant" if self.has(self.opened(a, given), "invertible"):
                if self.path.is_surely(dtype, FLOATS):
                    self.use(Axiom.determinant)
                    size = apply("exp", dtype, entry("log_determinant", dtype, a))
                    return apply("multiply", dtype, entry("determinant_sign", dtype, a), size)
            case "cholesky" | "shifted_cholesky":
                self.use(Axiom.factorizations)
                inside = at_most(*index[:: 1 if attributes == (False,) else -1])
                if not self.path.implies(inside, given):
                    return cases([(inside, x)], literal(dtype, 0))
        return None

    def system(self, x: Term, given: Given) -> Term | None:
        """The matrix whose inverse `x` applies, if it is a solve."""
        _, op, attributes, matrices, _ = x.args
        if op in ("solve", "triangular_solve"):
            found: Term = matrices[0]
            return found
        if op != "lu_solve" or attributes == ("ADJOINT",):
            return None
        whole = self.whole(self.opened(matrices[0], given))
        if not (whole and is_applied(whole.factor, "lu")) or whole.is_transposed:
            return None
        a: Term = whole.factor.args[3][0]
        (row, _), extents = matrices[1].args[1:3]
        order = entry("lu", matrices[1].args[0], a, at=(row,), attributes=(2,))
        if not self.congruence.are_alike(
            order, matrices[1].args[3], inside(given, ((row, extents[0]),))
        ):
            return None
        return transposed(a) if attributes == ("TRANSPOSE",) else a

    def _product(
        self,
        left: Callable[..., Term],
        right: Callable[..., Term],
        n: Int,
        i: Int,
        j: Int,
        dtype: Any,
    ) -> Term:
        def body(k: Any) -> Term:
            return apply("multiply", dtype, left(i, *k), right(*k, j))

        return fold(self.path, "add", literal(dtype, 0), (n,), body)

    def _inverse(self, a: Term, i: Int, j: Int, given: Given) -> Term | None:
        opened, dtype = self.opened(a, given), a.args[0]
        kind, parts = self.form(opened)
        self.use(Axiom.inverse)
        if kind == "diagonal":
            reciprocal = apply("divide", dtype, literal(dtype, 1), element_of(a, i, i))
            return cases([(equal(i, j), reciprocal)], literal(dtype, 0))
        if kind == "inverse":
            return element_of(parts[0], i, j)
        if kind == "product":
            inverse: Callable[..., Term] = partial(_inverse_at, parts[0])
            for part in parts[1:]:
                left = partial(_inverse_at, part)
                inverse = partial(self._product, left, inverse, a.args[2][0], dtype=dtype)
            return inverse(i, j)
        if self.has(opened, "orthogonal") and self.path.is_surely(dtype, FLOATS):
            return element_of(a, j, i)
        for order in (1, -1):
            is_outside = at_most(*(opened.row + (order > 0), opened.column + (order < 0))[::order])
            is_here = at_most(*(i + (order > 0), j + (order < 0))[::order])
            if self.is_zero_where(opened, is_outside) and self.path.implies(both(is_here), given):
                return literal(dtype, 0)
        return None

    def _along_diagonal(self, a: Term, kind: str, init: Term, of: Callable[[Term], Term]) -> Term:
        return fold(self.path, kind, init, a.args[2][:1], lambda k: of(element_of(a, *k, *k)))

    def _log_determinant(self, a: Term, dtype: Any, given: Given) -> Term | None:
        opened, zero = self.opened(a, given), literal(dtype, 0)
        self.use(Axiom.determinant)
        if self.is_triangular(opened):
            return self._along_diagonal(
                a, "add", zero, lambda x: apply("log", dtype, apply("abs", dtype, x))
            )
        kind, parts = self.form(opened)
        if not parts:
            return zero if self.has(opened, "orthogonal") else None
        for part in parts:
            op = "subtract" if kind == "inverse" else "add"
            zero = apply(op, dtype, zero, entry("log_determinant", dtype, part))
        return zero

    def _determinant_sign(self, a: Term, given: Given) -> Term | None:
        opened, dtype = self.opened(a, given), a.args[0]
        one = literal(dtype, 1)
        self.use(Axiom.determinant)
        if self.is_triangular(opened):
            return self._along_diagonal(a, "multiply", one, partial(apply, "sign", dtype))
        kind, parts = self.form(opened)
        if not parts or (kind == "inverse" and not self.path.is_surely(dtype, FLOATS)):
            return one if self.has(opened, "positive_definite") else None
        for part in parts:
            one = apply("multiply", dtype, one, entry("determinant_sign", dtype, part))
        return one


def _inverse_at(a: Term, i: Int, j: Int) -> Term:
    return entry("matrix_inverse", a.args[0], a, at=(i, j))
