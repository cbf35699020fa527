"""What each rewrite makes of a match, computed once for all the regions of a program."""

from __future__ import annotations

import time
from collections import Counter, defaultdict

from eqsat.dsl.application import Answer, Application, Match
from eqsat.dsl.bindings import Undefined
from eqsat.dsl.rewrite import Rewrite
from eqsat.dsl.rule import Rule


class Answers:
    """An answer depends on ops, attributes and types alone, so equal layers share theirs."""

    def __init__(self) -> None:
        # By the rule's name: the matches for which an expression had no value, and the time taken.
        self.skipped = Counter[str]()
        self.seconds: defaultdict[str, float] = defaultdict(float)
        self._known: dict[tuple[Rewrite, Match], Answer | None] = {}

    def get(self, rule: Rule, rewrite: Rewrite, match: Match) -> Answer | None:
        """The nodes to build, or None where the rule does not apply."""
        try:
            return self._known[rewrite, match]
        except KeyError:
            start = time.perf_counter()
        try:
            answer = Application(rule, rewrite).answer(match)
        except Undefined:
            answer = None
            self.skipped[rule.name] += 1
        self.seconds[rule.name] += time.perf_counter() - start
        self._known[rewrite, match] = answer
        return answer
