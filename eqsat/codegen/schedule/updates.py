"""Prepares updates to be done in place, by moving the reads of the old elements ahead of them.

Fusion alone puts a read into the kernel that needs it, which may be the update itself or a later
one. The update must then copy its whole operand, and a loop of such updates takes quadratic time.

Example: to swap y[i] and y[j], two updates each write what the other overwrites. Both elements
are stored first, by kernels of their own, and then neither update needs the old array.

This only makes room. memory.py decides what is safe.
"""

from __future__ import annotations

import heapq
import itertools
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

from eqsat.codegen.schedule.fusion import Kernel, is_computed, plan_kernels, updated_operands
from eqsat.ir.graph import Node, Region
from eqsat.ir.ops import OPS
from eqsat.ir.rewriter import reordered

_LARGEST_COPIED = 256  # bytes that take less time to copy than another kernel takes


def plan_with_early_reads(
    region: Region, writable: Collection[int]
) -> tuple[Region, dict[int, Kernel]]:
    """`region` in an order that suits updates in place, and its kernels."""
    region = _with_aliased_reshapes(region)
    kernels = plan_kernels(region)
    updates = [
        (value, base)
        for value, node in enumerate(region.nodes)
        for base in _overwritten(region, node)
        if region.nodes[base].tensor.bytes > _LARGEST_COPIED
        and (base >= len(region.parameters) or base in writable)
    ]
    if not updates:
        return region, kernels

    readers = _readers(region, kernels)
    early, ahead = set[int](), defaultdict[int, set[int]](set)
    for update, base in updates:
        for reader, read in readers[base]:
            reads = {reader}
            if reader >= update and reader in kernels:
                reads = _small_reads(region, kernels[reader], read) or reads
                early |= reads - kernels.keys()
            ahead[update] |= reads - {update}
    if not early and all(read < update for update in ahead for read in ahead[update]):
        return region, kernels
    stored = replace(region, results=(*region.results, *sorted(early)))
    stored = reordered(stored, _order(region, ahead))
    return replace(stored, results=stored.results[: len(region.results)]), plan_kernels(stored)


def _overwritten(region: Region, node: Node) -> Iterator[int]:
    """The values whose buffers `node` would gain by taking over."""
    positions: Collection[int] = range(updated_operands(node))
    if node.op == "while":
        body = node.attrs.regions[1]
        positions = sorted(_updated_parameters(body) & set(range(len(body.results))))
    elif node.op in ("if", "case"):
        kept = (_updated_parameters(each) | set(each.results) for each in node.attrs.regions)
        positions = sorted(set(range(1, len(node.operands))) & {p + 1 for p in set().union(*kept)})
    return (_unaliased(region, node.operands[position]) for position in positions)


def _updated_parameters(region: Region) -> set[int]:
    bases = {base for node in region.nodes for base in _overwritten(region, node)}
    return bases & set(range(len(region.parameters)))


def _unaliased(region: Region, value: int) -> int:
    while region.nodes[value].op in ("alias", "reshape") and _is_stored(region, value):
        (value,) = region.nodes[value].operands
    return value


def _is_stored(region: Region, value: int) -> bool:
    """Whether the elements of `value` lie in memory, in order, whatever is fused."""
    while (node := region.nodes[value]).op == "reshape":
        (value,) = node.operands
    return not is_computed(node) or updated_operands(node) > 0


def _with_aliased_reshapes(region: Region) -> Region:
    """A reshape of an array on its way to or from an update, as an alias and not as a copy."""
    nodes = list(region.nodes)
    bases = [x for node in nodes for x in node.operands[: updated_operands(node)]]
    if not bases:
        return region
    passed = [x for node in nodes if not is_computed(node) for x in node.operands]
    for value in (*bases, *passed, *region.results):
        while (node := nodes[value]).op == "reshape" and _is_stored(region, value):
            attrs = OPS["alias"].bind({"shape": node.tensor.shape, "dtype": node.tensor.dtype})
            nodes[value], (value,) = Node("alias", node.operands, attrs, node.type), node.operands
    return replace(region, nodes=tuple(nodes))


def _readers(region: Region, kernels: Mapping[int, Kernel]) -> Mapping[int, list[tuple[int, int]]]:
    """For each stored value, the kernels and other nodes that read it, and through which alias."""
    readers = defaultdict(list)
    for value, node in enumerate(region.nodes):
        others = () if is_computed(node) else node.operands
        for read in kernels[value].inputs if value in kernels else others:
            readers[_unaliased(region, read)].append((value, read))
    return readers


def _small_reads(region: Region, kernel: Kernel, array: int) -> set[int]:
    """Small values of `kernel` that hold all that it reads of `array`, if there are such.

    The operand that an update overwrites is no read.
    """
    nodes, root = region.nodes, region.nodes[kernel.root]

    def is_small(values: Collection[int]) -> bool:
        return 2 * sum(nodes[value].tensor.bytes for value in values) <= nodes[array].tensor.bytes

    others = root.operands[updated_operands(root) :]
    if array in root.operands[: updated_operands(root)]:  # one kernel for each operand will do
        reading = {value for value in others if array in kernel.part(region, [value]).inputs}
        if is_small(reading):
            return reading
    large, small = {array}, set[int]()
    for value in sorted(set(kernel.fused) - {kernel.root}):
        if large.intersection(nodes[value].operands):
            (small if is_small([value]) else large).add(value)
    return set() if large.intersection(others) else small


def _order(region: Region, ahead: Mapping[int, Collection[int]]) -> Iterator[int]:
    """A topological order near the given one, in which an update waits for the reads `ahead`.

    Where such a read itself needs the update, the update goes first. Effects keep their order.
    """
    needs = [set(node.operands) for node in region.nodes]
    effects = (value for value, node in enumerate(region.nodes) if node.has_effects)
    for earlier, later in itertools.pairwise(effects):
        needs[later].add(earlier)
    awaits = [set(ahead.get(value, ())) for value in range(len(needs))]
    followers = defaultdict(list)
    for value in range(len(needs)):
        for earlier in needs[value] | awaits[value]:
            followers[earlier].append(value)

    ready = [(False, value) for value, needed in enumerate(needs) if not needed]
    done = set[int]()
    while ready:
        _, value = heapq.heappop(ready)
        if value not in done:
            done.add(value)
            yield value
            for later in followers[value]:
                needs[later].discard(value)
                awaits[later].discard(value)
                if not needs[later]:
                    heapq.heappush(ready, (bool(awaits[later]), later))
