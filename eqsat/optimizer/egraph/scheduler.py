"""The rule scheduler: saturation in steps whose outcome does not depend on rule order.

A step takes the first `Phase` with matches that it can fire. All its rewrites match the same
e-graph before any fires. egglog cannot be stopped within a step, so the node limit is enforced
beforehand: a rewrite demands the e-nodes that its matches would add, and the largest
demands are held back until the rest fit.

With room for 100 e-nodes and demands of 10, 60 and 60, only the first rewrite fires. Ties are held
back together, since choosing one would depend on rule order. Their matches stay pending.
"""

from __future__ import annotations

import math
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

from eqsat.dsl.properties import Fact
from eqsat.dsl.rule import Rule
from eqsat.ir.graph import Node, Region
from eqsat.ir.snapshot import Snapshot
from eqsat.optimizer.answers import Answers
from eqsat.optimizer.budget import Limits, StopReason
from eqsat.optimizer.egraph.analysis import Analysis
from eqsat.optimizer.egraph.encoding import EGraph
from eqsat.optimizer.egraph.engine import Engine
from eqsat.optimizer.egraph.match_counts import MatchCounts
from eqsat.optimizer.egraph.matcher import Matcher
from eqsat.optimizer.egraph.rewrite_set import RewriteSet
from eqsat.optimizer.egraph.search import Search, Searches
from eqsat.optimizer.egraph.waking import Sleepers
from eqsat.optimizer.phase import Phase
from eqsat.progress import report_progress

_BASE_NODES = 15_000
_NODES_PER_OP = 30
_MATCH_WORDS_PER_NODE = 300
_SEARCHES_PER_NODE = 3
_LEAST_PACE = 400
_BASE_ANALYSIS_STEPS = 200
_FIRST_COUNT, _COUNT_INTERVAL = 128, 1.5
# Work is counted in units of about a microsecond, from figures that no order of rules changes.
_WORK_PER_STEP = 1500
_WORK_PER_NODE_READ = 8
_WORK_PER_QUERY_FACT = 80
_WORK_PER_KEY_TERM = 12
_USUAL_RANK = 4  # each further axis of a dot costs as much again, in functions on lists of axes
_WORK_PER_NEW_NODE = 100  # which extraction must price and search too
_WORK_PER_MATCH_WORD = 2

T = TypeVar("T")


Assumptions = tuple[tuple[int, Fact], ...]  # each with the position of its value


class Recipe(NamedTuple):
    """All that the e-graph after some number of steps depends on."""

    region: Region
    rules: Sequence[Rule]
    limits: Limits
    most_work: float = math.inf
    given: Assumptions = ()
    offered: tuple[Node, ...] = ()  # by builtins; they continue the region
    equalities: tuple[tuple[str, int, int], ...] = ()  # of values, each with its builtin


Observer = Callable[[EGraph, Sequence[Matcher]], None]  # sees the rewrites that are about to fire
# Given the work so far and a way to get the e-graph, it says whether another round is worth it.
Reviewer = Callable[[float, Callable[[], Snapshot]], bool]


@dataclass(frozen=True)
class Saturation:
    snapshot: Snapshot
    stop_reason: StopReason
    rounds: int
    applied: Counter[str]  # by rule, the matches that fired
    held_back: Counter[str]  # and those that were still waiting
    given_up: frozenset[str]  # rules with too many matches to look for
    recipe: Recipe
    steps: int


def saturate(
    recipe: Recipe, answers: Answers, deadline: float = math.inf, reviewer: Reviewer | None = None
) -> Saturation:
    """`deadline` is a reading of `time.monotonic`."""
    with Engine() as engine:
        run = _Run(engine, recipe, answers)
        reason = run.until_stopped(deadline, reviewer)
        if reason is not StopReason.CONFLICT:
            return run.outcome(reason)
    # Two forms that may differ in rounding folded to different constants. Taking those as equal
    # would spread to all their other uses, so go back to the step before.
    return replace(replay(recipe, run.steps - 1, answers=answers), stop_reason=reason)


def replay(
    recipe: Recipe, steps: int, observer: Observer | None = None, answers: Answers | None = None
) -> Saturation:
    with Engine() as engine:
        run = _Run(engine, recipe, answers or Answers(), observer)
        for _ in range(steps):
            run.step()
        return run.outcome(StopReason.ROUND_LIMIT)


