"""Runs rules in steps whose outcome does not depend on the order of the rules.

Every rule of a step matches the same e-graph before any of them fires, and the budget is settled
on the counts of those matches, since nothing can stop egglog half way through a step.
"""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum

from eqsat.budget import Limits, StopReason
from eqsat.dsl.rule import Apply, Rewrite, Rule, Variable
from eqsat.egraph.encoding import EGraph
from eqsat.egraph.engine import Engine
from eqsat.egraph.matcher import Matcher
from eqsat.ir.graph import Region
from eqsat.ir.snapshot import Snapshot

_BASE_NODES = 50_000
_NODES_PER_OP = 50


class Phase(Enum):
    """A step runs the first phase that has work. A rewrite's phase follows from its right side."""

    COLLAPSE = "collapse"  # a variable or a constant
    ENRICH = "enrich"  # one op of matched e-classes, so no new e-class
    EXPLORE = "explore"  # anything larger; a step of this phase is a round

    @staticmethod
    def of(rewrite: Rewrite) -> Phase:
        if not isinstance(rewrite.rhs, Apply):
            return Phase.COLLAPSE
        return Phase.ENRICH if len(rewrite.built) == 1 else Phase.EXPLORE


@dataclass(frozen=True)
class Saturation:
    snapshot: Snapshot
    stop_reason: StopReason
    rounds: int
    applied: Counter[str]  # by rule
    skipped: Counter[str]


def saturate(
    region: Region, rules: Sequence[Rule], limits: Limits, deadline: float | None = None
) -> Saturation:
    """`deadline` is a reading of `time.monotonic`."""
    with Engine() as engine:
        run = _Run(engine, region, rules, limits)
        reason = run.until_stopped(deadline)
        if reason is not StopReason.CONFLICT:
            return run.outcome(reason)
    # Two forms that may differ in rounding folded to different constants. Taking those as equal
    # would spread to all their other uses, so go back to the step before.
    with Engine() as engine:
        again = _Run(engine, region, rules, limits)
        for _ in range(run.steps - 1):
            again.step()
        return again.outcome(reason)


class _Run:
    def __init__(
        self, engine: Engine, region: Region, rules: Sequence[Rule], limits: Limits
    ) -> None:
        self.engine = engine
        self.egraph = EGraph(engine, region)
        self.round_limit = limits.rounds
        default_nodes = _BASE_NODES + _NODES_PER_OP * len(region.nodes)
        self.node_limit = default_nodes if limits.nodes is None else limits.nodes
        self.rounds = self.steps = 0
        self.applied: Counter[str] = Counter()
        self.matchers: dict[Phase, list[Matcher]] = {phase: [] for phase in Phase}
        self.dormant = [(rule, rewrite) for rule in rules for rewrite in rule.rewrites]
        self.known_ops = 0
        for phase in Phase:
            self.engine.run(f"(ruleset ask_{phase.value}) (ruleset join_{phase.value})")

    def until_stopped(self, deadline: float | None) -> StopReason:
        while deadline is None or time.monotonic() < deadline:
            if reason := self.step():
                return reason
        return StopReason.TIME_LIMIT

    def outcome(self, reason: StopReason) -> Saturation:
        skipped: Counter[str] = Counter()
        for matcher in (matcher for phase in Phase for matcher in self.matchers[phase]):
            skipped[matcher.rule.name] += matcher.skipped
        return Saturation(self.egraph.snapshot(), reason, self.rounds, self.applied, +skipped)

    def step(self) -> StopReason | None:
        self._wake_rewrites()
        reason = StopReason.SATURATED
        for phase in Phase:
            pending, room = self._find_matches(phase)
            if not pending:
                continue
            if phase is Phase.EXPLORE and self.rounds >= self.round_limit:
                return StopReason.ROUND_LIMIT
            if admitted := _within_budget(pending, room):
                self._fire(admitted)
                self.rounds += phase is Phase.EXPLORE
                return StopReason.CONFLICT if self.engine.sizes()["conflict"] else None
            reason = StopReason.NODE_LIMIT
        return reason

    def _wake_rewrites(self) -> None:
        """A rewrite is compiled only once the e-graph has the ops of its pattern."""
        ops = self.egraph.ops
        if len(ops) == self.known_ops:
            return
        self.known_ops, dormant, self.dormant = len(ops), self.dormant, []
        for rule, rewrite in dormant:
            if all(isinstance(t, Variable) or rewrite.ops(t) & ops for t in rewrite.matched):
                phase, number = Phase.of(rewrite), sum(map(len, self.matchers.values()))
                self.matchers[phase].append(
                    Matcher(self.egraph, rule, rewrite, number, phase.value)
                )
            else:
                self.dormant.append((rule, rewrite))

    def _find_matches(self, phase: Phase) -> tuple[dict[Matcher, int], int]:
        """How many matches each rewrite has ready, and for how many e-nodes there is room."""
        self.engine.step(f"ask_{phase.value}")
        sizes = self.engine.sizes()
        for matcher in self.matchers[phase]:
            matcher.answer(sizes)
        self.engine.step(f"join_{phase.value}")
        sizes = self.engine.sizes()
        pending = {matcher: matcher.pending(sizes) for matcher in self.matchers[phase]}
        room = max(0, self.node_limit - self.egraph.node_count(sizes))
        return {matcher: number for matcher, number in pending.items() if number}, room

    def _fire(self, admitted: Mapping[Matcher, int]) -> None:
        for matcher, number in admitted.items():
            self.applied[matcher.rule.name] += number
        self.engine.step(*(matcher.fire_ruleset for matcher in admitted), "upkeep")
        self.steps += 1


def _within_budget(pending: Mapping[Matcher, int], room: int) -> dict[Matcher, int]:
    """Holds back the rewrites that could add the most, equals together, until the rest fit."""
    growth = {matcher: number * len(matcher.rewrite.built) for matcher, number in pending.items()}
    while sum(growth.values()) > room:
        most = max(growth.values())
        growth = {matcher: nodes for matcher, nodes in growth.items() if nodes < most}
    return {matcher: pending[matcher] for matcher in growth}
