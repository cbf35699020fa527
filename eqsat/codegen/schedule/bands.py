"""Tiling across kernels: orders a region's nodes, and groups kernels on the same rows into bands.

Cut a tensor's memory into T equal blocks. A kernel reads a value *locally* if block t of its result
needs only block t of that value. A *band* is a group of kernels that read each other locally. It
runs them all on one block before the next, so their data stays in cache, and a value that only they
read needs memory for one block.

Example: the four kernels of a softmax over the rows of f32[1024, 256] (see fusion.py) read each
other locally for any T that divides 1024. They form one band with T = 64, the fewest blocks of at
most 16 KiB. So exp(x - max) takes 16 rows of scratch memory instead of 1 MiB.

A GEMM is cut between the matrices of its batch, except for those of chains.py: a band with one of
them has a block for each row.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from eqsat.codegen.machine import (
    BAND_BLOCK_BYTES,
    BAND_LARGEST_BLOCK_BYTES,
    BAND_TENSOR_BYTES,
    CHAIN_ROWS_AT_ONCE,
)
from eqsat.codegen.schedule.chains import chained_products
from eqsat.codegen.schedule.fusion import (
    POINTWISE,
    STANDALONE,
    Kernel,
    gemm_shape,
    updated_operands,
)
from eqsat.ir.axes import other_axes
from eqsat.ir.graph import Node, Region
from eqsat.ir.types import Ints

_MOST_BLOCKS = 1 << 16
_LONGEST_BAND = 16
_MOST_OPEN_BANDS = 8
_SHORTEST_RUN = 64  # elements


@dataclass
class Band:
    """Kernels that are tiled together, or a single node."""

    values: list[int]
    choices: set[int] = field(default_factory=set)  # the numbers of blocks that suit them all
    size: int = 0  # bytes of the largest tensor that any of its kernels touches
    local_inputs: set[int] = field(default_factory=set)  # the large inputs that it reads locally
    gemms: dict[int, int] = field(default_factory=dict)  # those cut by rows, with a matrix's rows

    rows_at_once = CHAIN_ROWS_AT_ONCE

    @property
    def rows(self) -> int:
        return max(self.gemms.values())

    @property
    def blocks(self) -> int:
        if len(self.values) == 1:
            return 1
        enough = (blocks for blocks in self.choices if self.size // blocks <= BAND_BLOCK_BYTES)
        return min(enough, default=max(self.choices))

    def joined(self, later: Band, grain: int) -> Band:
        choices = {blocks for blocks in self.choices & later.choices if grain % blocks == 0}
        size, inputs = max(self.size, later.size), self.local_inputs | later.local_inputs
        return Band(
            sorted(self.values + later.values), choices, size, inputs, self.gemms | later.gemms
        )

    def is_feasible(self) -> bool:
        if not self.choices or len(self.values) > _LONGEST_BAND:
            return False
        if self.gemms:
            return len(set(self.gemms.values())) == 1
        return self.size // max(self.choices) <= BAND_LARGEST_BLOCK_BYTES


def schedule(region: Region, kernels: Mapping[int, Kernel], threads: int) -> list[Band]:
    """The bands in execution order. They cover each node that is not a parameter or fused.

    Greedy, in program order: a kernel joins each open band that it reads or shares a large input
    with, if some block count suits both. A band closes when a node that cannot join it needs it.
    """
    done: list[Band] = []
    open_bands: list[Band] = []
    fused = {value for kernel in kernels.values() for value in kernel.fused} - kernels.keys()
    chained = chained_products(region)
    for value, node in enumerate(region.nodes):
        if node.op == "parameter" or value in fused:
            continue
        grains = (
            _grains(region, kernels[value]) if value in kernels else dict.fromkeys(node.operands, 1)
        )
        band = (
            _singleton_band(region, kernels[value], grains, threads, chained)
            if value in kernels
            else Band([value])
        )
        for earlier in open_bands[::-1]:
            read = [grains[each] for each in earlier.values if each in grains]
            # A mere sibling could be the right operand of a chain's next GEMM, and so end it.
            is_sibling = earlier.local_inputs & band.local_inputs
            if read or (is_sibling and not (earlier.gemms or band.gemms)):
                together = earlier.joined(band, math.gcd(*read))
                if together.is_feasible():
                    band = together
                    open_bands.remove(earlier)
                    continue
            # Delaying a reader past an update would prevent updating in place.
            if read or updated_operands(node) or node.attrs.regions:
                open_bands.remove(earlier)
                done.append(earlier)
        (open_bands if band.size >= BAND_TENSOR_BYTES and band.is_feasible() else done).append(band)
        if len(open_bands) > _MOST_OPEN_BANDS:
            done.append(open_bands.pop(0))
    return done + open_bands


def _singleton_band(
    region: Region, kernel: Kernel, grains: Mapping[int, int], threads: int, chained: set[int]
) -> Band:
    nodes = region.nodes
    if not _can_be_cut(nodes[kernel.root]):
        return Band([kernel.root])
    leader = nodes[kernel.root if kernel.anchor is None else kernel.anchor]
    gemm = gemm_shape(leader, region.operand_types(leader))
    extents = gemm.batch if gemm else _separable(region, leader)
    if not gemm and leader.op == "dot" and any(nodes[v].op == "windows" for v in kernel.fused):
        extents = leader.tensor.shape[:-3]  # a depthwise convolution takes a line of places at once
    choices = _cuts(extents)
    # Few blocks must still keep all threads busy.
    choices = {n for n in choices if n >= 4 * threads or (n > 1 and n % threads == 0)}
    large = (
        v for v in kernel.inputs if nodes[v].tensor.bytes >= BAND_TENSOR_BYTES and grains[v] > 1
    )
    passed = (*kernel.fused, *leader.operands)
    size = max(nodes[v].tensor.bytes for v in passed)
    if gemm and kernel.anchor in chained:
        batch, rows, _, _ = gemm.sizes
        return Band([kernel.root], {batch * rows}, size, gemms={kernel.root: rows})
    return Band([kernel.root], choices, size, set(large))


def _can_be_cut(root: Node) -> bool:
    """A concatenation of long runs can, so that its reader finds each in cache, as in decoding."""
    if root.op != "concatenate":
        return root.op not in STANDALONE
    run = math.prod(root.tensor.shape[root.attrs["axis"] :]) * root.tensor.dtype.bytes
    return run >= BAND_BLOCK_BYTES and len(root.operands) == 2


def _separable(region: Region, node: Node) -> Ints:
    """The leading extents of `node` that blocks may cut and still read their input in long runs."""
    shape = node.tensor.shape
    if node.op == "concatenate":
        return shape[: node.attrs["axis"]]
    if node.op == "dot":
        last = region.nodes[node.operands[1]].tensor.rank - 1
        is_columnwise = last not in node.attrs["batch"][1] + node.attrs["contract"][1]
    elif node.op == "reduce":
        is_columnwise = region.nodes[node.operands[0]].tensor.rank - 1 not in node.attrs["axes"]
    else:
        return shape
    if not (is_columnwise and shape):
        return shape
    runs, rest = divmod(shape[-1], _SHORTEST_RUN)
    return *shape[:-1], 1 if rest else runs


def _cuts(shape: Ints) -> set[int]:
    """The block counts that cut `shape` into equal, contiguous boxes."""
    cuts, outer = set[int](), 1
    for extent in shape if 0 not in shape else ():
        small = [n for n in range(1, min(math.isqrt(extent), _MOST_BLOCKS) + 1) if extent % n == 0]
        cuts |= {outer * part for n in small for part in (n, extent // n)}
        outer *= extent
    rows = math.prod(shape[:-1]), math.prod(shape)  # of a matrix or of its sums, for a chain
    return {cut for cut in cuts if cut <= _MOST_BLOCKS or cut in rows}


def _grains(region: Region, kernel: Kernel) -> dict[int, int]:
    """The grain of each input: the kernel reads it locally for each T that divides its grain."""
    if not _can_be_cut(region.nodes[kernel.root]):
        return dict.fromkeys(kernel.inputs, 1)
    grains = {kernel.root: 0}
    for value in sorted(kernel.fused, reverse=True):
        node = region.nodes[value]
        for position, operand in enumerate(node.operands):
            grain = 0
            if node.op not in POINTWISE and node.op != "reshape":
                shape = region.nodes[operand].tensor.shape
                grain = _leading(node.tensor.shape, shape, _sources(node, position, len(shape)))
            grains[operand] = math.gcd(grains.get(operand, 0), grains[value], grain)
    return {value: grains[value] or region.nodes[value].tensor.size for value in kernel.inputs}


def _sources(node: Node, position: int, rank: int) -> Sequence[int | None]:
    """For each leading axis of the result, the operand's axis with the same index, if any."""
    attrs = node.attrs
    match node.op, position:
        case "transpose", _:
            return list(attrs["permutation"])
        case "broadcast", _:
            return [
                attrs["axes"].index(a) if a in attrs["axes"] else None
                for a in range(node.tensor.rank)
            ]
        case "reduce", 0:
            return other_axes(rank, attrs["axes"])
        case "dot", side:
            batch = attrs["batch"][side]
            return [*batch, *other_axes(rank, batch + attrs["contract"][side]) * (1 - side)]
        case "reverse" | "windows", _:
            return [None if axis in attrs["axes"] else axis for axis in range(rank)]
        case "pad", 0:
            return [None if attrs["low"][axis] else axis for axis in range(rank)]
        case ("slice" | "dynamic_slice", 0) | ("concatenate", _):
            return range(rank)  # an axis that has kept its extent is whole
    return []


def _leading(result: Ints, operand: Ints, sources: Sequence[int | None]) -> int:
    """The product of the leading extents that the result and the operand share."""
    size, axes = 1, (axis for axis, extent in enumerate(operand) if extent != 1)
    for extent, source in zip(result, sources, strict=False):
        if extent != 1:
            if source is None or source != next(axes, None) or operand[source] != extent:
                break
            size *= extent
    return size
