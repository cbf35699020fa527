"""Applies one rewrite to its matches in an e-graph.

egglog finds the structure, and Python decides on guards, attributes and types, once for each
distinct key. So nothing is merged before its type has been checked and the scheduler has counted
it. For `transpose(transpose(x, p), q) => transpose(x, p[q])`, the key is the type of x, p and q;
its *answer* is the attributes and type of the new transpose; and each match with that key adds such
an e-node over its own x.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from eqsat.dsl.application import Facts
from eqsat.dsl.bindings import Operation
from eqsat.dsl.properties import Fact
from eqsat.dsl.rewrite import Apply, Rewrite, Term, Variable, operands_of
from eqsat.dsl.rule import Rule
from eqsat.ir.types import Ints
from eqsat.optimizer.answers import Answers
from eqsat.optimizer.egraph.analysis import Analysis
from eqsat.optimizer.egraph.encoding import OP_IDS, ENode
from eqsat.optimizer.egraph.query import Pattern
from eqsat.optimizer.egraph.search import Search

_MISSING = -1  # the e-class of a term that the e-graph lacks


class _Built(NamedTuple):
    op: int
    attrs: int
    type: int


class Supersession(NamedTuple):
    """`old` is to be hidden, unless it turns out to be `new` itself."""

    old: ENode
    new: ENode | None


class Matcher(ABC):
    def __init__(
        self, analysis: Analysis, rule: Rule, rewrite: Rewrite, pattern: Pattern, search: Search
    ) -> None:
        self.rule = rule
        self.rewrite = rewrite
        self.pattern = pattern
        self.search = search
        self.pending: set[tuple[Ints, Ints]] = set()  # the keys and e-classes of unfired matches
        self.applied = 0
        self._analysis, self._egraph = analysis, analysis.egraph
        self._applies: dict[Ints, bool] = {}

    def facts(self, key: Ints) -> Facts:
        """The arguments of the premises, with which a key ends."""
        ids = key[len(key) - len(self.rewrite.premises) :]
        return tuple([self._analysis.interned.values[each].arguments for each in ids])

    def take_matches(self, answers: Answers) -> None:
        """Keeps those of the search's latest matches to which the rule applies."""
        for key, matches in self.search.found.items():
            if key not in self._applies:
                self._applies[key] = self._decide(key, answers)
            if self._applies[key]:
                self.pending.update((key, eclasses) for eclasses in matches)

    def _canonical_matches(self) -> set[tuple[Ints, Ints]]:
        find = self._egraph.find
        return {(key, tuple(map(find, eclasses))) for key, eclasses in self.pending}

    @abstractmethod
    def _decide(self, key: Ints, answers: Answers) -> bool:
        """Whether the rule applies to the matches with this key."""

    @abstractmethod
    def growth(self) -> int:
        """Drops the matches that would change nothing, and bounds the e-nodes that the rest add.

        What is left depends on the e-graph's content alone, though egglog may report a match again.
        """

    @abstractmethod
    def fire(self) -> list[Supersession]:
        """Applies the pending matches. It takes a commit for the e-graph to show that."""


class FactMatcher(Matcher):
    @cached_property
    def conclusions(self) -> dict[Ints, Fact]:
        return {}

    def _decide(self, key: Ints, answers: Answers) -> bool:
        match, facts = self.search.keys[key], self.facts(key)
        if fact := answers.conclusion(self.rule, self.rewrite, match, facts):
            self.conclusions[key] = fact
        return fact is not None

    def growth(self) -> int:
        is_news, facts = self._analysis.is_news, self.conclusions
        self.pending = {m for m in self._canonical_matches() if is_news(m[1][0], facts[m[0]])}
        return 0

    def fire(self) -> list[Supersession]:
        for key, (root, *_) in self.pending:
            self._analysis.add(root, self.conclusions[key])
        return []


class RuleMatcher(Matcher):
    def __init__(
        self, analysis: Analysis, rule: Rule, rewrite: Rewrite, pattern: Pattern, search: Search
    ) -> None:
        super().__init__(analysis, rule, rewrite, pattern, search)
        self.answers: dict[Ints, list[_Built]] = {}  # one entry for each of `Rewrite.built`
        # A place counts the e-classes of a match, and then the nodes that are built.
        self._plan: list[tuple[Ints, int | None]] = []  # of each node: its operands, and its root
        places = dict(pattern.named)
        sides = zip(pattern.roots, rewrite.rhs, strict=True)
        self._unions = [(root, self._place(term, places, root)) for root, term in sides]

    def _place(self, term: Term, places: dict[str, int], root: int | None = None) -> int:
        """Plans to build `term`, and gives its place."""
        if isinstance(term, Variable):
            return places[term.name]
        self._plan.append((tuple([self._place(x, places) for x in operands_of(term)]), root))
        place = len(self.pattern.query.eclasses) + len(self._plan) - 1
        if isinstance(term, Apply) and term.name:
            places[term.name] = place
        return place

    def _decide(self, key: Ints, answers: Answers) -> bool:
        attrs, types = self._egraph.attrs, self._egraph.types
        answer = answers.get(self.rule, self.rewrite, self.search.keys[key], self.facts(key))
        if answer is not None:
            self.answers[key] = [
                _Built(OP_IDS[node.op], attrs.id(node.attrs), types.id(type))
                for node, type in answer
            ]
        return answer is not None

    def growth(self) -> int:
        matches, self.pending, total = self._canonical_matches(), set(), 0
        for key, eclasses in matches:
            values, nodes = self._instantiated(key, eclasses, adds=False)
            hides = self.rule.supersedes and any(
                old != new and old not in self._egraph.hidden
                for old, new in self._supersessions(key, values, nodes)
            )
            if hides or any(values[old] != values[new] for old, new in self._unions):
                self.pending.add((key, eclasses))
                total += values.count(_MISSING)
        return total

    def fire(self) -> list[Supersession]:
        superseded: list[Supersession] = []
        for key, eclasses in self.pending:
            values, nodes = self._instantiated(key, eclasses, adds=True)
            for old, new in self._unions:
                if values[old] != values[new]:
                    self._egraph.union(values[old], values[new])
            superseded += self._supersessions(key, values, nodes)
        return superseded

    def _instantiated(self, key: Ints, eclasses: Ints, adds: bool) -> tuple[list[int], list[ENode]]:
        """The e-class at each place, and the e-nodes of the right side."""
        egraph, values, nodes = self._egraph, list(eclasses), []
        for (places, root), built in zip(self._plan, self.answers[key], strict=True):
            nodes.append(node := (built.op, built.attrs, tuple([values[at] for at in places])))
            eclass = egraph.enodes.get(node, _MISSING)
            if eclass == _MISSING and adds:
                eclass = egraph.add(node, built.type, None if root is None else values[root])
            values.append(eclass)
        return values, nodes

    def _supersessions(
        self, key: Ints, values: list[int], nodes: list[ENode]
    ) -> Iterator[Supersession]:
        first_built = len(values) - len(nodes)
        for root, (_, new) in zip(self.pattern.root_nodes, self._unions, strict=False):
            matched = self.search.keys[key][root.term]
            assert isinstance(matched, Operation)
            operands = tuple(values[at] for at in root.operands)
            old = OP_IDS[matched.op], self._egraph.attrs.id(matched.attrs), operands
            yield Supersession(old, nodes[new - first_built] if new >= first_built else None)
