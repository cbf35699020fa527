"""What an optimization did."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from eqsat.budget import StopReason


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
    applied: Mapping[str, int]  # by rule, the matches that it rewrote
    skipped: Mapping[str, int]  # by rule, the cases in which an expression of it had no value

    def __str__(self) -> str:
        lines = [
            f"ops      {self.ops_before:,} -> {self.ops_after:,}",
            f"cost     {self.cost_before:,.0f} -> {self.cost_after:,.0f}",
            f"e-graph  {self.eclasses:,} e-classes, {self.enodes:,} e-nodes",
            f"stopped  {self.stop_reason}, after {self.rounds} rounds and {self.seconds:.2f} s",
        ]
        lines += (f"skipped  {number:,} cases of {rule}" for rule, number in self.skipped.items())
        return "\n".join(lines)
