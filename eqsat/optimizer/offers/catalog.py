"""The builtins by name, and the equalities that those in force find in a region."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from eqsat.dsl.rule import Rule
from eqsat.errors import Error, suggest
from eqsat.ir.graph import Node, Region
from eqsat.optimizer.offers.contractions import offer_contraction_orders
from eqsat.optimizer.offers.offer import Offers

BUILTINS: dict[str, Callable[[Offers], None]] = {
    "contraction_order": offer_contraction_orders,
}


def builtins_among(rules: Iterable[Rule]) -> list[str]:
    """In the order of their names, since that of the rules must not matter."""
    chosen = sorted((rule for rule in rules if not rule.directions), key=lambda rule: rule.name)
    for rule in chosen:
        if rule.name not in BUILTINS:
            hint = suggest(rule.name, list(BUILTINS))
            raise Error(f"unknown builtin '{rule.name}'{hint}", rule.location)
    return [rule.name for rule in chosen]


def offered(
    region: Region, rules: Iterable[Rule]
) -> tuple[tuple[Node, ...], tuple[tuple[str, int, int], ...]]:
    """The nodes that continue the region, and each pair of equal values with its builtin."""
    offers, equalities = Offers(region), list[tuple[str, int, int]]()
    for name in builtins_among(rules):
        BUILTINS[name](offers)
        equalities += ((name, *pair) for pair in offers.equal)
        offers.equal.clear()
    return tuple(offers.builder.nodes[len(region.nodes) :]) if equalities else (), tuple(equalities)
