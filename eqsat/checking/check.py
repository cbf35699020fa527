"""Property-based testing of a rule: draw instances, compare both sides, shrink any failure.

Take the wrong rule `x + 0.0 => x`:

1. `drafting.py` draws a result type, say f32[2, 3], and works down the pattern. The sampler for
   `add` gives both operands that type, so `x` is a parameter and `0.0` a splat.
2. `instances.py` evaluates the guards, and mutates the random choices until all hold.
3. `comparison.py` interprets both sides on arguments from `values.py`. They differ at x = -0.0.
4. `counterexample.py` shrinks the choices and the arguments, and prints the program.

If no instance fails, `firing.py` confirms that the rule also fires in egglog.
"""

from __future__ import annotations

import itertools
import multiprocessing
import signal
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from random import Random

import numpy as np

from eqsat.checking.comparison import Verdict
from eqsat.checking.counterexample import Counterexample, shrunk, title
from eqsat.checking.firing import not_firing
from eqsat.checking.instances import Finder, Instance, without_advice
from eqsat.checking.properties.membership import is_testable
from eqsat.checking.properties.premises import satisfying
from eqsat.checking.values import array, styles, well_conditioned
from eqsat.dsl.direction import Direction, arities_up_to
from eqsat.dsl.rewrite import Rewrite
from eqsat.dsl.rule import Rule
from eqsat.dsl.syntax.tree import Form
from eqsat.errors import Error
from eqsat.ir.ops import LINEAR_ALGEBRA

_INSTANCES_FOR_EACH_OP = 1 / 25  # as a share of the number that is asked for
_ATTEMPTS_FOR_EACH_INSTANCE = 8
_FEWEST_INSTANCES, _MOST_OVERTIME = 20, 40_000  # for a rule that is hard to match
_RULES_FOR_EACH_JOB = 10  # fewer are not worth a process
_NO_INTERRUPT = signal.SIGINT, signal.SIG_IGN  # Ctrl-C is for the parent, which ends the rest

Target = tuple[Sequence[Rewrite], Mapping[str, str]]


@dataclass(frozen=True)
class Outcome:
    instances: int
    error: Error | None = None
    program: str | None = None  # a counterexample, as text


class _Failure(Exception):
    def __init__(self, message: str, example: Counterexample | None = None) -> None:
        self.message, self.example = message, example


