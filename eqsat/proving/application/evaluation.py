"""The values of expressions, and the terms of the right side, which are shown to be valid."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, cast

from eqsat.dsl.bindings import Undefined
from eqsat.dsl.functions import NAMED_VALUES
from eqsat.dsl.rewrite import Apply, Constant, Number, Rewrite, Term
from eqsat.dsl.syntax.tree import Expr, Form
from eqsat.dsl.terms import WITH_SCALAR, TermReader
from eqsat.ir.ops import OPS
from eqsat.proving.semantics.constants import number
from eqsat.proving.semantics.elementwise import mapped
from eqsat.proving.semantics.functions import call, is_condition
from eqsat.proving.semantics.ops import check_attributes, result_of
from eqsat.proving.semantics.tensor import Site, Tensor, splat
from eqsat.proving.symbolic.path import Doubt, Obligations, Path
from eqsat.proving.symbolic.solver import Obstacle
from eqsat.proving.symbolic.terms import is_a

ANY_ELEMENTWISE = "any elementwise op"  # stands for all in a family, as an uninterpreted function


class Evaluation:
    """`ops` has the op for each family. A name whose value is not encoded has an `Obstacle`."""

    def __init__(self, path: Path, rewrite: Rewrite, ops: Mapping[str, str]) -> None:
        self.path, self.rewrite, self.ops = path, rewrite, ops
        self.values: dict[str, Any] = NAMED_VALUES | {
            name: Obstacle(f"'{name}' stands for many ops") if op == ANY_ELEMENTWISE else op
            for name, op in ops.items()
        }
        self._carried: dict[str, dict[str, Any]] = {}
        self._signatures: dict[str, list[tuple[Any, Any]]] = {}

    def value(self, expr: Expr) -> Any:
        form, head = expr.form, expr.head
        if form is Form.NAME:
            if head not in self.values:
                raise Obstacle(f"'{head}' has no value")
            if isinstance(value := self.values[head], Obstacle):
                raise value
            return value
        if form is Form.VALUE:
            return head
        if form is Form.CALL and head == "eval":
            term = TermReader(self.rewrite.families).read(expr.parts[0], pattern=False)
            return replace(self.built(term, self.values["result"]), is_constant=True)
        if form is Form.OPERATOR and head in ("and", "or"):
            for part in expr.parts[:-1]:
                if self.path.decide(self._truth(part)) is (head == "or"):
                    return head == "or"
            return self._truth(expr.parts[-1])
        items: list[Any] = []
        for part in expr.parts:
            if part.form is not Form.SPREAD:
                items.append(self.value(part))
            elif type(spliced := self.value(part.parts[0])) is tuple:
                items += spliced
            else:
                raise Obstacle("'...' is encoded only for lists")
        if form is Form.LIST:
            return tuple(self.path.decide(x) if is_condition(x) else x for x in items)
        return call(self.path, head, tuple(items))

    def _truth(self, expr: Expr) -> Any:
        if is_a(value := self.value(expr), "choice"):
            value = self.path.pick(value)
        if not is_condition(value):
            raise Undefined("expected true or false")
        return value

    def built(self, term: Term, like: Tensor) -> Tensor:
        """A term of the right side, which is shown to be valid. A number gets the type `like`."""
        if isinstance(term, Number):
            return splat(like.shape, number(self.path, term.value, like.dtype))
        if not isinstance(term, Apply):
            value = (
                self.value(term.value) if isinstance(term, Constant) else self.values.get(term.name)
            )
            if not isinstance(value, Tensor):
                raise Obstacle("this constant is not encoded")
            return value
        name, part = term.name, {}
        if term.head == "project":
            term, part = cast(Apply, term.operands[0]), {"index": term.attributes[0][1].head}
        others = {
            at: self.built(operand, like)
            for at, operand in enumerate(term.operands)
            if not isinstance(operand, Number)
        }
        if others and len(others) < len(term.operands):
            like = others[max(others)]
            like = replace(like, shape=()) if term.head in WITH_SCALAR else like
        xs = [others.get(at) or self.built(each, like) for at, each in enumerate(term.operands)]
        op = self.ops.get(term.head, term.head)
        site = Site(self.path, Obligations(self.path, f"the {op} on the right may be invalid"))
        if op == ANY_ELEMENTWISE:
            result = mapped(site, f"any {term.head}", self._any_type(term.head, xs), xs)
        else:
            attrs = {each.name: each.default for each in OPS[op].attributes}
            attrs |= self._carried.get(term.head, {})
            attrs |= {key: self.value(expr) for key, expr in term.attributes}
            result = result_of(site, op, xs, check_attributes(site, op, attrs) | part)
        if name:
            self.values[name] = result
        return result

    def _any_type(self, head: str, xs: list[Tensor]) -> Any:
        """An unknown op is valid on, and has one result type for, the types that it matched."""
        wanted = self.path.resolved(tuple(x.dtype for x in xs))
        signatures = self._signatures.get(head, [])
        results = [result for types, result in signatures if self.path.resolved(types) == wanted]
        if not results:
            raise Doubt(f"'{head}' may be invalid on these types")
        for result in results:
            self.path.same(results[0], result)
        return results[0]
