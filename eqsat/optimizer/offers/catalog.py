"""The builtins by name, and the equalities that those in force find in a region."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from eqsat.dsl.rule import Rule
from eqsat.errors import Error, suggest
from eqsat.ir.graph import Node, Region
from eqsat.optimizer.offers.causal.sections import CAUSAL, CAUSAL_IF_FINITE, offer_causal_sections
from eqsat.optimizer.offers.contractions import offer_contraction_orders
from eqsat.optimizer.offers.loops.counting import COUNTING, offer_final_counts
from eqsat.optimizer.offers.loops.offering import LOOP_BUILTINS, offer_batched_loops
from eqsat.optimizer.offers.loops.siblings import (
    SIBLINGS,
    offer_batched_siblings,
    offer_sibling_products,
)
from eqsat.optimizer.offers.offer import Offers
from eqsat.optimizer.offers.selection import TOP_K, offer_top_k
from eqsat.optimizer.offers.winograd import WINOGRAD, offer_winograd

# Builtins that share a function make one form together.
BUILTINS: dict[str, Callable[[Offers], None]] = {
    "contraction_order": offer_contraction_orders,
    SIBLINGS: offer_batched_siblings,
    **dict.fromkeys(LOOP_BUILTINS, offer_batched_loops),
    COUNTING: offer_final_counts,
    **dict.fromkeys([CAUSAL, CAUSAL_IF_FINITE], offer_causal_sections),
    TOP_K: offer_top_k,
    WINOGRAD: offer_winograd,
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
    offers = Offers(region, names := builtins_among(rules))
    for search in dict.fromkeys(BUILTINS[name] for name in names):
        search(offers)
    return offers.finish()


def with_siblings_batched(
    region: Region, rules: Iterable[Rule], will_be_cut: bool
) -> tuple[Region, list[str]]:
    """The region with the batched forms that an e-graph would miss, and the builtins used.

    No part of a region sees all siblings. And sibling products gain only if all of them give way
    to the rows of one product, while extraction changes one e-class at a time.
    """
    offers = Offers(region, builtins_among(rules))
    if SIBLINGS in offers.builtins:
        offer_sibling_products(offers, with_others=will_be_cut)
    return offers.taken(), [name for name, *_ in offers.equal]
