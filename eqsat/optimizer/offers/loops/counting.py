"""The closed form of a loop that only counts, whose limit need not be a constant."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from eqsat.ir.ancestry import ancestors
from eqsat.ir.building.tensor import Tensor
from eqsat.ir.graph import Node, Region
from eqsat.ir.types import DType, Kind
from eqsat.optimizer.offers.loops.trips import counted, counters_of, results_of_loops
from eqsat.optimizer.offers.offer import Offers

COUNTING = "count_without_loop"
# By the step of a counter on the left of a condition: the directions in which it meets its limit.
_TOWARD = {1: ("LT", "LE", "NE"), -1: ("GT", "GE", "NE")}


def offer_final_counts(offers: Offers) -> None:
    nodes = offers.region.nodes
    for value, results in results_of_loops(offers.region).items():
        loop = nodes[value]
        body, operands = loop.attrs.regions[1], list(map(offers.tensor, loop.operands))
        counters = counters_of(body)
        read = [nodes[result].attrs["index"] for result in results]
        increments = {at: _increment(body, at, operands) for at in read if at not in counters}
        if loop.has_effects or any(each is None for each in increments.values()):
            continue
        if (trips := _trips(loop, operands, counters)) is None:
            continue
        for result, at in zip(results, read, strict=True):
            start = operands[at]
            if (increment := increments.get(at)) is None:
                final = counted(start, counters[at], trips)
            else:
                final = start + increment * trips.convert(start.dtype).broadcast_to(start.shape)
            offers.offer(result, final, [COUNTING])


def _invariant(region: Region, value: int, state: int, operands: Sequence[Tensor]) -> Tensor | None:
    """The value outside the loop, unless it depends on the first `state` operands."""
    if any(each < state for each in ancestors(region.nodes, [value])):
        return None
    return operands[0].inline(replace(region, results=(value,)), *operands[1:])[0]


def _increment(body: Region, at: int, operands: Sequence[Tensor]) -> Tensor | None:
    """What each trip adds to this state, if that is an integer and always the same."""
    node = body.nodes[body.results[at]]
    if node.op != "add" or at not in node.operands or node.tensor.dtype.kind not in Kind.INTEGER:
        return None
    return _invariant(body, node.operands[node.operands[0] == at], len(body.results), operands)


def _trips(loop: Node, operands: Sequence[Tensor], counters: dict[int, int]) -> Tensor | None:
    """The trip count modulo 2⁶⁴. Only a counter that steps by one is sure not to pass its limit."""
    condition, body = loop.attrs.regions
    test = condition.nodes[condition.results[0]]
    for side, at in enumerate(test.operands if test.op == "compare" else ()):
        step, direction = counters.get(at, 0), test.attrs["direction"]
        if direction not in _TOWARD.get(-step if side else step, ()):
            continue
        limit = _invariant(condition, test.operands[1 - side], len(body.results), operands)
        if limit is not None:
            gap = limit - operands[at] if step == 1 else operands[at] - limit
            trips = gap.op("bitcast", dtype=DType[f"ui{gap.dtype.bits}"]).convert(DType.i64)
            (enters,) = operands[0].inline(condition, *operands[1:])
            return enters.select(trips + 1 if direction in ("LE", "GE") else trips, 0)
    return None
