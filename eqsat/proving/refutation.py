"""Looks for a program on which the interpreter confirms that a rule is wrong.

The solver's own counterexample comes first. The checker's instances follow: they reach what is not
encoded and the ranks above a proof's, and they show that the rule's conditions can hold.
"""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from random import Random

import numpy as np

from eqsat.checking.arguments.trials import Trials
from eqsat.checking.comparison import Verdict
from eqsat.checking.counterexample import Counterexample, shrunk
from eqsat.checking.instances import Instance
from eqsat.checking.properties.membership import is_testable
from eqsat.checking.properties.premises import hold
from eqsat.checking.survey import Survey
from eqsat.dsl.direction import Direction
from eqsat.dsl.rule import Rule
from eqsat.dsl.syntax.tree import Form
from eqsat.errors import Error
from eqsat.ir.types import Array
from eqsat.proving.application.matching import Matching
from eqsat.proving.models import Model, NoModel
from eqsat.proving.symbolic.path import Doubt

_MODELS, _MOST_ATTEMPTS = 3, 600
_LARGEST_INTEGER_OF_FAST_MATH = 1 << 6  # which lets integers overflow


class Search:
    def __init__(self, rule: Rule, direction: Direction) -> None:
        self._rule, self._rng = rule, Random(rule.name)
        self._survey = Survey(rule, direction, self._rng, _MOST_ATTEMPTS)
        self._trials = Trials(self._survey.numbers, rule.requires_fast_math)
        facts = (expr.head for expr in direction.lhs.walk() if expr.form is Form.FACT)
        self._is_testable = all(map(is_testable, facts))
        self.has_witness = False  # an instance, with arguments that satisfy its premises

    def in_case(self, matching: Matching, doubt: Doubt) -> Counterexample | None:
        for _ in range(_MODELS * self._is_testable):
            with suppress(NoModel):
                model = Model(matching, doubt, self._rng)
                instance = model.instance(self._rule, self._survey.finder)
                if isinstance(instance.answer, Error):
                    return self._tried(instance)
                arguments = model.arguments()
                trials = [arguments] if self._is_promised(instance, arguments) else []
                if example := self._first_wrong(instance, trials) or self._tried(instance, 1):
                    return example
        return None

    def at_random(self, instances: int, until_witness: bool = False) -> Counterexample | None:
        for instance in islice(
            self._survey.instances(instances), 3 * instances * self._is_testable
        ):
            if example := self._tried(instance):
                return shrunk(example, self._survey.finder, lambda i: self._tried(i, rounds=1))
            if until_witness and self.has_witness:
                break
        return None

    def _is_promised(self, instance: Instance, arguments: list[Array]) -> bool:
        integers = (x for x in arguments if x.dtype.kind in "iu" and self._rule.requires_fast_math)
        are_small = all(
            (abs(x.astype(float)) <= _LARGEST_INTEGER_OF_FAST_MATH).all() for x in integers
        )
        with np.errstate(all="ignore"):
            return are_small and hold(instance.sides[0], instance.premises, arguments)

    def _tried(self, instance: Instance, rounds: int = 0) -> Counterexample | None:
        if isinstance(instance.answer, Error):
            return Counterexample(instance, None, self._rule.requires_fast_math)
        rng = np.random.default_rng(0 if rounds else self._rng.getrandbits(32))
        return self._first_wrong(instance, self._trials.of(instance, rng, rounds))

    def _first_wrong(
        self, instance: Instance, trials: Iterable[list[Array]]
    ) -> Counterexample | None:
        fast_math, lhs = self._rule.requires_fast_math, instance.sides[0]
        for arguments in trials:
            self.has_witness |= all(lhs.nodes[at].tensor.size for at, _ in instance.premises)
            if instance.verdict(arguments, fast_math) is Verdict.DIFFER:
                return Counterexample(instance, arguments, fast_math)
        return None
