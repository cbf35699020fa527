"""Applies a rewrite to symbolic tensors, as `eqsat/dsl/application.py` does to one match."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import Any, cast

from eqsat.dsl.application import list_parts
from eqsat.dsl.bindings import NoMatch, Undefined
from eqsat.dsl.functions import NAMED_VALUES
from eqsat.dsl.properties import Property
from eqsat.dsl.resolve import definition_of
from eqsat.dsl.rewrite import Apply, Constant, Number, Rewrite, Term, Variable, bound_name
from eqsat.dsl.scopes import binds
from eqsat.dsl.syntax.tree import Clause, Expr, Form
from eqsat.dsl.terms import WITH_PRECISION, WITH_SCALAR, TermReader
from eqsat.ir.ops import ELEMENTWISE, OPS
from eqsat.ir.ops.contraction import PRECISIONS
from eqsat.ir.types import DType
from eqsat.proving.semantics import properties
from eqsat.proving.semantics.attributes import drawn
from eqsat.proving.semantics.constants import CONSTANTS, number
from eqsat.proving.semantics.elementwise import mapped
from eqsat.proving.semantics.functions import call, is_condition, is_plain
from eqsat.proving.semantics.ops import check_attributes, is_encoded, operand_rank, result_of
from eqsat.proving.semantics.tensor import Site, Tensor, splat, unknown_tensor
from eqsat.proving.symbolic.path import Doubt, Obligations, Path, is_integer
from eqsat.proving.symbolic.solver import Obstacle, OutOfBudget
from eqsat.proving.symbolic.terms import Shape, at_most, is_a

ANY_ELEMENTWISE = "any elementwise op"  # stands for all in a family, as an uninterpreted function
_OF_SOME = {("min", "<"), ("min", "<="), ("max", ">"), ("max", ">=")}
_DEFINITIONS: dict[int, tuple[Property, Rewrite]] = {}


class Matching:
    """One case of a rewrite. `ops` has the op for each family, and no tensor exceeds `ranks`."""

    def __init__(
        self, path: Path, rewrite: Rewrite, ops: Mapping[str, str], ranks: range, is_real: bool
    ) -> None:
        self.path, self.rewrite, self.ops, self.is_real = path, rewrite, ops, is_real
        self.values: dict[str, Any] = NAMED_VALUES | {
            name: Obstacle(f"'{name}' stands for many ops") if op == ANY_ELEMENTWISE else op
            for name, op in ops.items()
        }
        self.tensors: dict[int, Tensor] = {}  # by the `id` of each term of the pattern
        self.operations: dict[int, tuple[str, dict[str, Any]]] = {}
        self.facts: list[tuple[Any, ...]] = []
        self.ignored: list[str] = []  # why a guard or a premise was left out
        self._ranks = ranks
        self._assumed = Site(path, path)
        self._carried: dict[str, dict[str, Any]] = {}
        self._signatures: dict[str, list[tuple[Any, Any]]] = {}
        self._done: set[int] = set()  # the clauses that were evaluated early
        self._tests: list[tuple[Expr, Any]] = []

    def match(self) -> list[Tensor]:
        """Assumes that the patterns match and the guards hold. Gives the values of the patterns."""
        results = [self._matched(pattern) for pattern in self.rewrite.lhs]
        self.values["result"] = results[0]
        concluded = self.rewrite.conclusion and self.rewrite.conclusion.property
        if concluded and concluded.is_builtin and concluded.name == "range":
            self.path.that(properties.has_elements(results[0]))  # an empty tensor is in any range
        for at, (property, arguments) in self.rewrite.premises:
            self.facts.append(values := self._premise_arguments(property, arguments))
            self._assume(self.tensors[id(self.rewrite.matched[at])], property, values)
        for at, clause in enumerate(self.rewrite.clauses):
            if at not in self._done:
                self._evaluate(clause)
        for expr, value in self._tests:
            self._equate(self.value(expr), value)
        return results

    def _evaluate(self, clause: Clause) -> None:
        try:
            if clause.name:
                self.values[clause.name.head] = self.value(clause.value)
            elif not clause.is_advice:
                self._require(clause.value)
        except Obstacle as obstacle:
            self._ignore(obstacle)
            if clause.name:
                self.values[clause.name.head] = obstacle

    def _look_ahead(self) -> None:
        """Applies the guards whose names are bound, before the rest of the pattern adds cases."""
        for at, names, settled in _early_guards(self.rewrite):
            if at in self._done:
                continue
            guard = self.rewrite.clauses[at]
            if self.values.keys() >= names:
                self._done.add(at)
                self._evaluate(guard)
            elif settled and self.values.keys() >= settled[1]:
                with suppress(Obstacle):
                    if _is_axes(value := self.value(guard.value.parts[1])):
                        self.values[settled[0]] = value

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

    def _matched(self, term: Term, rank: int | None = None, like: Shape | None = None) -> Tensor:
        if id(term) not in self.tensors:
            tensor = self.tensors[id(term)] = self._tensor(term, rank, like)
            if name := bound_name(term):
                self.values[name] = tensor
            self._match_type(term, tensor)
            self._look_ahead()
        self.path.that(rank in (None, self.tensors[id(term)].rank))
        return self.tensors[id(term)]

    def _match_type(self, term: Term, tensor: Tensor) -> None:
        if term.dtypes:
            self.path.among(tensor.dtype, term.dtypes)
        if term.shape:
            self._match_value(term.shape, tensor.shape)

    def _tensor(self, term: Term, rank: int | None, like: Shape | None) -> Tensor:
        path, name = self.path, bound_name(term)
        if isinstance(term, Apply):
            if name in self.values:
                raise Obstacle(f"two ops have the name '{name}'")
            return self._matched_op(term, rank, like)
        for other in self.rewrite.matched if name and name not in self.values else ():
            if isinstance(other, Apply) and other.name == name:
                return self._matched(other, rank, like)
        if name and name in self.values:
            if not isinstance(tensor := self.values[name], Tensor):
                raise Obstacle(f"'{name}' is compared with a number")
        else:
            if like is None:
                like = path.integers(path.choose(self._ranks) if rank is None else rank, 0)
            tensor = unknown_tensor(path, like, path.one_of(DType))
        if isinstance(term, Number):
            tensor.fill(number(path, term.value, tensor.dtype))
        tensor.is_constant |= not isinstance(term, Variable)
        return tensor

    def _matched_op(self, term: Apply, rank: int | None, like: Shape | None) -> Tensor:
        part = {}
        if term.head == "project":
            self.operations[id(term)] = "project", (part := {"index": term.attributes[0][1].head})
            term, rank = cast(Apply, term.operands[0]), None
            if term.name or term.claims:
                raise Obstacle("a name for several results is not encoded")
        op = self.ops.get(term.head, term.head)
        is_mapped = op == ANY_ELEMENTWISE or op in ELEMENTWISE
        if not (is_mapped or is_encoded(op)):
            raise Obstacle(f"{op} is not encoded")
        # Ops go first, so that the variables beside them can take their shapes.
        order = sorted(enumerate(term.operands), key=lambda each: not isinstance(each[1], Apply))
        found: dict[int, Tensor] = {}
        patterns, early = dict(term.attributes), None
        if term.head == "reshape" == op and "shape" in patterns:  # it may settle the operand's axes
            early = self._matched_attributes(term, op, [], rank)
            self._look_ahead()
        for at, operand in order:
            if is_mapped:
                found[at] = self._matched(operand, rank, like)
                rank, like = found[at].rank, found[at].shape
            else:
                wanted = operand_rank(op, at, len(order), rank, found)
                if op == "broadcast" and type(axes := self._spelled(patterns.get("axes"))) is tuple:
                    wanted = len(axes)
                self.path.that(wanted is None or wanted in self._ranks)
                found[at] = self._matched(operand, wanted)
        xs = [found[at] for at in range(len(order))]
        if op == ANY_ELEMENTWISE:
            signature = tuple(x.dtype for x in xs), self.path.one_of(DType)
            self._signatures.setdefault(term.head, []).append(signature)
            return mapped(self._assumed, f"any {term.head}", self._any_type(term.head, xs), xs)
        attrs = early or self._matched_attributes(term, op, xs, rank)
        self.operations[id(term)] = op, attrs
        result = result_of(self._assumed, op, xs, attrs | part)
        self.path.that(result.rank in self._ranks)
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

    def _matched_attributes(
        self, term: Apply, op: str, xs: list[Tensor], rank: int | None
    ) -> dict[str, Any]:
        if term.head in self.ops and term.head in self._carried:
            return self._carried[term.head]
        patterns = dict(term.attributes)
        spelled = tuple((name, self._spelled(each)) for name, each in patterns.items())
        ranks = self._ranks if rank is None else range(rank, rank + 1)
        attrs = drawn(self.path, op, xs, ranks, spelled)
        if "dtype" in attrs and op in WITH_PRECISION:
            attrs["dtype"] = self._result_dtype(term, op)
        if term.head in self.ops:
            return self._carried.setdefault(term.head, attrs)
        if "algorithm" in patterns and not (self.is_real and patterns["algorithm"].head == "_"):
            raise Obstacle("the algorithm of a dot is not encoded")
        if "precision" in patterns and patterns["precision"].head != "_":
            attrs["precision"] = self.path.one_of(PRECISIONS)
        for name, pattern in patterns.items():
            self._match_value(pattern, attrs[name])
        for attribute in OPS[op].attributes:
            if attribute.optional and (name := attribute.name) not in patterns:
                if op not in self.rewrite.built_heads:
                    self.path.same(attrs[name], attribute.default)
                carried = self._carried.setdefault(op, {})
                self.path.same(carried.setdefault(name, attrs[name]), attrs[name])
        return attrs

    def _result_dtype(self, term: Apply, op: str) -> Any:
        """A contraction has one or none. If the pattern leaves it out, that is mostly settled."""
        if term.head not in self.ops and "dtype" not in dict(term.attributes):
            if op not in self.rewrite.built_heads:
                return None
            if "dtype" in self._carried.get(op, {}):
                return self._carried[op]["dtype"]
        return self.path.one_of(DType) if self.path.choose([False, True]) else None

    def _spelled(self, pattern: Expr | None) -> Any:
        """The pattern of an attribute, in the form that `drawn` takes."""
        if pattern is None:
            return None
        if pattern.form is Form.LIST:
            is_open = any(part.form is Form.SPREAD for part in pattern.parts)
            return None if is_open else tuple(map(self._spelled, pattern.parts))
        if binds(self.rewrite, pattern) and pattern.head != "_":
            value = self.values.get(pattern.head)
            return value if _is_axes(value) else pattern.head
        return pattern.head if pattern.form is Form.VALUE and type(pattern.head) is int else None

    def _match_value(self, pattern: Expr, value: Any) -> None:
        if pattern.form is Form.LIST:
            for part, item in list_parts(pattern, value):
                self._match_value(part, item)
        elif not binds(self.rewrite, pattern):
            if pattern.form is Form.VALUE:
                self._equate(pattern.head, value)
            else:
                self._tests.append((pattern, value))
        elif pattern.head != "_":
            self._equate(self.values.setdefault(pattern.head, value), value)

    def _equate(self, a: Any, b: Any) -> None:
        if a is not b and (isinstance(a, Obstacle) or isinstance(b, Obstacle)):
            raise a if isinstance(a, Obstacle) else b
        if is_plain(a) and is_plain(b):
            self.path.same(a, b)
        elif a is not b:
            self.path.that(call(self.path, "==", (a, b)))

    def _require(self, guard: Expr) -> None:
        if (guard.form, guard.head) == (Form.OPERATOR, "=="):
            if self._required_of_each(*guard.parts):
                return
            self._equate(*map(self.value, guard.parts))
        elif guard.form is Form.OPERATOR and (guard.parts[0].head, guard.head) in _OF_SOME:
            self._require_of_some(guard)
        elif (guard.form, guard.head) == (Form.OPERATOR, "!="):
            a, b = self.path.resolved(tuple(map(self.value, guard.parts)))
            if is_a(a, "choice") and isinstance(b, DType | str):  # which saves a path
                self.path.among(a, set(self.path.options(a)) - {b})
            else:
                self.path.that(call(self.path, "!=", (a, b)))
        elif (guard.form, guard.head) == (Form.OPERATOR, "and") or (
            (guard.form, guard.head) == (Form.CALL, "all")
            and not any(part.form is Form.SPREAD for part in guard.parts)
        ):
            for part in guard.parts:
                self._require(part)
        else:
            self.path.that(self._truth(guard))

    def _required_of_each(self, extreme: Expr, end: Expr) -> bool:
        """`max(0, v...) == 0` bounds each of v, which settles those that have the other bound."""
        if extreme.form is not Form.CALL or extreme.head not in ("min", "max"):
            return False
        items, bound = self.value(replace(extreme, form=Form.LIST)), self.value(end)
        if type(bound) is not int or not all(map(is_integer, items)):
            return False
        for item in items:
            self.path.that(at_most(item, bound) if extreme.head == "max" else at_most(bound, item))
        return bound in self.path.resolved(items)

    def _require_of_some(self, guard: Expr) -> None:
        """`min(v...) <= 0` holds of one of v."""
        extreme, end = guard.parts
        items = self.value(replace(extreme, form=Form.LIST)) if extreme.form is Form.CALL else ()
        if items and all(map(is_integer, items)):
            self.path.that(call(self.path, guard.head, (self.path.choose(items), self.value(end))))
        else:
            self.path.that(self._truth(guard))

    def _truth(self, expr: Expr) -> Any:
        if is_a(value := self.value(expr), "choice"):
            value = self.path.pick(value)
        if not is_condition(value):
            raise Undefined("expected true or false")
        return value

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

    def _ignore(self, obstacle: Obstacle) -> None:
        """A rule that is true without a guard or a premise is true with it."""
        if isinstance(obstacle, OutOfBudget):
            raise obstacle
        self.ignored.append(str(obstacle))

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


@lru_cache(maxsize=1 << 6)
def _early_guards(rewrite: Rewrite) -> list[tuple[int, set[str], tuple[str, set[str]] | None]]:
    """The guards on types and attributes, with their names. `name == …` also settles that name."""
    constants = {bound_name(term) for term in rewrite.matched if isinstance(term, Constant)}
    found = []
    for at, clause in enumerate(rewrite.clauses):
        guard, names = clause.value, clause.value.names()
        calls = {expr.head for expr in guard.walk() if expr.form is Form.CALL}
        if clause.name or names & constants or calls & {"eval", *CONSTANTS}:
            continue
        is_settling = (guard.form, guard.head) == (Form.OPERATOR, "==") and binds(
            rewrite, guard.parts[0]
        )
        found.append(
            (at, names, (guard.parts[0].head, guard.parts[1].names()) if is_settling else None)
        )
    return found


def _is_axes(value: Any) -> bool:
    return type(value) is int or (type(value) is tuple and all(map(_is_axes, value)))
