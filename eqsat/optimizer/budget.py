"""The limits on saturation, and the reasons for which it stops."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

from eqsat.errors import Error


@dataclass(frozen=True, kw_only=True)
class Limits:
    """Budgets. `rounds` and `nodes` hold for each e-graph: of a function, a part of one, or a body.

    rounds: how many times the rules that add e-classes may run.
    nodes: the most e-nodes; by default, a number that grows with the program.
    seconds: time for all saturation and extraction. The output then depends on the machine.
    exhaustive: saturate every region up to these limits, whatever that gains. `nodes` implies it.
    """

    rounds: int = 256
    nodes: int | None = None
    seconds: float | None = None
    exhaustive: bool = False

    def __post_init__(self) -> None:
        for name, value, kinds in (
            ("rounds", self.rounds, int),
            ("nodes", self.nodes, int | None),
            ("seconds", self.seconds, int | float | None),
        ):
            if not isinstance(value, kinds) or not (value is None or value >= 0):
                number = "a number" if name == "seconds" else "an integer"
                raise Error(f"the limit on {name} must be {number} of 0 or more, got {value!r}")
        if not isinstance(self.exhaustive, bool):
            raise Error(f"exhaustive must be True or False, got {self.exhaustive!r}")

    @property
    def is_exhaustive(self) -> bool:
        return self.exhaustive or self.nodes is not None


class StopReason(StrEnum):
    """Why saturation stopped. If a program's e-graphs differ, it reports the last listed."""

    SATURATED = "saturated"
    NO_GAIN = "no more gain"
    ROUND_LIMIT = "round limit"
    NODE_LIMIT = "node limit"
    CONFLICT = "conflicting constants"
    TIME_LIMIT = "time limit"

    @property
    def is_early(self) -> bool:
        """Whether something cut the search short, which a user should hear of."""
        return self not in (StopReason.SATURATED, StopReason.NO_GAIN)

    @staticmethod
    def gravest(reasons: Iterable[StopReason]) -> StopReason:
        return max(reasons, key=list(StopReason).index)