class _Run:
    def __init__(
        self, engine: Engine, recipe: Recipe, answers: Answers, observer: Observer | None = None
    ) -> None:
        region, rules, limits, self.most_work, given, offered, equalities = self.recipe = recipe
        self.answers = answers
        self.observer = observer
        self.egraph = EGraph(engine, region, offered)
        for _, value, form in equalities:
            self.egraph.union(value, form)
        self.egraph.commit()
        self.analysis = Analysis(self.egraph)
        for parameter, fact in given:
            self.analysis.add(parameter, fact)
        self.analysis.commit()
        self.round_limit = limits.rounds
        default_nodes = _BASE_NODES + _NODES_PER_OP * len(region.nodes)
        self.node_limit = default_nodes if limits.nodes is None else limits.nodes
        self.match_limit = min(
            _MATCH_WORDS_PER_NODE * max(self.node_limit, default_nodes),
            self.most_work / _WORK_PER_MATCH_WORD,
        )
        self.nodes_to_search = _SEARCHES_PER_NODE * max(self.node_limit, default_nodes)
        self.rounds = self.steps = self.analysis_steps = self.work_of_steps = 0
        rank = max([_USUAL_RANK, *(node.tensor.rank for node in region.nodes if node.op == "dot")])
        self.work_per_key_term = _WORK_PER_KEY_TERM * (1 + rank - _USUAL_RANK)
        searches = Searches(self.egraph)
        self.phases = {phase: RewriteSet(self.analysis, searches) for phase in Phase}
        self.sleepers = Sleepers(rules, self.analysis)
        self.next_count: float = _FIRST_COUNT

    def until_stopped(self, deadline: float, reviewer: Reviewer | None) -> StopReason:
        while time.monotonic() < deadline:
            report_progress("saturating", 0.0)  # no one knows how many steps it will take
            if reason := self.step(reviewer):
                return reason
        return StopReason.TIME_LIMIT

    def matchers(self) -> Iterator[Matcher]:
        return (matcher for rewrites in self.phases.values() for matcher in rewrites.matchers)

    @property
    def work(self) -> int:
        searching = sum(
            _WORK_PER_QUERY_FACT * len(query.facts)
            + self.work_per_key_term * len(query.terms) * len(search.keys) * len(matchers)
            for rewrites in self.phases.values()
            for search, matchers in rewrites.by_search.items()
            for query in [search.pattern.query]
        )
        return searching + self.work_of_steps + _WORK_PER_NEW_NODE * len(self.egraph.enodes)

    def outcome(self, reason: StopReason) -> Saturation:
        applied = Counter(builtin for builtin, *_ in self.recipe.equalities)
        held_back = Counter[str]()
        for matcher in self.matchers():
            applied[matcher.rule.name] += matcher.applied
            held_back[matcher.rule.name] += len(matcher.pending)
        given_up = frozenset(m.rule.name for m in self.matchers() if m.search.is_given_up)
        if given_up and reason is StopReason.SATURATED:
            reason = StopReason.NODE_LIMIT
        counts = self.rounds, +applied, +held_back
        return Saturation(
            self.egraph.snapshot(), reason, *counts, given_up, self.recipe, self.steps
        )

    def step(self, reviewer: Reviewer | None = None) -> StopReason | None:
        if (work := self.work) > self.most_work:
            return StopReason.NODE_LIMIT
        for sleeper in self.sleepers.woken():
            self.phases[Phase.of(sleeper.rewrite)].add(*sleeper)
        nodes, eclasses = len(self.egraph.enodes), len(self.egraph.handles)
        self._give_up_searches(crowding=(nodes - eclasses) * nodes / max(1, eclasses))
        room = max(0, min(self.node_limit - nodes, (self.most_work - work) / _WORK_PER_NEW_NODE))
        reason = StopReason.SATURATED
        for phase, rewrites in self.phases.items():
            if phase is Phase.EXPLORE:
                # A round searches the whole e-graph, however little the one before has added.
                if self.nodes_to_search < 0:
                    return StopReason.NODE_LIMIT
                self.nodes_to_search -= nodes
                if reviewer and not reviewer(work, self.egraph.snapshot):
                    return StopReason.NO_GAIN
            if phase is Phase.ANALYZE and self.analysis_steps > _BASE_ANALYSIS_STEPS + 2 * nodes:
                reason = StopReason.NODE_LIMIT  # only a wrong fact tightens a bound for ever
                continue
            if not (demands := rewrites.demands(self.answers)):
                continue
            if phase is Phase.EXPLORE and self.rounds >= self.round_limit:
                return StopReason.ROUND_LIMIT
            # Doubling at most, unless nothing fits, lets a reviewer stop an explosion early.
            paced = min(room, max(nodes, _LEAST_PACE)) if self.most_work < math.inf else room
            if admitted := _within_budget(demands, paced) or _within_budget(demands, room):
                self._fire(admitted)
                self.rounds += phase is Phase.EXPLORE
                self.analysis_steps += phase is Phase.ANALYZE
                return StopReason.CONFLICT if self.egraph.has_conflict else None
            reason = StopReason.NODE_LIMIT
        return reason

    def _give_up_searches(self, crowding: float) -> None:
        """Matches multiply only as e-classes gain e-nodes, so they are counted as that goes on."""
        if crowding < self.next_count:
            return
        self.next_count = crowding * _COUNT_INTERVAL
        counts = MatchCounts(self.egraph)

        def matches(search: Search) -> float:
            # Several patterns are counted apart, so for them the keys so far may say more.
            return max(len(search.keys), sum(map(counts.matches, search.pattern.outlines)))

        demands = {
            search: width * matches(search)
            for rewrites in self.phases.values()
            for search, width in rewrites.widths().items()
        }
        kept = set(_within_budget(demands, self.match_limit))
        for rewrites in self.phases.values():
            rewrites.keep_only(kept)

    def _fire(self, admitted: Sequence[Matcher]) -> None:
        egraph = self.egraph
        if self.observer:
            self.observer(egraph, admitted)
        superseded = [each for matcher in admitted for each in matcher.fire()]
        for matcher in admitted:
            matcher.applied, matcher.pending = matcher.applied + len(matcher.pending), set()
        egraph.commit()
        for old, new in superseded:
            if new is None or egraph.canonical(old) != egraph.canonical(new):
                egraph.hide(old)
        egraph.commit()
        self.analysis.commit()
        self.steps += 1
        work = _WORK_PER_STEP + _WORK_PER_NODE_READ * len(egraph.enodes)
        self.work_of_steps += work // 3 if admitted[0].rewrite.conclusion else work


def _within_budget(demands: Mapping[T, float], room: float) -> list[T]:
    """Leaves out those that demand the most, equals together, until the rest fit."""
    while sum(demands.values()) > room:
        most = max(demands.values())
        demands = {each: demand for each, demand in demands.items() if demand < most}
    return list(demands)
