"""Decides when a rewrite is compiled, so that one that cannot match costs next to nothing."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from eqsat.dsl.rewrite import Rewrite
from eqsat.dsl.rule import Rule
from eqsat.optimizer.egraph.adjacency import Adjacency
from eqsat.optimizer.egraph.analysis import Analysis
from eqsat.optimizer.egraph.query import Pattern, pattern_of


class Sleeper(NamedTuple):
    rule: Rule
    rewrite: Rewrite
    pattern: Pattern


class Sleepers:
    """A rewrite wakes once the e-graph has its ops, each reading the next, and its premises.

    Facts are derived on demand: one wakes only if a rewrite whose ops are in place asks for its
    property. So without a solve, nothing looks for positive definite matrices.
    """

    def __init__(self, rules: Sequence[Rule], analysis: Analysis) -> None:
        self._analysis = analysis
        self._wanted: set[str] = set()  # the names of properties
        self._rules = rules
        self._expanded: set[Rewrite] = set()
        self._asleep: list[Sleeper] = []
        self._arities: Mapping[str, set[int]] = {}
        self._seen: object = None
        self._enodes, self._adjacency = analysis.egraph.enodes, Adjacency(analysis.egraph)

    def woken(self) -> Iterator[Sleeper]:
        egraph, present = self._analysis.egraph, self._analysis.properties
        if egraph.enodes is not self._enodes:  # a step that only derives facts leaves them
            self._enodes, self._adjacency = egraph.enodes, Adjacency(egraph)
        adjacency = self._adjacency
        if (adjacency.edges, present) == self._seen:
            return
        self._seen = adjacency.edges, set(present)
        if (arities := adjacency.arities) != self._arities:
            self._arities = arities
            self._expand(lambda concluded: concluded is None or concluded in self._wanted)
        while True:
            sleepers, self._asleep, asked = self._asleep, [], set[str]()
            for sleeper in sleepers:
                premises = {claim.property for _, claim in sleeper.rewrite.premises}
                is_in_place = all(map(adjacency.roots, sleeper.pattern.outlines))
                asked.update(each.name for each in premises if is_in_place)
                if is_in_place and premises <= present:
                    yield sleeper
                else:
                    self._asleep.append(sleeper)
            if not (new := asked - self._wanted):
                return
            self._wanted |= new
            self._expand(new.__contains__)

    def _expand(self, is_due: Callable[[str | None], bool]) -> None:
        ops = set(self._arities)
        for rule in (r for r in self._rules if is_due(r._concluded) and r._needed_ops <= ops):
            for rewrite in (r for each in rule.directions for r in each.rewrites(self._arities)):
                if rewrite not in self._expanded and rewrite.may_match(self._arities):
                    self._expanded.add(rewrite)
                    self._asleep.append(
                        Sleeper(rule, rewrite, pattern_of(rewrite, rule.supersedes))
                    )
