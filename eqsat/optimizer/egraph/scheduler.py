"""The rule scheduler: saturation in steps whose outcome does not depend on rule order.

A step takes the first `Phase` with matches that it can fire. All its rewrites match the same
e-graph before any fires. egglog cannot be stopped within a step, so the node limit is enforced
beforehand: a rewrite may add its matches times the e-nodes of its right side, and the largest
demands are held back until the rest fit.

With room for 100 e-nodes and demands of 10, 60 and 60, only the first rewrite fires. Ties are held
back together, since choosing one would depend on rule order. Their matches stay pending.
"""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

from eqsat.dsl.rewrite import Rewrite
from eqsat.dsl.rule import Rule
from eqsat.ir.graph import Region
from eqsat.ir.snapshot import Snapshot
from eqsat.optimizer.budget import Limits, StopReason
from eqsat.optimizer.egraph.encoding import EGraph
from eqsat.optimizer.egraph.engine import Engine
from eqsat.optimizer.egraph.match_counts import MatchCounts
from eqsat.optimizer.egraph.matcher import Matcher
from eqsat.optimizer.egraph.phases import Phase, PhaseRewrites
from eqsat.optimizer.egraph.search import Search
from eqsat.optimizer.report import RuleUse, totals
from eqsat.progress import report_progress

_BASE_NODES = 15_000
_NODES_PER_OP = 30
_MATCH_COLUMNS_PER_NODE = 300
_SEARCHES_PER_NODE = 3
_FIRST_COUNT, _COUNT_INTERVAL = 128, 1.5

T = TypeVar("T")


class Recipe(NamedTuple):
    """The inputs of saturation. With a number of steps, they determine the e-graph."""

    region: Region
    rules: Sequence[Rule]
    limits: Limits


Observer = Callable[[EGraph, Sequence[Matcher]], None]  # sees the rewrites that are about to fire


@dataclass(frozen=True)
class Saturation:
    snapshot: Snapshot
    stop_reason: StopReason
    rounds: int
    rules: Mapping[str, RuleUse]
    given_up: frozenset[str]  # rules with too many matches to look for
    recipe: Recipe
    steps: int


def saturate(
    region: Region, rules: Sequence[Rule], limits: Limits, deadline: float = math.inf
) -> Saturation:
    """Runs equality saturation on `region`. `deadline` is a reading of `time.monotonic`."""
    with Engine() as engine:
        run = _Run(engine, Recipe(region, rules, limits))
        reason = run.until_stopped(deadline)
        if reason is not StopReason.CONFLICT:
            return run.outcome(reason)
    # Two forms that may differ in rounding folded to different constants. Taking those as equal
    # would spread to all their other uses, so go back to the step before.
    return replace(replay(run.recipe, run.steps - 1), stop_reason=reason)


def replay(recipe: Recipe, steps: int, observer: Observer | None = None) -> Saturation:
    with Engine() as engine:
        run = _Run(engine, recipe, observer)
        for _ in range(steps):
            run.step()
        return run.outcome(StopReason.ROUND_LIMIT)