def check_rules(rules: Sequence[Rule], instances: int, seed: int, jobs: int) -> Iterator[Outcome]:
    check = partial(check_rule, instances=instances, seed=seed)
    if (jobs := min(jobs, len(rules) // _RULES_FOR_EACH_JOB)) < 2:
        yield from map(check, rules)
        return
    with multiprocessing.get_context("spawn").Pool(jobs, signal.signal, _NO_INTERRUPT) as pool:
        yield from pool.imap(check, rules)


def check_rule(rule: Rule, instances: int, seed: int) -> Outcome:
    """Checks one rule. The outcome depends only on the rule's text and these arguments."""
    checked = 0
    for number, direction in enumerate(rule.directions):
        check = _Check(rule, direction, Random(f"{seed} {rule.name} {number}"))
        try:
            check.run(instances)
        except _Failure as failure:
            message = failure.message + " (read from right to left)" * number
            program = failure.example.program(rule) if failure.example else None
            return Outcome(checked + len(check.found), Error(message, rule.location), program)
        checked += len(check.found)
    return Outcome(checked)


class _Check:
    def __init__(self, rule: Rule, direction: Direction, rng: Random) -> None:
        self.rule, self.direction, self.rng = rule, direction, rng
        self.finder = Finder(rule, direction.numbers, rng)
        self.found: list[Instance] = []
        self.decided = self.met_premises = False

    def run(self, wanted: int) -> None:
        name = title(self.rule)
        self._require_meanings()
        for instance in self._instances(wanted):
            self.found.append(instance)
            if example := self._refute(instance, self.rng.getrandbits(32), rounds=1):
                example = shrunk(example, self.finder, lambda i: self._refute(i, 0, rounds=6))
                raise _Failure(example.complaint(self.rule), example)
        if not self.found:
            why = self.finder.undefined
            hint = f"; an expression had no value at {why}" if why else ""
            raise _Failure(f"{name} matched none of {self.finder.attempts:,} programs{hint}")
        if not self.met_premises:
            raise _Failure(f"{name} matched, but no arguments were found that satisfy its premises")
        if not self.decided and any(t.size for i in self.found for t in i.sides[0].result_types):
            raise _Failure(f"{name} matched only programs without a definite value")
        if silent := not_firing(self.rule, self.direction, self.found):
            example = Counterexample(silent, None, self.rule.requires_fast_math)
            raise _Failure(f"{name} did not fire in the e-graph", example)

    def _require_meanings(self) -> None:
        for expr in self.direction.lhs.walk():
            if expr.form is Form.FACT and not is_testable(expr.head):
                message = f"property '{expr.head.name}' needs a 'means' that says where it holds"
                raise _Failure(f"{title(self.rule)} cannot be tested: {message}")

    def _targets(self) -> list[Target]:
        """The cases to cover: each op of each family or, without families, each rewrite."""
        arities = arities_up_to(self.direction.widest + 2)
        rewrites = list(map(without_advice, self.direction.rewrites(arities)))
        with_op: dict[tuple[str, str], list[Rewrite]] = {}
        for rewrite in rewrites:
            for name, ops in rewrite.families.items():
                for op in sorted(ops):
                    with_op.setdefault((name, op), []).append(rewrite)
        targets: list[Target] = [(each, {name: op}) for (name, op), each in with_op.items()]
        return targets or [([rewrite], {}) for rewrite in rewrites]

    def _instances(self, wanted: int) -> Iterator[Instance]:
        targets = self._targets()
        self.rng.shuffle(targets)
        rounds = max(1, round(wanted * _INSTANCES_FOR_EACH_OP))
        wanted = max(wanted, rounds * len(targets))
        for turn, (rewrites, ops) in enumerate(itertools.cycle(targets)):
            overtime = self.finder.attempts - wanted * _ATTEMPTS_FOR_EACH_INSTANCE
            enough = min(wanted, _FEWEST_INSTANCES) if overtime > 0 else wanted
            if turn >= len(targets) and (len(self.found) >= enough or overtime > _MOST_OVERTIME):
                return
            # Where instances are rare, most searches start by mutating a known one.
            is_rare = self.finder.attempts > _ATTEMPTS_FOR_EACH_INSTANCE / 2 * len(self.found)
            rewrite, start = self.rng.choice(rewrites), {}
            if self.found and is_rare and self.rng.random() < 0.8:
                known = self.rng.choice(self.found)
                start = known.record
                rewrite = known.rewrite if known.rewrite in rewrites or not ops else rewrite
            if (instance := self.finder.find(rewrite, ops, start)) and instance.record != start:
                yield instance

    def _refute(self, instance: Instance, seed: int, rounds: int) -> Counterexample | None:
        fast_math = self.rule.requires_fast_math
        if isinstance(instance.answer, Error):
            return Counterexample(instance, None, fast_math)
        (lhs, rhs), rng = instance.sides, np.random.default_rng(seed)
        draws = [partial(array, style=style) for style in styles(fast_math)]
        if any(node.op in LINEAR_ALGEBRA for node in rhs.nodes):
            draws += (partial(well_conditioned, is_definite=flag) for flag in (False, True))
        for draw in draws * rounds:
            each = lambda draw=draw: [draw(type, rng=rng) for type in lhs.parameters]  # noqa: E731
            if (arguments := satisfying(lhs, instance.premises, each, rng)) is None:
                continue
            self.met_premises |= all(lhs.nodes[at].tensor.size for at, _ in instance.premises)
            verdict = instance.verdict(arguments, fast_math)
            if verdict is Verdict.DIFFER:
                return Counterexample(instance, arguments, fast_math)
            self.decided |= verdict is Verdict.AGREE
        return None
