"""The report of an optimization: sizes, costs, the stop reason and statistics by rule."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from eqsat.errors import count
from eqsat.optimizer.budget import StopReason


@dataclass(frozen=True)
class RuleUse:
    """What one rule matched, and what that cost."""

    applied: int  # matches that it rewrote
    held_back: int  # matches that were still waiting when saturation stopped
    skipped: int  # cases in which an expression of it had no value
    seconds: float  # in its expressions, folding and type inference


@dataclass(frozen=True, kw_only=True)
class Report:
    """Counts are totals over all functions and bodies; `rounds` is the most that any one took."""

    stop_reason: StopReason
    rounds: int
    eclasses: int
    enodes: int
    ops_before: int
    ops_after: int
    cost_before: float
    cost_after: float
    seconds: float
    rules: Mapping[str, RuleUse]  # only the rules that matched
    given_up: tuple[str, ...]  # the rules with too many matches to look for
    _derive: Callable[[], Mapping[str, int]] = field(repr=False, compare=False)

    @cached_property
    def used(self) -> Mapping[str, int]:
        """How often each rule is applied to derive the result. This replays saturation."""
        return self._derive()

    @property
    def applied(self) -> dict[str, int]:
        return {name: use.applied for name, use in self.rules.items() if use.applied}

    @property
    def skipped(self) -> dict[str, int]:
        return {name: use.skipped for name, use in self.rules.items() if use.skipped}

    def __str__(self) -> str:
        rounds = count(self.rounds, "round")
        lines = [
            f"ops      {self.ops_before:,} -> {self.ops_after:,}",
            f"cost     {self.cost_before:,.0f} -> {self.cost_after:,.0f}",
            f"e-graph  {self.eclasses:,} e-classes, {self.enodes:,} e-nodes",
            f"stopped  {self.stop_reason}, after {rounds} and {self.seconds:.2f} s",
        ]
        lines += (f"skipped  {number:,} cases of {rule}" for rule, number in self.skipped.items())
        lines += (f"gave up  {rule}, which has too many matches" for rule in self.given_up)
        return "\n".join(lines)