class _Run:
    def __init__(self, engine: Engine, recipe: Recipe, observer: Observer | None = None) -> None:
        region, self.rules, limits = self.recipe = recipe
        self.engine = engine
        self.observer = observer
        self.egraph = EGraph(engine, region)
        self.round_limit = limits.rounds
        default_nodes = _BASE_NODES + _NODES_PER_OP * len(region.nodes)
        self.node_limit = default_nodes if limits.nodes is None else limits.nodes
        self.match_limit = _MATCH_COLUMNS_PER_NODE * max(self.node_limit, default_nodes)
        self.nodes_to_search = _SEARCHES_PER_NODE * max(self.node_limit, default_nodes)
        self.rounds = self.steps = 0
        self.phases = {phase: PhaseRewrites(self.egraph) for phase in Phase}
        self.compiled: set[Rewrite] = set()
        self.known_forms = 0
        self.next_count: float = _FIRST_COUNT

    def until_stopped(self, deadline: float) -> StopReason:
        while time.monotonic() < deadline:
            report_progress("saturating", 0.0)  # no one knows how many steps it will take
            if reason := self.step():
                return reason
        return StopReason.TIME_LIMIT

    def matchers(self) -> Iterator[Matcher]:
        return (matcher for group in self.phases.values() for matcher in group.matchers)

    def outcome(self, reason: StopReason) -> Saturation:
        uses = totals(
            (m.rule.name, RuleUse(m.applied, m.pending, m.skipped, m.seconds))
            for m in self.matchers()
            if m.applied or m.pending or m.skipped
        )
        given_up = frozenset(m.rule.name for m in self.matchers() if m.search.is_given_up)
        if given_up and reason is StopReason.SATURATED:
            reason = StopReason.NODE_LIMIT
        snapshot = self.egraph.snapshot()
        return Saturation(snapshot, reason, self.rounds, uses, given_up, self.recipe, self.steps)

    def step(self) -> StopReason | None:
        self._compile_rewrites()
        nodes, eclasses = self.egraph.size()
        self._give_up_searches(crowding=(nodes - eclasses) * nodes / max(1, eclasses))
        reason = StopReason.SATURATED
        for phase, group in self.phases.items():
            if phase is Phase.EXPLORE:
                # A round searches the whole e-graph, however little the one before has added.
                if self.nodes_to_search < 0:
                    return StopReason.NODE_LIMIT
                self.nodes_to_search -= nodes
            if not (ready := group.ready()):
                continue
            if phase is Phase.EXPLORE and self.rounds >= self.round_limit:
                return StopReason.ROUND_LIMIT
            growth = {matcher: matcher.pending * len(matcher.rewrite.built) for matcher in ready}
            if admitted := _within_budget(growth, max(0, self.node_limit - nodes)):
                self._fire(admitted)
                self.rounds += phase is Phase.EXPLORE
                return StopReason.CONFLICT if self.engine.size("conflict") else None
            reason = StopReason.NODE_LIMIT
        return reason

    def _compile_rewrites(self) -> None:
        """Compiles each rewrite lazily, once the e-graph has the ops of its pattern."""
        arities = self.egraph.arities
        if (forms := sum(map(len, arities.values()))) == self.known_forms:
            return
        self.known_forms = forms
        for rule in self.rules:
            for direction in rule.directions:
                for rewrite in direction.rewrites(arities):
                    if rewrite not in self.compiled and rewrite.may_match(arities):
                        self.compiled.add(rewrite)
                        self.phases[Phase.of(rewrite)].add(rule, rewrite)

    def _give_up_searches(self, crowding: float) -> None:
        """Bans the searches with the most matches, until the rest fit `match_limit`.

        Matches multiply only as e-classes gain e-nodes. `crowding` measures that, and the counts
        are taken again each time it has grown by a factor.
        """
        if crowding < self.next_count:
            return
        self.next_count = crowding * _COUNT_INTERVAL
        counts, sizes = MatchCounts(self.egraph.read([])[0]), self.engine.sizes()

        def matches(search: Search) -> float:
            # A multi-pattern's terms are counted apart, so its matches so far may exceed that.
            return max(sizes[search.table], sum(map(counts.matches, search.pattern.outlines)))

        demands = {
            search: width * matches(search)
            for group in self.phases.values()
            for search, width in group.widths().items()
        }
        kept = set(_within_budget(demands, self.match_limit))
        for group in self.phases.values():
            group.keep_only(kept)

    def _fire(self, admitted: Sequence[Matcher]) -> None:
        if self.observer:
            self.observer(self.egraph, admitted)
        for matcher in admitted:
            matcher.applied, matcher.pending = matcher.applied + matcher.pending, 0
        self.engine.step_together([matcher.fire_ruleset for matcher in admitted])
        self.engine.step("upkeep")
        self.steps += 1


def _within_budget(demands: Mapping[T, float], room: int) -> list[T]:
    """The keys that fit in `room`, after dropping the largest demands, ties together."""
    while sum(demands.values()) > room:
        most = max(demands.values())
        demands = {each: demand for each, demand in demands.items() if demand < most}
    return list(demands)
