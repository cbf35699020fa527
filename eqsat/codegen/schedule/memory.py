"""Memory planning: the liveness of each stored value, aliasing, and updates in place.

Time counts bands. A buffer is live from the band that writes it to the last band that reads it.
program.py allocates it in the arena at the first, and frees it after the second.

Example: a = x @ x; b = a @ x; c = b @ x; d = c @ x run at times 0 to 3. The last read of a is at
time 1, so c reuses its memory, and d goes to the caller's buffer: two buffers serve three
intermediates.
"""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

from eqsat.codegen.schedule.bands import schedule
from eqsat.codegen.schedule.fusion import Kernel, plan_kernels, updated_operands
from eqsat.ir.graph import Node, Region
from eqsat.ir.types import Ints, parts_of


class Storage(NamedTuple):
    """A buffer, named by the node and the result that it is first allocated for."""

    value: int
    part: int


def unchanged_state(loop: Node) -> list[int]:
    """The slots of a loop's state that are invariant."""
    return [slot for slot, result in enumerate(loop.attrs.regions[1].results) if result == slot]


class Layout:
    """A region's kernels, their order, and the buffer and lifetime of each stored value.

    An update takes over its operand's buffer if nothing will read the old elements again.
    `writable` are the parameters that may be overwritten in this way.
    """

    def __init__(self, region: Region, threads: int, writable: Collection[int] = ()) -> None:
        self.region = region
        self.kernels = plan_kernels(region)
        self.bands = schedule(region, self.kernels, threads)
        self._times = {value: time for time, band in enumerate(self.bands) for value in band.values}
        self._storages: list[list[Storage]] = []
        self._taken_over: dict[Storage, Storage] = {}
        self._last_read: dict[Storage, int] = {}
        for value, node in enumerate(region.nodes):
            self._storages.append(self._own_or_shared(value, node))
        for value, time in self._times.items():
            node = region.nodes[value]
            reads = self.kernels[value].inputs if value in self.kernels else node.operands
            reads = () if node.op == "project" else reads  # it keeps only its own part live
            for storage in (each for read in (*reads, value) for each in self._storages[read]):
                self._last_read[storage] = time
        for result in region.results:
            self._last_read[self._storages[result][0]] = len(self.bands)
        for value in self._times:
            for part in range(updated_operands(region.nodes[value])):
                self._try_in_place(self.kernels[value], part, writable)

    def storage(self, value: int, part: int = 0) -> Storage:
        own = self._storages[value][part]
        return self._taken_over.get(own, own)

    def last_read(self, storage: Storage) -> int:
        return self._last_read[storage]

    def is_transient(self, value: int) -> bool:
        """Whether `value` is read only within its own band."""
        return self._last_read[Storage(value, 0)] == self._times[value]

    def in_place(self, value: int) -> Ints:
        """The results of the update `value` that take over their operand's buffer."""
        return tuple(each.part for each in self._storages[value] if each in self._taken_over)

    def _own_or_shared(self, value: int, node: Node) -> list[Storage]:
        if node.op in ("project", "alias"):
            return [self._storages[node.operands[0]][node.attrs.get("index", 0)]]
        storages = [Storage(value, part) for part in range(len(parts_of(node.type)))]
        for slot in unchanged_state(node) if node.op == "while" else ():
            storages[slot] = self._storages[node.operands[slot]][0]
        return storages

    def _try_in_place(self, kernel: Kernel, part: int, writable: Collection[int]) -> None:
        operands = list(self.region.nodes[kernel.root].operands)
        if (base := operands.pop(part)) not in kernel.inputs:
            return
        old, new = self.storage(base), Storage(kernel.root, part)
        is_ours = self.region.nodes[old.value].op not in ("parameter", "constant")
        others = kernel.part(self.region, operands).inputs
        is_read = self._last_read[old] > self._times[kernel.root]
        is_read |= any(self.storage(other) == old for other in others)
        if (is_ours or old.value in writable) and not is_read:
            self._taken_over[new] = old
            self._last_read[old] = self._last_read[new]
