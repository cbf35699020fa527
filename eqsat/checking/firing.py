"""Confirms that a rule, compiled for egglog, rewrites its instances as it does in Python."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from eqsat.checking.instances import Instance
from eqsat.dsl.direction import Direction
from eqsat.dsl.rewrite import Arities, Rewrite
from eqsat.dsl.rule import Rule
from eqsat.ir.redundancy import without_redundancy
from eqsat.optimizer.budget import Limits
from eqsat.optimizer.egraph.scheduler import Recipe, replay

_SAMPLE = 3


class _SingleRewrite(Direction):
    """A direction with only one of its rewrites, since another's phase might run first."""

    def __init__(self, direction: Direction, rewrite: Rewrite) -> None:
        self.lhs, self.rhs = direction.lhs, direction.rhs
        self._direction, self._rewrite = direction, rewrite

    def rewrites(self, arities: Arities) -> list[Rewrite]:
        return [each for each in self._direction.rewrites(arities) if each is self._rewrite]


def not_firing(rule: Rule, direction: Direction, found: Sequence[Instance]) -> Instance | None:
    """A sampled instance whose right side one step of saturation fails to add, if any."""
    usable = list(filter(_has_distinct_roots, found))
    varied = {instance.rewrite: instance for instance in usable}
    for instance in list(varied.values())[:_SAMPLE]:
        lhs, rhs = instance.sides
        only = replace(rule, directions=(_SingleRewrite(direction, instance.rewrite),))
        snapshot = replay(Recipe(lhs, [only], Limits()), steps=1).snapshot
        eclasses = snapshot.find(rhs)
        if tuple(eclasses[result] for result in rhs.results) != snapshot.roots:
            return instance
    return None


def _has_distinct_roots(instance: Instance) -> bool:
    """Whether the roots differ after CSE, as those of a multi-pattern must to match."""
    results = without_redundancy(instance.sides[0]).results
    return len(set(results)) == len(results)
