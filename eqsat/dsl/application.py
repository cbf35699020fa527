"""What a rewrite does with one match: guards, attributes, folding and type inference.

This sees types and attributes and never an e-class, so one answer serves every match with them.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from eqsat.dsl.functions import FUNCTIONS, NAMED_VALUES, OPERATORS, splat, truth
from eqsat.dsl.rule import Apply, Constant, Number, Rewrite, Rule, Term, Variable
from eqsat.dsl.scopes import binds
from eqsat.dsl.spreads import written_name
from eqsat.dsl.terms import TermReader
from eqsat.dsl.tree import Expr, Form
from eqsat.errors import Error
from eqsat.ir.graph import Attrs
from eqsat.ir.literal import Literal
from eqsat.ir.ops import OPS
from eqsat.ir.types import TensorType, as_tensor
from eqsat.reference.folding import fold


class Operation(NamedTuple):
    op: str
    attrs: Attrs


Match = Sequence[TensorType | Operation]  # one entry for each of `Rewrite.matched`
Answer = list[tuple[Operation, TensorType]]  # one entry for each of `Rewrite.built`


class Undefined(Exception):
    """An expression of the rule has no value for this match."""


class _NoMatch(Exception):
    pass


def apply(rule: Rule, rewrite: Rewrite, match: Match) -> Answer | None:
    """The nodes to build, or None where the rule does not apply."""
    try:
        application = _Application(rewrite)
        expected = application.match(iter(match))
        got = application.build(rewrite.rhs, expected)
    except _NoMatch:
        return None
    except Error as error:
        message = f"rule '{rule.name}' builds an invalid op: {error.message}"
        raise Error(message, rule.location) from None
    if got != expected:
        raise Error(f"rule '{rule.name}' would change a {expected} into a {got}", rule.location)
    return application.answer


def _require(condition: bool) -> None:
    if not condition:
        raise _NoMatch


class _Application:
    def __init__(self, rewrite: Rewrite) -> None:
        self.rewrite = rewrite
        self.values: dict[str, Any] = dict(NAMED_VALUES)
        self.tests: list[tuple[Expr, Any]] = []
        # Attributes that the pattern does not spell out, by op or family variable.
        self.carried: dict[str, dict[str, Any]] = {}
        self.answer: Answer = []

    def match(self, entries: Iterator[TensorType | Operation]) -> TensorType:
        result = self.values["result"] = self._match_term(self.rewrite.lhs, entries)
        for name, ops in self.rewrite.families.items():
            _require(name not in self.values or self.values[name] in ops)
        for clause in self.rewrite.clauses:
            if clause.name:
                self.values[clause.name.head] = self.value(clause.value)
            else:
                _require(self.value(clause.value, truth))
        _require(all(self.value(expr) == value for expr, value in self.tests))
        return result

    def _bind(self, name: str, value: Any) -> None:
        _require(written_name(name) == "_" or self.values.setdefault(name, value) == value)

    def _match_term(self, term: Term, entries: Iterator[TensorType | Operation]) -> TensorType:
        operands = term.operands if isinstance(term, Apply) else ()
        types = [self._match_term(operand, entries) for operand in operands]
        entry = next(entries)
        if isinstance(entry, TensorType):
            assert isinstance(term, Variable)
            _require(entry.dtype.kind in term.kind)
            self._bind(term.name, entry)
            return entry
        if isinstance(term, Apply):
            self._match_attributes(term, entry)
        elif isinstance(term, Constant):
            self._bind(term.value.head, entry.attrs["value"])
        elif isinstance(term, Number):
            _require(entry.attrs["value"] == _number(term, entry.attrs["value"].type))
        return as_tensor(OPS[entry.op].result_type(types, entry.attrs))

    def _match_attributes(self, term: Apply, found: Operation) -> None:
        if term.head in self.rewrite.families:
            self._bind(term.head, found.op)
            _require(self.carried.setdefault(term.head, dict(found.attrs)) == dict(found.attrs))
            return
        patterns = dict(term.attributes)
        for name, pattern in patterns.items():
            self._match_value(pattern, found.attrs[name])
        rebuilt = any(isinstance(t, Apply) and t.head == term.head for t in self.rewrite.built)
        for attribute in OPS[term.head].attributes:
            if attribute.optional and attribute.name not in patterns:
                # A rule that never heard of an attribute must neither drop it nor mix two values.
                value = found.attrs[attribute.name]
                _require(rebuilt or value == attribute.default)
                carried = self.carried.setdefault(term.head, {})
                _require(carried.setdefault(attribute.name, value) == value)

    def _match_value(self, pattern: Expr, value: Any) -> None:
        if pattern.form is Form.LIST:
            _require(isinstance(value, tuple) and len(value) == len(pattern.parts))
            for part, item in zip(pattern.parts, value, strict=True):
                self._match_value(part, item)
        elif binds(self.rewrite, pattern):
            self._bind(pattern.head, value)
        else:
            self.tests.append((pattern, value))

    def build(self, term: Term, like: TensorType) -> TensorType:
        """Adds the nodes of `term` to the answer. A number gets the type `like`."""
        if isinstance(term, Variable):
            value = self.values[term.name]
            return value.type if isinstance(value, Literal) else as_tensor(value)
        if isinstance(term, Apply):
            operation = self._operation(term)
            types = self._build_operands(term, like)
            try:
                type = as_tensor(OPS[operation.op].result_type(types, operation.attrs))
            except Error as error:
                raise Error(f"{operation.op}: {error.message}") from None
        else:
            literal = self._literal(term, like)
            operation, type = Operation("constant", Attrs({"value": literal})), literal.type
        self.answer.append((operation, type))
        return type

    def _build_operands(self, term: Apply, like: TensorType) -> list[TensorType]:
        if any(isinstance(operand, Number) for operand in term.operands):
            # The model for the numbers' type is built once ahead, and its nodes are dropped.
            model = next(t for t in reversed(term.operands) if not isinstance(t, Number))
            length = len(self.answer)
            like = _number_type(term, self.build(model, like))
            del self.answer[length:]
        return [self.build(operand, like) for operand in term.operands]

    def _operation(self, term: Apply) -> Operation:
        op = self.values[term.head] if term.head in self.rewrite.families else term.head
        given = {name: self.value(expr) for name, expr in term.attributes}
        try:
            return Operation(op, OPS[op].bind(self.carried.get(term.head, {}) | given))
        except Error as error:
            raise Error(f"{op}: {error.message}") from None

    def _literal(self, term: Term, like: TensorType | None) -> Literal:
        if isinstance(term, Number) and like:
            return _number(term, like)
        if isinstance(term, Apply):
            known = [self._literal(t, None) for t in term.operands if not isinstance(t, Number)]
            model = _number_type(term, known[-1].type) if known else None
            rest = iter(known)
            operands = [
                self._literal(t, model) if isinstance(t, Number) else next(rest)
                for t in term.operands
            ]
            op, attrs = self._operation(term)
            value: Any = fold(op, operands, attrs)
        elif isinstance(term, Variable):
            value = self.values[term.name]
        else:
            value = self.value(term.value) if isinstance(term, Constant) else None
        if not isinstance(value, Literal):
            raise Undefined("no constant can be computed")
        return value

    def value(self, expr: Expr, convert: Any = lambda value: value) -> Any:
        try:
            return convert(self._evaluate(expr))
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            raise Undefined(f"{expr.location}: {error}") from None

    def _evaluate(self, expr: Expr) -> Any:
        parts = map(self._evaluate, expr.parts)
        match expr.form, expr.head:
            case Form.VALUE, value:
                return value
            case Form.NAME, name:
                return self.values[name]
            case Form.LIST, _:
                return tuple(parts)
            case Form.OPERATOR, "and":
                return all(map(truth, parts))
            case Form.OPERATOR, "or":
                return any(map(truth, parts))
            case Form.OPERATOR, symbol:
                return OPERATORS[symbol](*parts)
            case Form.CALL, "eval":
                term = TermReader(self.rewrite.families).read(expr.parts[0], pattern=False)
                return self._literal(term, None)
            case _, name:
                return FUNCTIONS[name](*parts)


def _number_type(term: Apply, sibling: TensorType) -> TensorType:
    return sibling.with_shape(()) if term.head == "reduce" else sibling


def _number(term: Number, type: TensorType) -> Literal:
    try:
        return splat(term.value, type)
    except (ValueError, OverflowError):
        raise _NoMatch from None
