"""Property-based testing of a rule: draw instances, compare both sides, shrink any failure.

Take the wrong rule `x + 0.0 => x`:

1. `drafting.py` draws a result type, say f32[2, 3], and works down the pattern. The sampler for
   `add` gives both operands that type, so `x` is a parameter and `0.0` a splat.
2. `instances.py` evaluates the guards, and mutates the random choices until all hold.
   `survey.py` says what to look for: which ranks, extents, types and parts of guards.
3. `comparison.py` interprets both sides on arguments from `arguments/`. They differ at x = -0.0.
4. `counterexample.py` shrinks the choices and the arguments, and prints the program.

If no instance fails, `firing.py` confirms that the rule also fires in egglog.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from random import Random

import numpy as np

from eqsat.checking.arguments.trials import Trials
from eqsat.checking.comparison import Verdict
from eqsat.checking.counterexample import Counterexample, shrunk, title
from eqsat.checking.firing import not_firing
from eqsat.checking.instances import Instance
from eqsat.checking.processes import mapped_over_rules
from eqsat.checking.properties.membership import is_testable
from eqsat.checking.survey import Survey
from eqsat.dsl.direction import Direction
from eqsat.dsl.rule import Rule
from eqsat.dsl.syntax.tree import Form
from eqsat.errors import Error
from eqsat.garbage import rare_collections


@dataclass(frozen=True)
class Outcome:
    instances: int
    error: Error | None = None
    program: str | None = None  # a counterexample, as text
    notes: tuple[str, ...] = ()  # on what a rule that passed was not tested on


class _Failure(Exception):
    def __init__(self, message: str, example: Counterexample | None = None) -> None:
        self.message, self.example = message, example


def check_rules(rules: Sequence[Rule], instances: int, seed: int, jobs: int) -> Iterator[Outcome]:
    return mapped_over_rules(partial(check_rule, instances=instances, seed=seed), rules, jobs)


@rare_collections()
def check_rule(rule: Rule, instances: int, seed: int) -> Outcome:
    """Checks one rule. The outcome depends only on the rule's text and these arguments."""
    checked, notes = 0, list[str]()
    for number, direction in enumerate(rule.directions):
        check = _Check(rule, direction, Random(f"{seed} {rule.name} {number}"))
        try:
            check.run(instances)
        except _Failure as failure:
            message = failure.message + " (read from right to left)" * number
            program = failure.example.program(rule) if failure.example else None
            return Outcome(checked + len(check.found), Error(message, rule.location), program)
        checked += len(check.found)
        notes += check.notes()
    return Outcome(checked, notes=tuple(dict.fromkeys(notes)))


class _Check:
    def __init__(self, rule: Rule, direction: Direction, rng: Random) -> None:
        self.rule, self.direction, self.rng = rule, direction, rng
        self.survey = Survey(rule, direction, rng)
        self.trials = Trials(self.survey.numbers, rule.requires_fast_math)
        self.found = self.survey.found
        self.decided = self.met_premises = False

    def run(self, wanted: int) -> None:
        name, finder = title(self.rule), self.survey.finder
        self._require_meanings()
        for instance in self.survey.instances(wanted):
            if example := self._refute(instance, self.rng.getrandbits(32)):
                example = shrunk(example, finder, lambda i: self._refute(i, 0, rounds=3))
                raise _Failure(example.complaint(self.rule), example)
        if not self.found:
            hint = f"; an expression had no value at {finder.undefined}" * bool(finder.undefined)
            raise _Failure(f"{name} matched none of {finder.attempts:,} programs{hint}")
        if not self.met_premises:
            raise _Failure(f"{name} matched, but no arguments were found that satisfy its premises")
        if not self.decided and any(t.size for i in self.found for t in i.sides[0].result_types):
            raise _Failure(f"{name} matched only programs without a definite value")
        if silent := not_firing(self.rule, self.direction, self.found):
            example = Counterexample(silent, None, self.rule.requires_fast_math)
            raise _Failure(f"{name} did not fire in the e-graph", example)

    def notes(self) -> Iterator[str]:
        """What no instance has tested."""
        name = title(self.rule)
        for each in self.survey.unmet_alternatives():
            truth = "true" if each.condition.wanted else "false"
            yield f"{each.location()}: note: this part of a guard of {name} was never {truth}"
        if dtypes := ", ".join(dtype.name for dtype in self.survey.unmet_types()):
            yield f"{self.rule.location}: note: {name} never met {dtypes}, which its pattern admits"

    def _require_meanings(self) -> None:
        for expr in self.direction.lhs.walk():
            if expr.form is Form.FACT and not is_testable(expr.head):
                message = f"property '{expr.head.name}' needs a 'means' that says where it holds"
                raise _Failure(f"{title(self.rule)} cannot be tested: {message}")

    def _refute(self, instance: Instance, seed: int, rounds: int = 0) -> Counterexample | None:
        fast_math, lhs = self.rule.requires_fast_math, instance.sides[0]
        if isinstance(instance.answer, Error):
            return Counterexample(instance, None, fast_math)
        for arguments in self.trials.of(instance, np.random.default_rng(seed), rounds):
            self.met_premises |= all(lhs.nodes[at].tensor.size for at, _ in instance.premises)
            verdict = instance.verdict(arguments, fast_math)
            if verdict is Verdict.DIFFER:
                return Counterexample(instance, arguments, fast_math)
            self.decided |= verdict is Verdict.AGREE
        return None
