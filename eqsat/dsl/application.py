"""Evaluates a rewrite on one match: guards, attributes, constant folding and type inference.

It sees types and attributes but never an e-class, so one answer serves all matches that agree in
those.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from eqsat.dsl.bindings import Bindings, NoMatch, Operation, Undefined, number, number_type
from eqsat.dsl.functions import truth
from eqsat.dsl.properties import Fact
from eqsat.dsl.rewrite import (
    Apply,
    Constant,
    Number,
    Rewrite,
    Term,
    Variable,
    bound_name,
    operands_of,
)
from eqsat.dsl.rule import Rule
from eqsat.dsl.scopes import binds
from eqsat.dsl.syntax.tree import Expr, Form
from eqsat.dsl.terms import WITH_PRECISION
from eqsat.errors import Error, TooLarge
from eqsat.ir.graph import Attrs
from eqsat.ir.literal import Literal
from eqsat.ir.ops import OPS
from eqsat.ir.ops.contraction import PRECISION
from eqsat.ir.types import TensorType, Type, as_tensor

Match = tuple[TensorType | Operation, ...]  # one entry for each of `Rewrite.matched`
Facts = tuple[tuple[Any, ...], ...]  # the arguments for each of `Rewrite.premises`
Answer = list[tuple[Operation, Type]]  # one entry for each of `Rewrite.built`


class Application(Bindings):
    def __init__(self, rule: Rule, rewrite: Rewrite, facts: Facts = ()) -> None:
        super().__init__(rewrite)
        self._facts = facts
        self._rule = rule
        self._tests: list[tuple[Expr, Any]] = []
        self._answer: Answer = []

    def answer(self, match: Match) -> Answer | None:
        """The nodes to build, or None where the rule does not apply. May raise `Undefined`."""
        name, location = self._rule.name, self._rule.location
        try:
            expected = self.match(iter(match))
            got = list(map(self._build, self.rewrite.rhs, expected))
        except NoMatch:
            return None
        except TooLarge as error:
            raise Undefined(error.message) from None
        except Error as error:
            raise Error(f"rule '{name}' builds an invalid op: {error.message}", location) from None
        for old, new in zip(expected, got, strict=True):
            if old != new:
                raise Error(f"rule '{name}' would change a {old} into a {new}", location)
        return self._answer

    def conclusion(self, match: Match) -> Fact | None:
        """What a `fact` concludes, or None where it does not apply. May raise `Undefined`."""
        assert self.rewrite.conclusion
        property, arguments = self.rewrite.conclusion
        try:
            self.match(iter(match))
        except NoMatch:
            return None
        except TooLarge as error:
            raise Undefined(error.message) from None
        except Error as error:
            message = f"fact '{self._rule.name}' builds an invalid op: {error.message}"
            raise Error(message, self._rule.location) from None
        values = self.value(arguments)
        for value, bound in zip(values, property.bounds, strict=True):
            if bound and not (isinstance(value, int | float) and value == value):
                raise Undefined(f"{arguments.location}: the bound {value!r} is not a number")
        return Fact(property, values)

    def require(self, condition: bool) -> None:
        if not condition:
            raise NoMatch

    def match(self, entries: Iterator[TensorType | Operation]) -> list[TensorType]:
        types = [as_tensor(self._match_term(pattern, entries)) for pattern in self.rewrite.lhs]
        self.values["result"] = types[0]
        for (_, claim), arguments in zip(self.rewrite.premises, self._facts, strict=False):
            self._match_value(claim.arguments, arguments)
        for name, ops in self.rewrite.families.items():
            self.require(name not in self.values or self.values[name] in ops)
        for clause in self.rewrite.clauses:
            if clause.name:
                self.values[clause.name.head] = self.value(clause.value)
            else:
                self.require(self.value(clause.value, truth))
        for expr, value in self._tests:
            self.require(self.value(expr) == value)
        return types

    def _bind(self, name: str, value: Any) -> None:
        self.require(name == "_" or self.values.setdefault(name, value) == value)

    def _match_term(self, term: Term, entries: Iterator[TensorType | Operation]) -> Type:
        types = [self._match_term(operand, entries) for operand in operands_of(term)]
        entry = next(entries)
        value: Type | Literal
        type: Type
        if isinstance(entry, TensorType):
            value = type = entry
        elif isinstance(term, Apply):
            self.match_attributes(term, entry)
            value = type = _result_type(entry, *types)
        else:
            value, type = entry.attrs["value"], entry.attrs["value"].type
            self.require(not isinstance(term, Number) or value == number(term, as_tensor(type)))
        if isinstance(type, TensorType):
            self.match_type(term, type)
        if name := bound_name(term):
            self._bind(name, value)
        return type

    def match_type(self, term: Term, type: TensorType) -> None:
        if term.dtypes:
            self.require(type.dtype in term.dtypes)
        if term.shape:
            self._match_value(term.shape, type.shape)

    def match_attributes(self, term: Apply, found: Operation) -> None:
        if found.op in WITH_PRECISION:
            self.precisions.add(found.attrs["precision"])
        if term.head in self.rewrite.families:
            self._bind(term.head, found.op)
            attrs = dict(found.attrs)
            self.require(self.carried.setdefault(term.head, attrs) == attrs)
            return
        patterns = dict(term.attributes)
        for name, pattern in patterns.items():
            self._match_value(pattern, found.attrs[name])
        for attribute in OPS[term.head].attributes:
            if attribute.optional and attribute.name not in patterns:
                # A rule that omits an attribute must neither drop it nor mix two values of it.
                value = found.attrs[attribute.name]
                is_precision = attribute is PRECISION
                heirs = WITH_PRECISION if is_precision else {term.head}
                self.require(bool(heirs & self.rewrite.built_heads) or value == attribute.default)
                if is_precision and self._rule.requires_fast_math:
                    continue  # it may mix precisions, and builds with the highest
                carried = self.carried.setdefault(term.head, {})
                self.require(carried.setdefault(attribute.name, value) == value)

    def _match_value(self, pattern: Expr, value: Any) -> None:
        if pattern.form is Form.LIST:
            for part, item in list_parts(pattern, value):
                self._match_value(part, item)
        elif binds(self.rewrite, pattern):
            self._bind(pattern.head, value)
        else:
            self._tests.append((pattern, value))

    def _build(self, term: Term, like: TensorType) -> Type:
        """Adds the nodes of `term` to the answer. A number gets the type `like`."""
        if isinstance(term, Variable):
            value = self.values[term.name]
            return value.type if isinstance(value, Literal) else as_tensor(value)
        type: Type
        if isinstance(term, Constant | Number):
            literal = self.literal(term, like)
            operation, type = Operation("constant", Attrs({"value": literal})), literal.type
        else:
            types = self._build_operands(term, like)
            operation = self.operation(term)
            try:
                type = _result_type(operation, *types)
            except Error as error:
                error.message = f"{operation.op}: {error.message}"
                raise
            if term.name:
                self.values[term.name] = type
        self._answer.append((operation, type))
        return type

    def _build_operands(self, term: Apply, like: TensorType) -> list[Type]:
        if any(isinstance(operand, Number) for operand in term.operands):
            # A number takes its type from a sibling, so build those once just for their types.
            length = len(self._answer)
            others = [self._build(t, like) for t in term.operands if not isinstance(t, Number)]
            like = number_type(term, as_tensor(others[-1]))
            del self._answer[length:]
        return [self._build(operand, like) for operand in term.operands]


@lru_cache(maxsize=1 << 12)
def _result_type(operation: Operation, *operands: Type) -> Type:
    return OPS[operation.op].result_type(operands, operation.attrs)


def list_parts(pattern: Expr, values: Any) -> list[tuple[Expr, Any]]:
    """Pairs the parts of a list pattern with their values. A `...` takes what the rest leave."""
    if not isinstance(values, tuple):
        raise NoMatch
    parts, items = list(pattern.parts), list(values)
    for at, part in enumerate(parts):
        if part.form is Form.SPREAD and (length := len(items) - len(parts) + 1) >= 0:
            parts[at], items[at : at + length] = part.parts[0], [values[at : at + length]]
    if len(parts) != len(items):
        raise NoMatch
    return list(zip(parts, items, strict=True))
