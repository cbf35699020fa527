"""Contraction order: offers the best order that a search finds for each tensor network.

Rules bracket two dots anew where that saves work, so they stop at a local minimum. opt_einsum
searches whole orders, and only the one that it finds enters the e-graph.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from eqsat.ir.axes import pick
from eqsat.ir.building.reductions import total
from eqsat.ir.building.tensor import Tensor
from eqsat.ir.ops.contraction import PRECISIONS
from eqsat.ir.types import MAX_RANK, Ints
from eqsat.optimizer.offers.networks import Network, is_multilinear, read_network, without_units
from eqsat.optimizer.offers.offer import Offers

_MOST_SEARCHED, _LONGEST_SEARCHED_CHAIN = 9, 24  # factors; more get a greedy order
_LEAST_WORK = 4096  # multiply-adds; below that, no order is notably faster
_WORTH_OFFERING = 0.8  # of the work as written


class _Step(NamedTuple):
    """Takes two tensors out of the list, and appends their contraction."""

    first: int
    second: int
    kept: frozenset[int]  # the labels of its result


def offer_contraction_orders(offers: Offers) -> None:
    nodes, taken = offers.region.nodes, set[int]()
    for value in reversed(range(len(nodes))):
        is_root = value not in taken and nodes[value].op in ("dot", "reduce")
        if not (is_root and is_multilinear(offers, nodes[value])):
            continue
        network = Network()
        wanted = without_units(read_network(offers, network, value))
        taken |= network.inner
        labels = {label for factor in network.factors for label in factor.labels}
        # A label that no factor has is that of a broadcast, whose repeats other rules take out.
        is_whole = len(labels) == sum(extent != 1 for extent in network.extents)
        if is_whole and len(network.factors) > 2 and network.work >= _LEAST_WORK:
            plans = [_planned(network, path, wanted) for path in _paths(network, wanted)]
            work, steps = min(plans, key=lambda plan: plan[0])
            fits = all(len(step.kept) <= MAX_RANK for step in steps)
            if fits and work < _WORTH_OFFERING * network.work:
                result = _contracted(offers, network, steps, wanted)
                offers.offer(
                    value, result.reshape(*nodes[value].tensor.shape), ["contraction_order"]
                )


def _paths(network: Network, wanted: Ints) -> list[Sequence[Ints]]:
    from opt_einsum import paths

    terms = [frozenset(factor.labels) for factor in network.factors]
    searches: list[Any] = [paths.greedy]
    readers = Counter(label for term in terms for label in term)
    is_chain = max(map(len, terms)) <= 2 and max(readers.values(), default=0) <= 2
    if len(terms) <= (_LONGEST_SEARCHED_CHAIN if is_chain else _MOST_SEARCHED):
        searches += (paths.DynamicProgramming(minimize=aim) for aim in ("flops", "combo-8"))
    extents = dict(enumerate(network.extents))
    return [search(list(terms), frozenset(wanted), extents) for search in searches]


def _planned(network: Network, path: Sequence[Ints], wanted: Ints) -> tuple[int, list[_Step]]:
    """The work and the steps of a path, whose entries may also name one tensor, or several."""
    terms = [frozenset(factor.labels) for factor in network.factors]
    live, work, steps = list(range(len(terms))), 0, list[_Step]()
    for positions in path:
        first, *others = [live.pop(at) for at in sorted(positions, reverse=True)][::-1]
        while others:
            second = others.pop(0)
            needed = frozenset(wanted).union(*(terms[each] for each in (*live, *others)))
            # A label that only one of the two has is summed before they meet.
            read = (terms[first] & terms[second]) | (
                kept := (terms[first] | terms[second]) & needed
            )
            work += (
                network.cost(read, kept) + network.size(terms[first]) + network.size(terms[second])
            )
            steps.append(_Step(first, second, kept))
            first = len(terms)
            terms.append(kept)
        live.append(first)
    return work, steps


def _contracted(offers: Offers, network: Network, steps: list[_Step], wanted: Ints) -> Tensor:
    # Elementwise products have full precision, so a network of those alone does.
    precision = max(network.precisions, key=PRECISIONS.index, default=PRECISIONS[-1])
    tensors = [
        (offers.tensor(value).reshape(*pick(network.extents, labels)), labels)
        for value, labels in network.factors
    ]
    for first, second, kept in steps:
        pair = sorted([tensors[first], tensors[second]], key=lambda each: _place(each[1], wanted))
        (x, left), (y, right) = pair
        x, left = _summed(x, left, kept.union(right))
        y, right = _summed(y, right, kept.union(left))
        shared = [label for label in left if label in right]
        groups = [x for x in shared if x in kept], [x for x in shared if x not in kept]
        batch, contract = ((tuple(map(left.index, g)), tuple(map(right.index, g))) for g in groups)
        labels = (*groups[0], *(label for label in left + right if label not in shared))
        tensors.append(
            (x.op("dot", y, batch=batch, contract=contract, precision=precision), labels)
        )
    result, labels = tensors[-1]
    return result.transpose(map(labels.index, wanted))


def _place(labels: Ints, wanted: Ints) -> int:
    """The operand with the earlier axis of the result goes left, which spares a transpose."""
    return min((wanted.index(label) for label in labels if label in wanted), default=len(wanted))


def _summed(x: Tensor, labels: Ints, needed: frozenset[int]) -> tuple[Tensor, Ints]:
    axes = tuple(axis for axis, label in enumerate(labels) if label not in needed)
    return total(x, axes) if axes else x, tuple(label for label in labels if label in needed)
