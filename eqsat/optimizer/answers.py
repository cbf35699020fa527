"""What each rewrite makes of a match, computed once for all the regions of a program."""

from __future__ import annotations

import time
from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any, TypeVar

from eqsat.dsl.application import Answer, Application, Facts, Match
from eqsat.dsl.bindings import Undefined
from eqsat.dsl.properties import Fact
from eqsat.dsl.rewrite import Rewrite
from eqsat.dsl.rule import Rule

T = TypeVar("T")


class Answers:
    """An answer depends on ops, attributes and types alone, so equal layers share theirs."""

    def __init__(self) -> None:
        # By the rule's name: the matches for which an expression had no value, and the time taken.
        self.skipped = Counter[str]()
        self.seconds: defaultdict[str, float] = defaultdict(float)
        self._known: dict[tuple[Rewrite, Match, Facts], Any] = {}

    def get(self, rule: Rule, rewrite: Rewrite, match: Match, facts: Facts = ()) -> Answer | None:
        """The nodes to build, or None where the rule does not apply."""
        return self._evaluated(Application.answer, rule, rewrite, match, facts)

    def conclusion(self, rule: Rule, rewrite: Rewrite, match: Match, facts: Facts) -> Fact | None:
        return self._evaluated(Application.conclusion, rule, rewrite, match, facts)

    def _evaluated(
        self,
        question: Callable[[Application, Match], T | None],
        rule: Rule,
        rewrite: Rewrite,
        match: Match,
        facts: Facts,
    ) -> T | None:
        answer: T | None
        try:
            answer = self._known[rewrite, match, facts]
        except KeyError:
            start = time.perf_counter()
            try:
                answer = question(Application(rule, rewrite, facts), match)
            except Undefined:
                answer = None
                self.skipped[rule.name] += 1
            self.seconds[rule.name] += time.perf_counter() - start
            self._known[rewrite, match, facts] = answer
        return answer
