"""One case of a rewrite: its patterns, premises and guards, and the conclusion of a fact."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from eqsat.dsl.application import list_parts
from eqsat.dsl.bindings import NoMatch, Undefined
from eqsat.dsl.functions import NAMED_VALUES
from eqsat.dsl.properties import Property
from eqsat.dsl.resolve import definition_of
from eqsat.dsl.rewrite import Rewrite, bound_name
from eqsat.dsl.scopes import binds
from eqsat.dsl.syntax.tree import Expr, Form
from eqsat.ir.types import DType
from eqsat.proving.application.patterns import Patterns
from eqsat.proving.semantics import properties
from eqsat.proving.semantics.tensor import Tensor
from eqsat.proving.symbolic.path import Doubt, Obligations
from eqsat.proving.symbolic.solver import Obstacle

_DEFINITIONS: dict[int, tuple[Property, Rewrite]] = {}


class Matching(Patterns):
    facts: tuple[tuple[Any, ...], ...] = ()  # the arguments of each premise

    def match(self) -> list[Tensor]:
        """Assumes that the patterns match and the guards hold. Gives the values of the patterns."""
        results = [self._matched(pattern) for pattern in self.rewrite.lhs]
        self.values["result"] = results[0]
        concluded = self.rewrite.conclusion and self.rewrite.conclusion.property
        if concluded and concluded.is_builtin and concluded.name == "range":
            self.path.that(properties.has_elements(results[0]))  # an empty tensor is in any range
        for at, (property, arguments) in self.rewrite.premises:
            self.facts += (values := self._premise_arguments(property, arguments),)
            self._assume(self.tensors[id(self.rewrite.matched[at])], property, values)
        for at, clause in enumerate(self.rewrite.clauses):
            if at not in self._done:
                self._evaluate(clause)
        for expr, value in self._tests:
            self._equate(self.value(expr), value)
        return results

    def _premise_arguments(self, property: Property, patterns: Expr) -> tuple[Any, ...]:
        """Those of a user's property may be anything, so they are known only if spelled out."""
        if values := properties.any_arguments(self.path, property):
            self._match_value(patterns, values)
            return values
        unknown = Obstacle(f"the arguments of '{property.name}' are not encoded")
        return tuple(
            self.values.setdefault(each.head, unknown)
            if binds(self.rewrite, each) and each.head != "_"
            else self.value(each)
            if each.form is Form.VALUE or each.head in NAMED_VALUES
            else unknown
            for each in patterns.parts
        )

    def _definition(self, x: Tensor, property: Property, arguments: tuple[Any, ...]) -> Matching:
        """The declaration of `property`, with its subject and its parameters bound."""
        if id(property) not in _DEFINITIONS:
            rewrite = definition_of(property).directions[0].rewrites({})[0]
            _DEFINITIONS[id(property)] = property, rewrite
        rewrite = _DEFINITIONS[id(property)][1]
        inner = Matching(self.path, rewrite, {}, self._ranks, self.is_real)
        inner.values |= {"result": x, bound_name(rewrite.lhs[0]) or "_": x}
        inner._match_value(rewrite.lhs[0].claims[0].arguments, arguments)
        return inner

    def _assume(self, x: Tensor, property: Property, arguments: tuple[Any, ...]) -> None:
        inner = self._definition(plain := replace(x), property, arguments)
        inner._match_type(inner.rewrite.lhs[0], x)
        try:
            if property.is_builtin:
                properties.assume(self.path, x, property, arguments, self.is_real)
            if property.declaration.meaning:
                meaning = inner.built(inner.rewrite.rhs[0], plain)
                types = self.path.resolved(((meaning.shape, meaning.dtype), (x.shape, DType.i1)))
                if types[0] != types[1]:
                    raise Obstacle(f"the meaning of '{property.name}' has another shape")
                properties.assume_at_each_index(x, meaning)
            elif not property.is_builtin:
                raise Obstacle(f"'{property.name}' has no meaning")
        except Obstacle as obstacle:
            self._ignore(obstacle)

    def conclusion(self, x: Tensor) -> Tensor | None:
        """Booleans that are all true if the fact holds of `x`; None for one on whole matrices."""
        assert self.rewrite.conclusion
        property, expr = self.rewrite.conclusion
        inner = self._definition(x, property, arguments := self.value(expr))
        subject = inner.rewrite.lhs[0]
        need = Obligations(self.path, f"a tensor of its type may not be {property.name}")
        need.among(x.dtype, subject.dtypes or tuple(DType))
        if subject.shape:
            inner._show_shape(subject.shape, x.shape, need)
        if not property.declaration.meaning:
            if not property.is_builtin:
                raise Obstacle(f"'{property.name}' has no meaning")
            return properties.zeros_of(x, property.name, arguments)
        self.path.numbers = Obligations(self.path, "its type may not hold a bound")
        try:
            meaning = inner.built(inner.rewrite.rhs[0], x)
        except Undefined:
            raise Obstacle(f"'{property.name}' may have no meaning here") from None
        need.same(meaning.dtype, DType.i1)
        return meaning

    def _show_shape(self, pattern: Expr, value: Any, need: Obligations) -> None:
        if pattern.form is Form.LIST:
            try:
                parts = list_parts(pattern, value)
            except NoMatch:
                raise Doubt("its rank may not have the property") from None
            for part, item in parts:
                self._show_shape(part, item, need)
        elif not binds(self.rewrite, pattern):
            need.same(self.value(pattern), value)
        elif pattern.head != "_":
            need.same(self.values.setdefault(pattern.head, value), value)
