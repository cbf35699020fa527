"""Confirms that a rule, compiled for egglog, rewrites its instances as it does in Python."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from eqsat.checking.instances import Instance, without_advice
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
        rewrites = map(without_advice, self._direction.rewrites(arities))
        return [each for each in rewrites if each is self._rewrite]


def not_firing(rule: Rule, direction: Direction, found: Sequence[Instance]) -> Instance | None:
    """A sampled instance whose right side one step of saturation fails to add, if any."""
    usable = [each for each in found if _has_distinct_roots(each) and _is_news(each)]
    varied = {instance.rewrite: instance for instance in usable}
    for instance in list(varied.values())[:_SAMPLE]:
        # A fact that names no property is derived though no rule asks for it.
        single = _SingleRewrite(direction, instance.rewrite)
        only = replace(rule, directions=(single,), _concluded=None)
        if not _fires(only, instance):
            return instance
    return None


def _fires(rule: Rule, instance: Instance) -> bool:
    lhs, rhs = instance.sides
    recipe = Recipe(lhs, [rule], Limits(), given=tuple(instance.premises))
    saturation = replay(recipe, steps=1)
    if instance.conclusion:
        return bool(saturation.applied)
    eclasses = saturation.snapshot.find(rhs)
    return tuple(eclasses[result] for result in rhs.results) == saturation.snapshot.roots


def _is_news(instance: Instance) -> bool:
    """Whether a fact adds to its premises, which the e-graph holds as given, merged into one."""
    known: dict[object, tuple[object, ...]] = {}
    for value, (property, arguments) in instance.premises:
        if known.setdefault((value, property, property.key(arguments)), arguments) != arguments:
            return False
    if not instance.conclusion:
        return True
    property, arguments = instance.conclusion
    old = known.get((instance.sides[0].results[0], property, property.key(arguments)))
    return old is None or property.merged(old, arguments) != old


def _has_distinct_roots(instance: Instance) -> bool:
    """Whether the roots differ after CSE, as those of a multi-pattern must to match."""
    results = without_redundancy(instance.sides[0]).results
    return len(set(results)) == len(results)
