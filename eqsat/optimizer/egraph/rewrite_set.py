"""The rewrites of one phase that are compiled for an e-graph."""

from __future__ import annotations

from collections.abc import Collection

from eqsat.dsl.rewrite import Rewrite
from eqsat.dsl.rule import Rule
from eqsat.optimizer.answers import Answers
from eqsat.optimizer.egraph.analysis import Analysis
from eqsat.optimizer.egraph.matcher import FactMatcher, Matcher, RuleMatcher
from eqsat.optimizer.egraph.query import Pattern, Query
from eqsat.optimizer.egraph.search import Search, Searches


class RewriteSet:
    def __init__(self, analysis: Analysis, searches: Searches) -> None:
        self.matchers: list[Matcher] = []
        self.by_search: dict[Search, list[Matcher]] = {}
        self._analysis = analysis
        self._searches = searches
        self._by_query: dict[Query, Search] = {}
        self._ruleset = searches.ruleset()

    def add(self, rule: Rule, rewrite: Rewrite, pattern: Pattern) -> None:
        if (search := self._by_query.get(pattern.query)) is None:
            search = self._by_query[pattern.query] = self._searches.new(pattern)
            self._searches.enlist(search, self._ruleset)
        kind = FactMatcher if rewrite.conclusion else RuleMatcher
        self.matchers.append(kind(self._analysis, rule, rewrite, pattern, search))
        self.by_search.setdefault(search, []).append(self.matchers[-1])

    def widths(self) -> dict[Search, int]:
        """For each search that runs, about how many words one of its matches may take."""
        return {
            search: sum(3 * len(m.rewrite.built) + len(m.rewrite.matched) for m in matchers)
            for search, matchers in self.by_search.items()
            if not search.is_given_up
        }

    def keep_only(self, kept: Collection[Search]) -> None:
        """egglog cannot drop a rule, so the searches that stay move to a new ruleset."""
        if all(search in kept or search.is_given_up for search in self.by_search):
            return
        self._ruleset = self._searches.ruleset()
        for search in self.by_search:
            search.is_given_up = search not in kept
            if not search.is_given_up:
                self._searches.enlist(search, self._ruleset)

    def demands(self, answers: Answers) -> dict[Matcher, int]:
        """Searches, and gives the e-nodes that each rewrite with pending matches may add."""
        self._by_query.clear()  # a search reports each match once, so no later rewrite may join it
        for search in self._searches.run(self._ruleset) if self.matchers else ():
            for matcher in self.by_search[search]:
                matcher.take_matches(answers)
        growths = {matcher: matcher.growth() for matcher in self.matchers if matcher.pending}
        return {matcher: growth for matcher, growth in growths.items() if matcher.pending}
