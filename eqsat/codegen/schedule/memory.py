"""Memory planning: the liveness of each stored value, aliasing, and updates in place.

Time counts bands. A buffer is live from the band that writes it to the last band that reads it.
program.py allocates it in the arena at the first, and frees it after the second.

Example: a = x @ x; b = a @ x; c = b @ x; d = c @ x run at times 0 to 3. The last read of a is at
time 1, so c reuses its memory, and d goes to the caller's buffer: two buffers serve three
intermediates.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable
from typing import NamedTuple

from eqsat.codegen.schedule.bands import schedule
from eqsat.codegen.schedule.chains import with_chains_together
from eqsat.codegen.schedule.fusion import Kernel, updated_operands
from eqsat.codegen.schedule.updates import plan_with_early_reads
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

    An update takes over its operand's buffer if nothing will read the old elements again. So does
    a loop or a branch that returns an operand updated; `inner` has the layouts of its regions.
    `writable` are the parameters that may be overwritten in this way.
    """

    def __init__(self, region: Region, threads: int, writable: Collection[int] = ()) -> None:
        region, self.kernels = plan_with_early_reads(with_chains_together(region), writable)
        self.region = region
        self.inner: dict[int, list[Layout]] = {}
        self._writable = writable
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
            node = region.nodes[value]
            for part in range(updated_operands(node)):
                self._plan_update(self.kernels[value], part)
            if node.op == "while":
                self._plan_loop(value, node, threads)
            elif node.op in ("if", "case"):
                self._plan_branches(value, node, threads)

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

    def returned_parameter(self, result: int) -> int | None:
        """The parameter in whose buffer this result of the region ends up, if any."""
        value = self.storage(self.region.results[result]).value
        return value if value < len(self.region.parameters) else None

    def _own_or_shared(self, value: int, node: Node) -> list[Storage]:
        if node.op in ("project", "alias"):
            return [self._storages[node.operands[0]][node.attrs.get("index", 0)]]
        storages = [Storage(value, part) for part in range(len(parts_of(node.type)))]
        for slot in unchanged_state(node) if node.op == "while" else ():
            storages[slot] = self._storages[node.operands[slot]][0]
        return storages

    def _is_spent(self, value: int, operand: int, also_read: Iterable[int]) -> bool:
        """Whether `value`, which reads `also_read` as well, may overwrite `operand`."""
        old = self.storage(operand)
        is_ours = self.region.nodes[old.value].op not in ("parameter", "constant")
        return (
            (is_ours or old.value in self._writable)
            and self._last_read[old] <= self._times[value]
            and all(self.storage(other) != old for other in also_read)
        )

    def _spent_operands(self, value: int) -> set[int]:
        """The positions of the operands that a loop or a branch may overwrite."""
        operands = self.region.nodes[value].operands
        uses = Counter(map(self.storage, operands))
        return {
            position
            for position, operand in enumerate(operands)
            if uses[self.storage(operand)] == 1 and self._is_spent(value, operand, ())
        }

    def _take_over(self, value: int, part: int, operand: int) -> None:
        old, new = self.storage(operand), Storage(value, part)
        self._taken_over[new] = old
        self._last_read[old] = self._last_read[new]

    def _plan_update(self, kernel: Kernel, part: int) -> None:
        operands = list(self.region.nodes[kernel.root].operands)
        base = operands.pop(part)
        others = kernel.part(self.region, operands).inputs
        if base in kernel.inputs and self._is_spent(kernel.root, base, others):
            self._take_over(kernel.root, part, base)

    def _plan_loop(self, value: int, node: Node, threads: int) -> None:
        condition, body = node.attrs.regions
        changing = set(range(len(body.results))) - set(unchanged_state(node))
        trip = Layout(body, threads, changing)
        self.inner[value] = [Layout(condition, threads), trip]
        for slot in sorted(changing & self._spent_operands(value)):
            if trip.returned_parameter(slot) == slot:
                self._take_over(value, slot, node.operands[slot])

    def _plan_branches(self, value: int, node: Node, threads: int) -> None:
        """A result takes over an operand if that is the only spent one that any branch returns."""
        spent = {position - 1 for position in self._spent_operands(value) if position}
        self.inner[value] = [Layout(region, threads, spent) for region in node.attrs.regions]
        free = set(spent)
        for part in range(len(parts_of(node.type))):
            returned = spent.intersection(
                each.returned_parameter(part) for each in self.inner[value]
            )
            if len(returned) == 1 and returned <= free:
                free -= returned
                self._take_over(value, part, node.operands[1 + min(returned)])
