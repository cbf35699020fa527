"""Generates a random well-typed match for a pattern, from the root down."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np

from eqsat.checking.arguments.values import constant
from eqsat.checking.choices import Choices
from eqsat.checking.properties.meaning import admits, meaning
from eqsat.checking.properties.membership import satisfied
from eqsat.checking.properties.structures import is_drawable, parameters, structured
from eqsat.checking.samplers import contraction, indexing, layout, matrices
from eqsat.checking.samplers.dtypes import ALL_DTYPES, term_dtypes
from eqsat.checking.samplers.op_draft import OpDraft
from eqsat.dsl.application import Application, Facts, list_parts
from eqsat.dsl.bindings import NoMatch, Operation, Undefined, number
from eqsat.dsl.properties import Fact
from eqsat.dsl.rewrite import Apply, Claim, Constant, Number, Rewrite, Term, bound_name, operands_of
from eqsat.dsl.rule import Rule
from eqsat.dsl.syntax.tree import Expr, Form
from eqsat.errors import Error
from eqsat.ir.graph import Attrs
from eqsat.ir.literal import Literal
from eqsat.ir.ops import OPS
from eqsat.ir.types import TensorType, parts_of

SAMPLERS = layout.SAMPLERS | indexing.SAMPLERS | contraction.SAMPLERS | matrices.SAMPLERS

# A pattern may dictate any value for an attribute, so a sampler may fail in any of these ways.
_MISFITS = (NoMatch, Error, ArithmeticError, LookupError, TypeError, ValueError)


class _Bound(Application):
    def match_value(self, pattern: Expr, value: Any) -> None:
        self._match_value(pattern, value)


class Draft:
    """A candidate match. It follows `let` and `==` clauses where it can, but tests no guard."""

    def __init__(
        self, rule: Rule, rewrite: Rewrite, ops: Mapping[str, str], choices: Choices, tries: int
    ) -> None:
        """`ops` fixes some family variables. Each op gets `tries` to fit its surroundings."""
        self.entries: list[TensorType | Operation] = []
        self.types: list[TensorType] = []  # of the terms so far
        self.facts: Facts = ()
        self.places_filled = 0
        self._rule, self._rewrite, self._choices, self._tries = rule, rewrite, choices, tries
        self._bound = _Bound(rule, rewrite)
        for name, members in rewrite.families.items():
            self._bound.values[name] = ops.get(name) or choices.one_of(sorted(members))
        chosen = tuple((name, self._bound.values[name]) for name in rewrite.families)
        self._dtypes = term_dtypes(rewrite, chosen)
        self._definitions = _definitions(rewrite)

    def fill(self) -> None:
        """Generates `entries`. Raises `NoMatch` if some term cannot be given its type."""
        for pattern in self._rewrite.lhs:
            self._fill(pattern, None)

    def _fill(self, term: Term, type: TensorType | None, part: int = 0) -> None:
        """Under a projection, `type` is that of result number `part` of the term."""
        values, carried = self._bound.values, self._bound.carried
        for attempt in range(self._tries * (1 if type else 3)):
            self._choices.start(self.places_filled, afresh=attempt > 0)
            self._bound.values = dict(values)
            self._bound.carried = {head: dict(attrs) for head, attrs in carried.items()}
            with suppress(*_MISFITS):
                own = type or self._root_type(term)
                facts = [self._premise(claim, own) for claim in term.claims]
                entry, operands = self._entry(term, own, part, facts)
                break
        else:
            raise NoMatch
        self.places_filled += 1
        self.types.append(own)
        for operand, wanted in zip(operands_of(term), operands, strict=True):
            self._fill(operand, wanted, _picked(term) or 0)
        self.entries.append(entry)
        self.facts += tuple(fact.arguments for fact in facts)

    def _premise(self, claim: Claim, type: TensorType) -> Fact:
        proposal = parameters(claim.property, type, self._choices)
        fact = Fact(claim.property, self._overlay(claim.arguments, proposal))
        self._bound.match_value(claim.arguments, fact.arguments)
        self._bound.require(is_drawable(fact, type))
        if claim.property.declaration.meaning:
            meaning(fact, type)
        return fact

    def _root_type(self, term: Term) -> TensorType:
        choices, first = self._choices, self._bound.values.get("result")
        if first and not choices.once_in(4):
            shape = tuple(choices.extent() if choices.once_in(3) else n for n in first.shape)
            type = TensorType(shape, first.dtype)
        else:
            type = TensorType(choices.shape(), choices.dtype(self._dtypes[id(term)]))
        self._bound.values.setdefault("result", type)
        self._claim(term, type)
        return type

    def _claim(self, term: Term, type: TensorType) -> None:
        if type.size > self._choices.largest or self._known(term) not in (None, type):
            raise NoMatch
        self._bound.match_type(term, type)
        if not all(admits(claim.property, type) for claim in term.claims):
            raise NoMatch
        if isinstance(term, Number):
            number(term, type)
        elif (name := bound_name(term)) and not isinstance(term, Constant):
            self._bound.values[name] = type

    def _known(self, term: Term) -> TensorType | None:
        value: TensorType | Literal | None = self._bound.values.get(bound_name(term) or "")
        return value.type if isinstance(value, Literal) else value

    def _entry(
        self, term: Term, type: TensorType, part: int, facts: list[Fact]
    ) -> tuple[TensorType | Operation, list[TensorType]]:
        if (index := _picked(term)) is not None:
            return Operation("project", Attrs({"index": index})), [type]
        if isinstance(term, Apply):
            return self._operation(term, type, part)
        if isinstance(term, Number):
            value = number(term, type)
        elif isinstance(term, Constant):
            value = constant(type, self._choices, self._rule.requires_fast_math)
            if facts and not value.is_splat:
                rng = np.random.default_rng(self._choices.below(1 << 16))
                value = Literal(type, structured(value.array(), facts, rng))
            if name := bound_name(term):
                value = self._bound.values.setdefault(name, value)
            self._bound.require(all(satisfied(fact, value.array()).all() for fact in facts))
            self._claim(term, type)
        else:
            return type, []
        return Operation("constant", Attrs({"value": value})), []

    def _operation(
        self, term: Apply, type: TensorType, part: int
    ) -> tuple[Operation, list[TensorType]]:
        bound, patterns = self._bound, dict(term.attributes)
        for name, expr in self._definitions:
            if name not in bound.values and (value := self._value(expr)) is not None:
                bound.values[name] = value

        def settle(name: str, proposal: Any) -> Any:
            if name in patterns:
                return self._overlay(patterns[name], proposal)
            return bound.carried.get(term.head, {}).get(name, proposal)

        op = OPS[bound.values[term.head] if term.head in self._rewrite.families else term.head]
        known = list(map(self._known, term.operands))
        dtypes = ALL_DTYPES.intersection(*(self._dtypes[id(x)] for x in term.operands))
        draft = OpDraft(op.name, type, known, self._choices, settle, part, dtypes)
        operands = SAMPLERS[op.name](draft)
        rest = {a.name: settle(a.name, a.default) for a in op.attributes if a.optional}
        found = Operation(op.name, op.bind(rest | draft.attributes))
        if parts_of(op.result_type(operands, found.attrs))[part] != type:
            raise NoMatch
        bound.match_attributes(term, found)
        for operand, wanted in zip(term.operands, operands, strict=True):
            self._claim(operand, wanted)
        return found, operands

    def _value(self, expr: Expr) -> Any:
        try:
            return self._bound.value(expr)
        except (Undefined, *_MISFITS):
            return None

    def _overlay(self, pattern: Expr, proposal: Any) -> Any:
        if (value := self._value(pattern)) is not None:
            return value
        if pattern.form is Form.LIST and proposal is not None:
            items: list[Any] = []
            for written, pair in zip(pattern.parts, list_parts(pattern, proposal), strict=True):
                item = self._overlay(*pair)
                items += item if written.form is Form.SPREAD else [item]
            return tuple(items)
        return proposal


def _picked(term: Term) -> int | None:
    """The 2 of `lu(a)[2]`."""
    if isinstance(term, Apply) and term.head == "project":
        return int(dict(term.attributes)["index"].head)
    return None


@cache
def _definitions(rewrite: Rewrite) -> list[tuple[str, Expr]]:
    return list(_equations(rewrite))


def _equations(rewrite: Rewrite) -> Iterator[tuple[str, Expr]]:
    """Each `let name = value`, and each `if name == value`."""
    for clause in rewrite.clauses:
        if clause.name:
            yield clause.name.head, clause.value
        elif (clause.value.form, clause.value.head) == (Form.OPERATOR, "=="):
            for name, value in (clause.value.parts, clause.value.parts[::-1]):
                if name.form is Form.NAME and name.head not in map(bound_name, rewrite.matched):
                    yield name.head, value
