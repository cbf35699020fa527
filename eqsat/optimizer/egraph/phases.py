"""The compiled rewrites, grouped into the scheduler's phases."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection
from enum import Enum

from eqsat.dsl.rewrite import Apply, Rewrite, Variable, operands_of
from eqsat.dsl.rule import Rule
from eqsat.optimizer.egraph.encoding import EGraph, words
from eqsat.optimizer.egraph.matcher import Matcher
from eqsat.optimizer.egraph.search import Pattern, Query, Search

_NARROWEST_KEY = 8


class Phase(Enum):
    """A step runs the first phase that has work. A rewrite's phase follows from its right side."""

    FOLD = "fold"  # a constant, from constants: first, lest fast math find another value for it
    COLLAPSE = "collapse"  # a variable, or any other constant
    ENRICH = "enrich"  # one op of matched e-classes, so no new e-class
    EXPLORE = "explore"  # anything larger; a step of this phase is a round

    @staticmethod
    def of(rewrite: Rewrite) -> Phase:
        if not any(isinstance(term, Apply) for term in rewrite.rhs):
            is_known = not any(isinstance(term, Variable) for term in rewrite.matched)
            return Phase.FOLD if is_known else Phase.COLLAPSE
        is_flat = all(isinstance(x, Variable) for term in rewrite.rhs for x in operands_of(term))
        return Phase.ENRICH if is_flat else Phase.EXPLORE


class PhaseRewrites:
    """The rewrites of one phase."""

    def __init__(self, egraph: EGraph) -> None:
        self.matchers: list[Matcher] = []
        self._egraph = egraph
        self._searches: dict[Query, Search] = {}
        self._needs: dict[int, str] = {}  # by width, the relation of the keys that await an answer
        self._join = egraph.ruleset()
        self._ask = egraph.ruleset()

    @property
    def searches(self) -> list[Search]:
        return [search for search in self._searches.values() if not search.is_given_up]

    def add(self, rule: Rule, rewrite: Rewrite) -> None:
        pattern = Pattern(self._egraph, rewrite, rule.supersedes)
        if (search := self._searches.get(pattern.query)) is None:
            search = self._searches[pattern.query] = Search(self._egraph, pattern, self._join)
            self._compile_ask(search, len(self._searches) - 1)
        self.matchers.append(Matcher(self._egraph, rule, rewrite, pattern, search))

    def _compile_ask(self, search: Search, number: int) -> None:
        """Compiles a search's `ask` rule.

        Each read of a relation has an overhead, so searches share a few and pad their keys to fit.
        """
        egraph, query = self._egraph, search.pattern.query
        width = max(_NARROWEST_KEY, 1 << len(query.key).bit_length())
        if width not in self._needs:
            self._needs[width] = egraph.fresh("need")
            need = egraph.relation(self._needs[width], [f"k{i}" for i in range(width)])
            egraph.rule([need], [f"(delete {need})"], self._join)
        padding = [0] * (width - 1 - len(query.key))
        need = f"({self._needs[width]} {number} {words(query.key, padding)})"
        egraph.rule(query.facts, [search.match, need], self._ask)

    def widths(self) -> dict[Search, int]:
        """For each search, about how many columns one of its matches may take in all tables."""
        widths = Counter[Search]()
        for matcher in self.matchers:
            widths[matcher.search] += 3 * len(matcher.rewrite.built) + len(matcher.rewrite.matched)
        return {search: widths[search] for search in self.searches}

    def keep_only(self, searches: Collection[Search]) -> None:
        """Gives up all other searches. egglog cannot drop a rule, so this makes a new ruleset."""
        if all(search in searches for search in self.searches):
            return
        self._ask = self._egraph.ruleset()
        for number, search in enumerate(self._searches.values()):
            search.is_given_up = search not in searches
            if not search.is_given_up:
                self._compile_ask(search, number)

    def ready(self) -> list[Matcher]:
        """Runs `ask` and `join`, and returns the matchers that have matches to fire."""
        engine, searches = self._egraph.engine, list(self._searches.values())
        engine.step(self._ask)
        for relation in self._needs.values():
            for number, *padded in sorted(engine.integer_rows(relation)):
                search = searches[number]
                search.add_key(tuple(padded[: len(search.pattern.query.key)]))
        for matcher in self.matchers:
            matcher.answer()
        engine.step(self._join)
        answered = [matcher for matcher in self.matchers if matcher.answers]
        sizes = engine.sizes() if answered else {}
        for matcher in answered:
            matcher.count_pending(sizes)
        return [matcher for matcher in answered if matcher.pending]
