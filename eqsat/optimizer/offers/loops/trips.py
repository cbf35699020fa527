"""Counted loops: their counters, their exact trip count, and their values on all trips."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np

from eqsat.ir.ancestry import ancestors
from eqsat.ir.builder import Builder
from eqsat.ir.building.tensor import Tensor
from eqsat.ir.graph import Node, Region
from eqsat.ir.types import DType, Kind, TensorType
from eqsat.optimizer.offers.loops.vectorizing.lanes import Known, Lanes, Unbatchable
from eqsat.optimizer.offers.loops.vectorizing.vectorizer import Vectorizer
from eqsat.optimizer.offers.loops.vectorizing.windows import Windows

_HORIZONS = 1 << 12, 1 << 16, (1 << 20) + 1  # trips for which a condition is evaluated


def results_of_loops(region: Region) -> dict[int, list[int]]:
    """Each `while` with its projections."""
    found: dict[int, list[int]] = {}
    for value, node in enumerate(region.nodes):
        if node.op == "project" and region.nodes[node.operands[0]].op == "while":
            found.setdefault(node.operands[0], []).append(value)
    return found


def counters_of(body: Region) -> dict[int, int]:
    """The integer state to which each trip adds a constant, with that step."""
    known, steps = Known(body.nodes), {}
    for position, value in enumerate(body.results):
        type, step = body.parameters[position], 0
        if type.rank or type.dtype.kind not in Kind.INTEGER:
            continue
        while (node := body.nodes[value]).op in ("add", "subtract"):
            value, other = node.operands
            if node.op == "add" and known[other] is None:
                value, other = other, value
            if (term := known[other]) is None:
                break
            step += int(term) if node.op == "add" else -int(term)
        else:
            if value == position:
                steps[position] = step
    return steps


def counted(start: Tensor, step: int, trips: Tensor) -> Tensor:
    """A counter after these numbers of trips, which are i64. It wraps around as the loop's does."""
    wrapped = np.array(step % 2**64, np.uint64).astype(start.dtype.numpy)
    steps = trips.convert(start.dtype)
    steps = steps if step == 1 else steps * start.full(wrapped, steps.shape)
    return steps if (first := start.literal) and not first.data else steps + start


def detached(operands: Sequence[Tensor], known: Iterable[int]) -> list[Tensor]:
    """The parameters of a new builder, with constants at those `known` places that have one."""
    builder, values = Builder(x.type for x in operands), Known(operands[0].builder.nodes)
    arguments = [Tensor(builder, at) for at in range(len(operands))]
    for at in known:
        if (array := values[operands[at].value]) is not None:
            arguments[at] = arguments[at].table(array)
    return arguments


def trip_count(loop: Node, operands: Sequence[Tensor], counters: dict[int, int]) -> int | None:
    """The first trip on which the condition fails, if counters and constants decide that."""
    condition, body = loop.attrs.regions
    read = [x for x in ancestors(condition.nodes, condition.results) if x < len(operands)]
    if any(at < len(body.results) and at not in counters for at in read):
        return None
    arguments = detached(operands, read)
    for horizon in _HORIZONS if all(arguments[at].literal for at in read) else ():
        trips = Trips(condition, arguments, counters, horizon)
        try:
            goes_on = trips.vectorizer.known[trips[condition.results[0]].tensor.value]
        except Unbatchable:
            return None
        if goes_on is None:
            return None
        if not goes_on.all():
            return int(np.argmin(goes_on))
    return None


class Trips:
    """The values of a loop's body on all trips, each computed when it is first asked for.

    A parameter stands for its initial value, unless it is a counter or is put in `values`.
    """

    def __init__(
        self,
        body: Region,
        operands: Sequence[Tensor],
        counters: dict[int, int],
        count: int,
        is_backward: bool = False,
    ) -> None:
        """If it `is_backward`, the last trip comes first along the axis of trips."""
        self.body, self.count, self.is_backward = body, count, is_backward
        self.vectorizer = Vectorizer(builder := operands[0].builder, count)
        self.values = dict(enumerate(map(Lanes, operands)))
        self.versions: set[int] = set()  # of state of which each trip has a part to itself
        self._tuples: dict[int, list[Lanes]] = {}
        numbers = Tensor(builder, builder.add("iota", shape=(count,), axis=0, dtype=DType.i64))
        for at, step in counters.items():
            self.values[at] = Lanes(counted(operands[at], step, self.row(numbers)), True)

    def row(self, trip: Tensor) -> Tensor:
        """The place of a trip along the axis of trips, and also the trip at a place."""
        return trip.like(self.count - 1) - trip if self.is_backward else trip

    def __getitem__(self, value: int) -> Lanes:
        for each in ancestors(self.body.nodes, [value], self.values):
            node = self.body.nodes[each]
            if node.op == "project":
                self.values[each] = self._tuples[node.operands[0]][node.attrs["index"]]
            elif each in self.versions:
                x, update = (self.values[operand] for operand in node.operands[:2])
                written = self.windows(each).written(x.tensor, update.spread(self.count))
                self.values[each] = Lanes(written)
            elif each not in self._tuples:
                results = self.vectorizer.apply(node, [self.values[x] for x in node.operands])
                if isinstance(node.type, TensorType):
                    self.values[each] = results[0]
                else:
                    self._tuples[each] = results
        return self.values[value]

    def windows(self, access: int) -> Windows:
        """Those of a `dynamic_slice` or a `dynamic_update_slice`."""
        nodes = self.body.nodes
        x, starts, sizes = window_of(nodes, access)
        lanes = [self[start] for start in starts]
        return Windows(self.vectorizer.known, self.count, nodes[x].tensor.shape, lanes, sizes)


def window_of(nodes: Sequence[Node], access: int) -> tuple[int, list[int], tuple[int, ...]]:
    """The operand, the starts and the sizes of a `dynamic_slice` or a `dynamic_update_slice`."""
    x, *starts = nodes[access].operands
    window = starts.pop(0) if nodes[access].op == "dynamic_update_slice" else access
    return x, starts, nodes[window].tensor.shape
