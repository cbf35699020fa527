"""The variable bindings of one match, and the evaluation of a rule's expressions under them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from eqsat.dsl.functions import FUNCTIONS, NAMED_VALUES, OPERATORS, splat, truth
from eqsat.dsl.rewrite import Apply, Constant, Number, Rewrite, Term, Variable
from eqsat.dsl.syntax.tree import Expr, Form
from eqsat.dsl.terms import WITH_PRECISION, WITH_SCALAR, TermReader
from eqsat.errors import Error
from eqsat.ir.graph import Attrs
from eqsat.ir.literal import Literal
from eqsat.ir.ops import OPS
from eqsat.ir.ops.contraction import PRECISIONS
from eqsat.ir.types import TensorType
from eqsat.reference.folding import fold

_NO_VALUE = ArithmeticError, AssertionError, AttributeError, LookupError, TypeError, ValueError


class Operation(NamedTuple):
    op: str
    attrs: Attrs


class Undefined(Exception):
    """An expression of the rule has no value for this match."""


class NoMatch(Exception):
    pass


class Bindings:
    def __init__(self, rewrite: Rewrite) -> None:
        self.rewrite = rewrite
        self._formulas = _FORMULAS.setdefault(rewrite, {})
        self.values: dict[str, Any] = dict(NAMED_VALUES)
        # Attributes that the pattern does not spell out, by op or family variable.
        self.carried: dict[str, dict[str, Any]] = {}
        self.precisions: set[str] = set()  # of the contractions that the pattern matched

    def value(self, expr: Expr, convert: Callable[[Any], Any] = lambda value: value) -> Any:
        try:
            return convert(self._formula(expr)(self))
        except _NO_VALUE as error:
            raise Undefined(f"{expr.location}: {error}") from None

    def _formula(self, expr: Expr) -> Formula:
        if (formula := self._formulas.get(id(expr))) is None:
            formula = self._formulas[id(expr)] = _compiled(expr, self.rewrite)
        return formula

    def operation(self, term: Apply) -> Operation:
        op = self.values[term.head] if term.head in self.rewrite.families else term.head
        given = {name: self.value(expr) for name, expr in term.attributes}
        if term.head in WITH_PRECISION:
            # Elementwise products and sums have full precision, so a dot made of those alone does.
            highest = max(self.precisions, key=PRECISIONS.index, default=PRECISIONS[-1])
            given.setdefault("precision", highest)
        try:
            return Operation(op, OPS[op].bind(self.carried.get(term.head, {}) | given))
        except Error as error:
            raise Error(f"{op}: {error.message}") from None

    def literal(self, term: Term, like: TensorType | None) -> Literal:
        """The value of a term of constants. A number gets the type `like`."""
        if isinstance(term, Number) and like:
            return number(term, like)
        if isinstance(term, Apply):
            known = [self.literal(t, None) for t in term.operands if not isinstance(t, Number)]
            model = number_type(term, known[-1].type) if known else None
            rest = iter(known)
            operands = [
                self.literal(t, model) if isinstance(t, Number) else next(rest)
                for t in term.operands
            ]
            op, attrs = self.operation(term)
            value: Any = fold(op, operands, attrs)
        elif isinstance(term, Variable):
            value = self.values[term.name]
        else:
            value = self.value(term.value) if isinstance(term, Constant) else None
        if not isinstance(value, Literal):
            raise Undefined("no constant can be computed")
        return value


Formula = Callable[[Bindings], Any]
# Compiled expressions by `id`. That is safe: the rewrite, or one of its formulas, keeps each alive.
_FORMULAS: WeakKeyDictionary[Rewrite, dict[int, Formula]] = WeakKeyDictionary()


def _compiled(expr: Expr, rewrite: Rewrite) -> Formula:
    form, head = expr.form, expr.head
    if form is Form.NAME:
        return lambda bindings: bindings.values[head]
    if form is Form.VALUE:
        return lambda _: head
    if form is Form.CALL and head == "eval":
        term = TermReader(rewrite.families).read(expr.parts[0], pattern=False)
        return lambda bindings: bindings.literal(term, None)
    parts = [_compiled(part, rewrite) for part in expr.parts]
    if form is Form.SPREAD:
        return parts[0]
    if form is Form.OPERATOR and head in ("and", "or"):
        combine = all if head == "and" else any
        return lambda bindings: combine(truth(part(bindings)) for part in parts)
    function = _list if form is Form.LIST else (FUNCTIONS if form is Form.CALL else OPERATORS)[head]
    splices = [part.form is Form.SPREAD for part in expr.parts]
    if not any(splices):
        return lambda bindings: function(*[part(bindings) for part in parts])
    pairs = list(zip(parts, splices, strict=True))
    return lambda bindings: function(
        *(x for part, splice in pairs for x in (part(bindings) if splice else [part(bindings)]))
    )


def _list(*items: Any) -> Any:
    return items


def number_type(term: Apply, sibling: TensorType) -> TensorType:
    return sibling.with_shape(()) if term.head in WITH_SCALAR else sibling


def number(term: Number, type: TensorType) -> Literal:
    try:
        return splat(term.value, type)
    except (ValueError, OverflowError):
        raise NoMatch from None
