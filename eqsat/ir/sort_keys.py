"""Recognizes a comparator that orders by one key, as a radix sort and top-k need."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from eqsat.ir.graph import Node, Region
from eqsat.ir.redundancy import without_redundancy
from eqsat.ir.rewriter import map_nodes

_LOGIC: dict[str, Callable[..., Any]] = {
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "not": operator.not_,
}


@dataclass(frozen=True)
class SortKey:
    region: Region  # has the comparator's parameters, and gives the key of the first element
    is_total: bool  # whether a float's bits decide, also for zeros and NaNs
    descends: bool
    has_nan_first: bool

    @property
    def bytes(self) -> int:
        return self.region.result_types[0].dtype.bytes


def sort_key(comparator: Region) -> SortKey | None:
    """The key, if the comparator is logic on comparisons of key(a) and key(b) and is strict.

    Such a comparator sees only which key is less and which is NaN, so six cases say all about it.
    """
    nodes, logic, tests = comparator.nodes, set(comparator.results), list[Node]()
    for value in reversed(range(len(nodes))):
        if value in logic:
            if nodes[value].op == "compare":
                tests.append(nodes[value])
            elif nodes[value].op in _LOGIC:
                logic.update(nodes[value].operands)
            else:
                return None
    orders = {test.attrs["order"] for test in tests}
    pair = _mirrored(comparator, {operand for test in tests for operand in test.operands})
    if len(orders) > 1 or pair is None:
        return None

    def precedes(*keys: float) -> bool:
        known: dict[int, Any] = dict(zip(pair, keys, strict=True))
        for value in sorted(logic):
            node = nodes[value]
            apply = _LOGIC.get(node.op) or getattr(operator, node.attrs["direction"].lower())
            known[value] = apply(*map(known.get, node.operands))
        return bool(known[comparator.results[0]])

    nan_first, nan_last = precedes(math.nan, 0), precedes(0, math.nan)
    if precedes(0, 0) or precedes(math.nan, math.nan) or precedes(0, 1) == precedes(1, 0):
        return None
    key = without_redundancy(replace(comparator, results=pair[:1]))
    return SortKey(key, orders == {"total"}, precedes(1, 0), nan_first and not nan_last)


def _mirrored(comparator: Region, values: set[int]) -> tuple[int, int] | None:
    """The two `values` in order, if they are the same function of each of the two elements."""
    if len(values) != 2 or any(comparator.inner_regions()):
        return None
    region, count = replace(comparator, results=tuple(values)), len(comparator.parameters)
    numbers: dict[object, int] = {}

    def numbered(parameters: list[int]) -> tuple[int, ...]:
        """Value numbering, given the number of each parameter."""

        def number(_: int, node: Node, operands: tuple[int, ...]) -> int:
            return numbers.setdefault((node.op, node.attrs, operands), count + len(numbers))

        return map_nodes(region, parameters, number)

    own = numbered(list(range(count)))
    firsts, seconds = (numbered([p // 2 * 2 + side for p in range(count)]) for side in range(2))
    for a, b in ((0, 1), (1, 0)):
        if own[a] == firsts[a] and own[b] == seconds[a]:
            return region.results[a], region.results[b]
    return None
