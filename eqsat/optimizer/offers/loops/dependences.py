"""Dependence analysis: which state of a counted loop carries a value from one trip to the next."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property

import numpy as np

from eqsat.ir.ancestry import ancestors
from eqsat.ir.building.tensor import Tensor
from eqsat.ir.graph import Region
from eqsat.ir.types import Array
from eqsat.optimizer.offers.loops.accumulators import Accumulator, accumulator
from eqsat.optimizer.offers.loops.trips import Trips, window_of
from eqsat.optimizer.offers.loops.vectorizing.totals import accumulation_builtin
from eqsat.optimizer.offers.loops.vectorizing.windows import clamped

_LINEAR = "add", "subtract", "negate", "multiply", "divide", "transpose", "reshape"
_LONGEST_ACCUMULATION = 64  # ops


class Dependences:
    """Sorts the state by its position. What is none of these kinds is `recurrent`.

    - A counter has a closed form.
    - An output is an array of which each trip reads and writes a slab that no other touches.
    - An accumulator only has terms combined into it.
    - Overwritten state is never read.
    """

    def __init__(
        self,
        body: Region,
        operands: Sequence[Tensor],
        counters: dict[int, int],
        count: int,
        builtins: Collection[str],
    ) -> None:
        self.body, self.operands, self.counters, self.count = body, operands, counters, count
        self.readers: list[list[int]] = [[] for _ in body.nodes]
        for value, node in enumerate(body.nodes):
            for operand in node.operands:
                self.readers[operand].append(value)
        self._returned = Counter(body.results)
        self.outputs: dict[int, list[int]] = {}  # each with its versions, from parameter to result
        self.accumulators: dict[int, Accumulator] = {}
        self.overwritten: set[int] = set()
        self.recurrent: set[int] = set()
        self.direction = 0  # negative if most outputs are written from the end
        for state in range(len(body.results)):
            if state in counters:
                continue
            if not self.readers[state] and not self._returned[state]:
                self.overwritten.add(state)
            elif (versions := self._versions(state)) and self._has_own_slabs(versions):
                self.outputs[state] = versions
            elif (found := self._accumulator(state)) and self.builtin(state, found) in builtins:
                self.accumulators[state] = found
            else:
                self.recurrent.add(state)

    def builtin(self, state: int, found: Accumulator) -> str | None:
        return accumulation_builtin(found.combiner, self.body.parameters[state].dtype)

    def descendants(self, values: Iterable[int], most: float = np.inf) -> set[int]:
        """Themselves included. The search stops once it has more than `most`."""
        found, pending = set[int](), list(values)
        while pending and len(found) <= most:
            if (value := pending.pop()) not in found:
                found.add(value)
                pending += self.readers[value]
        return found

    @cached_property
    def varying(self) -> set[int]:
        return self.descendants(range(len(self.body.results)))

    @cached_property
    def only_accumulated(self) -> set[int]:
        """The values that reach a sum through linear ops, and no other state."""
        nodes, sums = self.body.nodes, self.accumulators.items()
        terms = (term.value for _, x in sums if x.combiner == "add" for term in x.terms)
        others = self.needed_by(set(range(len(self.body.results))) - self.accumulators.keys())
        return set(ancestors(nodes, terms, others, lambda node: node.op in _LINEAR))

    @cached_property
    def _from_data(self) -> set[int]:
        """The values that more than counters and constants decide."""
        return self.descendants(set(range(len(self.operands))) - self.counters.keys())

    @cached_property
    def _indices(self) -> Trips:
        return Trips(self.body, self.operands, self.counters, self.count)

    def _accumulator(self, state: int) -> Accumulator | None:
        derived, result = self.descendants([state], _LONGEST_ACCUMULATION), self.body.results[state]
        is_private = result in derived and sum(self._returned[value] for value in derived) == 1
        if not is_private or len(derived) > _LONGEST_ACCUMULATION:
            return None
        return accumulator(self.body.nodes, state, result, derived)

    def _versions(self, state: int) -> list[int] | None:
        """The chain of updates from parameter to result, if only windows of them are read."""
        nodes, versions = self.body.nodes, [self.body.results[state]]
        while nodes[versions[-1]].op == "dynamic_update_slice":
            versions.append(nodes[versions[-1]].operands[0])
        if versions[-1] != state or sum(self._returned[value] for value in versions) != 1:
            return None
        for version in versions:
            for reader in self.readers[version]:
                node = nodes[reader]
                is_access = node.op == "dynamic_slice" or reader in versions
                if not is_access or version in node.operands[1:]:
                    return None
        return versions[::-1] if len(versions) > 1 and nodes[state].tensor.size else None

    def _has_own_slabs(self, versions: list[int]) -> bool:
        """Whether along some axis the ranges that different trips access are disjoint."""
        nodes = self.body.nodes
        windows = [window_of(nodes, x) for version in versions for x in self.readers[version]]
        for axis, extent in enumerate(nodes[versions[0]].tensor.shape):
            lows, highs = [], []
            for _, starts, sizes in windows:
                if (table := self._table(starts[axis])) is None or not all(sizes):
                    break
                lows.append(clamped(table, extent - sizes[axis]))
                highs.append(lows[-1] + sizes[axis])
            else:
                low, high = np.min(lows, 0), np.max(highs, 0)
                order = np.argsort(low, kind="stable")
                if (high[order][:-1] <= low[order][1:]).all():
                    self.direction += 1 if low[0] < low[-1] else -1
                    return True
        return False

    def _table(self, start: int) -> Array | None:
        """The value of an index on each trip."""
        if start in self._from_data:
            return None
        table = self._indices.vectorizer.known[self._indices[start].tensor.value]
        return None if table is None else np.broadcast_to(table, self.count)

    def needed_by(self, states: Iterable[int], given: Collection[int] = ()) -> set[int]:
        """The values from which a trip computes these states."""
        return set(ancestors(self.body.nodes, (self.body.results[at] for at in states), given))
