"""The public `Rule` object."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePath

from eqsat.dsl.direction import Direction
from eqsat.dsl.syntax.tree import Form
from eqsat.errors import Location, Source


@dataclass(frozen=True, eq=False, repr=False)
class Rule:
    """One `rule`, `fact` or `builtin` of a rule file. A builtin has no directions."""

    name: str
    location: Location
    requires_fast_math: bool
    supersedes: bool  # subsumes each e-node that it rewrites, hiding it from all rules
    directions: Sequence[Direction]
    # With these the optimizer passes over a default rule without parsing it.
    _concluded: str | None = None  # the name of the property, if it is a fact
    _needed_ops: frozenset[str] = frozenset()  # some of those that every match contains
    _may_simplify: bool = True  # false if it gives no variable, constant or composed view

    @property
    def file(self) -> str:
        """The name of its file, without the folder."""
        return PurePath(self.location.source.name).name

    def _declaring_sources(self) -> list[Source]:
        """The other files that declare the user's properties which it names."""
        facts = (e for each in self.directions for e in each.lhs.walk() if e.form is Form.FACT)
        sources = [e.head.declaration.name.location.source for e in facts if not e.head.is_builtin]
        return [source for source in sources if source != self.location.source]

    def __repr__(self) -> str:
        return f"<rule {self.name} at {self.location}>"
