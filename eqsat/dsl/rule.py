"""The public `Rule` object."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import PurePath

from eqsat.dsl.direction import Direction
from eqsat.errors import Location


@dataclass(frozen=True, eq=False, repr=False)
class Rule:
    """One `rule` or `fact` of a rule file."""

    name: str
    location: Location
    requires_fast_math: bool
    supersedes: bool  # subsumes each e-node that it rewrites, hiding it from all rules
    directions: tuple[Direction, ...]

    @property
    def file(self) -> str:
        """The name of its file, without the folder."""
        return PurePath(self.location.source.name).name

    def __repr__(self) -> str:
        return f"<rule {self.name} at {self.location}>"
