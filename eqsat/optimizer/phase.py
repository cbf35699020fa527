"""When a rewrite may fire, which follows from the shape of its right side."""

from __future__ import annotations

from enum import Enum

from eqsat.dsl.rewrite import Apply, Rewrite, Variable, operands_of


class Phase(Enum):
    """A step runs the first phase that has work. A rewrite's phase follows from its right side."""

    FOLD = "fold"  # a constant, from constants: first, lest fast math find another value for it
    COLLAPSE = "collapse"  # a variable, or any other constant
    ANALYZE = "analyze"  # a fact, so that the rules below see all that is known
    ENRICH = "enrich"  # one op of matched e-classes, so no new e-class
    EXPLORE = "explore"  # anything larger; a step of this phase is a round

    @staticmethod
    def of(rewrite: Rewrite) -> Phase:
        if rewrite.conclusion:
            return Phase.ANALYZE
        if not any(isinstance(term, Apply) for term in rewrite.rhs):
            is_known = not any(isinstance(term, Variable) for term in rewrite.matched)
            return Phase.FOLD if is_known else Phase.COLLAPSE
        is_flat = all(isinstance(x, Variable) for term in rewrite.rhs for x in operands_of(term))
        return Phase.ENRICH if is_flat else Phase.EXPLORE
