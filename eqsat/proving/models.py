"""Turns a symbolic case into a program with arguments, from the solver's models."""

from __future__ import annotations

import math
from random import Random
from typing import Any

import numpy as np

from eqsat.checking.instances import Finder, Instance
from eqsat.checking.sides import sides_of
from eqsat.dsl.application import Answer, Application
from eqsat.dsl.bindings import Operation, Undefined
from eqsat.dsl.functions import splat
from eqsat.dsl.rewrite import Apply, Variable, bound_name
from eqsat.dsl.rewrite import Term as Pattern
from eqsat.dsl.rule import Rule
from eqsat.errors import Error
from eqsat.ir.graph import Attrs
from eqsat.ir.literal import Literal
from eqsat.ir.ops import OPS
from eqsat.ir.ops.contraction import identity_of
from eqsat.ir.types import Array, DType, TensorType
from eqsat.proving.application.matching import Matching
from eqsat.proving.semantics.tensor import Tensor, bare, value_of
from eqsat.proving.symbolic.path import Doubt
from eqsat.proving.symbolic.solver import Obstacle
from eqsat.proving.symbolic.terms import (
    Term,
    at_most,
    both,
    conjuncts,
    equal,
    in_order,
    substituted,
    symbols,
)

_LARGEST_TENSOR = 1 << 22
_MOST_ELEMENTS_ONE_BY_ONE = 1 << 10
_EXTENT_LIMITS = 6, 300, 70_000, _LARGEST_TENSOR


class NoModel(Exception):
    pass


class Model:
    """Values for all unknowns of a case. Those that the doubt leaves open are small and random."""

    def __init__(self, matching: Matching, doubt: Doubt, rng: Random) -> None:
        self._matching, self._path, self._rng = matching, matching.path, rng
        self._values = {x: v for x, v in doubt.values.items() if x.op in ("choice", "variable")}
        for choice, options in self._path.domains.items():
            self._values.setdefault(choice, rng.choice(options))
        self._values |= self._integers(doubt)
        self._reads: dict[str, dict[Any, Any]] = {}
        for x, value in doubt.values.items():
            if x.op == "read":
                self._reads.setdefault(x.args[1], {})[self.of(x.args[2])] = value
        self._solved = set(self._reads)

    def of(self, value: Any) -> Any:
        return substituted(self._path.resolved(value), self._values)

    def _integers(self, doubt: Doubt) -> dict[Term, int]:
        path = self._path
        premises = zip(self._matching.rewrite.premises, self._matching.facts, strict=False)
        ranges = [ends for (_, (p, _)), ends in premises if p.is_builtin and p.name == "range"]
        are_inhabited = both(*(at_most(*ends) for ends in ranges))
        if (condition := self.of(both(*path.conditions, doubt.condition, are_inhabited))) is False:
            raise NoModel
        free = symbols((condition, self.of(tuple(path.unknowns))))
        unknowns, stated = in_order(x for x in free if x.op == "variable"), [*conjuncts(condition)]
        for limit in _EXTENT_LIMITS:
            small = [bound for x in unknowns for bound in (at_most(x, limit), at_most(-limit, x))]
            if (found := path.solver.model(stated + small, unknowns)) is None:
                continue
            for x in self._rng.sample(unknowns, len(unknowns)):
                wish = equal(x, self._rng.choice([0, 1, 2, 2, 2, 3, 3, 3, 4]))
                if (better := path.solver.model([*stated, *small, wish], unknowns)) is not None:
                    found, stated = better, [*stated, wish]
            return found
        raise NoModel

    def instance(self, rule: Rule, finder: Finder) -> Instance:
        """Raises `NoModel` unless the rule's own evaluator matches it."""
        rewrite, facts = self._matching.rewrite, self.of(tuple(self._matching.facts))
        if any(isinstance(value, Obstacle) for fact in facts for value in fact):
            raise NoModel
        try:
            match = tuple(map(self._entry, rewrite.matched))
        except (Error, KeyError):
            raise NoModel from None
        application, conclusion = Application(rule, rewrite, facts), None
        answer: Answer | Error | None
        try:
            if not rewrite.conclusion:
                answer = application.answer(match)
            elif conclusion := application.conclusion(match):
                answer = finder.misfit(conclusion, application.values["result"]) or []
            else:
                answer = None
        except Undefined:
            answer = None
        except Error as error:
            answer = error if self._is_valid(match) else None
        if answer is None:
            raise NoModel
        return Instance(rewrite, self._matching.ops, {}, match, answer, facts, conclusion)

    def _is_valid(self, match: Any) -> bool:
        try:
            return bool(sides_of(self._matching.rewrite, match, None))
        except Error:
            return False

    def _type(self, tensor: Tensor) -> TensorType:
        shape = self.of(tensor.shape)
        if not all(type(extent) is int for extent in shape) or math.prod(shape) > _LARGEST_TENSOR:
            raise NoModel
        return TensorType(shape, self.of(tensor.dtype))

    def _entry(self, pattern: Pattern) -> TensorType | Operation:
        if isinstance(pattern, Apply):
            op, attrs = self._matching.operations[id(pattern)]
            return Operation(op, OPS[op].bind({name: self.of(x) for name, x in attrs.items()}))
        tensor = self._matching.tensors[id(pattern)]
        if isinstance(pattern, Variable):
            return self._type(tensor)
        value = Literal(self._type(tensor), self._array(tensor))
        return Operation("constant", Attrs({"value": value}))

    def arguments(self) -> list[Array]:
        """In the order of the instance's parameters."""
        matched = self._matching.rewrite.matched
        aliases = {each.name for each in matched if isinstance(each, Apply) and each.name}
        variables = {
            bound_name(each) or at: self._matching.tensors[id(each)]
            for at, each in enumerate(matched)
            if isinstance(each, Variable) and each.name not in aliases
        }
        return list(map(self._array, variables.values()))

    def _array(self, tensor: Tensor) -> Array:
        type = self._type(tensor)
        is_large = type.size > _MOST_ELEMENTS_ONE_BY_ONE
        indices = [(0,) * type.rank] if is_large else list(np.ndindex(type.shape))
        elements = [self._element(self.of(tensor.at(index)), type.dtype) for index in indices]
        with np.errstate(all="ignore"):
            flat = np.array(elements, type.dtype.numpy)
        return np.full(type.shape, flat[0]) if is_large else flat.reshape(type.shape)

    def _element(self, x: Term, dtype: DType) -> Any:
        match (x := bare(x)).op:
            case "read":
                known = self._reads.setdefault(x.args[1], {})
                default = (
                    next(iter(known.values())) if x.args[1] in self._solved else self._any(dtype)
                )
                return known.setdefault(x.args[2], default)
            case "cases":
                chosen = next((value for holds, value in x.args[1] if holds is True), x.args[2])
                return self._element(chosen, dtype)
            case "literal":
                return splat(value_of(x), TensorType((), dtype)).data.item()
            case "neutral":
                return identity_of(x.args[1], dtype).data.item()
            case "integer" if type(x.args[1]) is int:
                return x.args[1]
        raise NoModel

    def _any(self, dtype: DType) -> int:
        return self._rng.randrange(2 if dtype is DType.i1 else 9)
