"""The time of a kernel in nanoseconds, as a roofline model of the machine in machine.py.

The estimate is the greater of compute time and memory time, plus half of the lesser, plus the
overheads of the call and of threading.

Example: a + b on f32[1024] has an add, two loads and a store for each element, at 0.02 ns each:
82 ns. It moves 12 KiB of cached memory: 307 ns. That makes 307 + 82 / 2 = 348 ns, and 388 ns with
a tenth for threading and 5 ns for the call.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from eqsat.codegen.cost.op_times import (
    compute_time,
    gemm_time,
    memory_time,
    packings,
    step_time,
)
from eqsat.codegen.cost.strides import Strides, operand_strides, row_major
from eqsat.codegen.machine import (
    FORK_JOIN,
    HORIZONTAL_SUM,
    KERNEL_CALL,
    LANES,
    SIMPLE_OP,
    STRIDED_ACCESS,
    STRIDED_STORE,
)
from eqsat.codegen.schedule.fusion import (
    POINTWISE,
    STANDALONE,
    Kernel,
    gemm_shape,
    updated_operands,
)
from eqsat.ir.axes import other_axes, pick
from eqsat.ir.graph import Node, Region
from eqsat.ir.types import Ints, parts_of
from eqsat.ir.work import tensors

_EXPOSED = 0.5  # of the lesser of arithmetic and memory traffic, which overlap only in part
_FORK_JOIN_SHARE = 0.1  # bounds the threading overhead, since a short kernel runs on one thread


def kernel_time(region: Region, kernel: Kernel) -> float:
    nodes, nests = region.nodes, _Nests(region, kernel)
    root = nodes[kernel.root]
    if root.op in STANDALONE:
        # An update is taken to be in place, unless its operand has yet to be computed.
        updated = updated_operands(root)
        read = [v for n, v in enumerate(root.operands) if n >= updated or v not in kernel.inputs]
        compute = sum(map(nests.whole, read)) + compute_time(root, region.operand_types(root))
        written = [nodes[value].tensor for value in read] if updated else parts_of(root.type)
    else:
        compute, written = nests.whole(kernel.root), [root.tensor]
    if kernel.anchor is not None:
        compute += _anchor_time(nests, nodes[kernel.anchor], region)
    traffic = sum(memory_time(type.bytes) for type in written) + nests.reading_time
    time = max(compute, traffic) + _EXPOSED * min(compute, traffic)
    return KERNEL_CALL + time + min(FORK_JOIN, _FORK_JOIN_SHARE * time)


def _anchor_time(nests: _Nests, anchor: Node, region: Region) -> float:
    types = region.operand_types(anchor)
    shapes = [type.shape for type in tensors(types)]
    if anchor.op == "reduce":
        reads = [(anchor.operands[0], row_major(shapes[0]))]
        return nests.time(shapes[0], reads, step_time(anchor, types), anchor.attrs["axes"])

    # The loops of a dot are its batch, row, column and contracted axes.
    batch, contract = anchor.attrs["batch"], anchor.attrs["contract"]
    rows, columns = (other_axes(len(shapes[s]), batch[s] + contract[s]) for s in (0, 1))
    left, right = map(row_major, shapes)
    on_left = pick(left, batch[0] + rows) + (0,) * len(columns) + pick(left, contract[0])
    on_right = pick(right, batch[1]) + (0,) * len(rows) + pick(right, columns + contract[1])
    if not (gemm := gemm_shape(anchor, types)):
        extents = anchor.tensor.shape + pick(shapes[0], contract[0])
        reads = list(zip(anchor.operands, (on_left, on_right), strict=True))
        summed = range(anchor.tensor.rank, len(extents))
        return nests.time(extents, reads, step_time(anchor, types), summed)
    # A GEMM reads the left operand along its sum, and packs the right along its columns.
    packing = 0.0
    for side, (along, times) in enumerate(((contract[0], 1), (columns, packings(gemm)))):
        read = anchor.operands[side], row_major(shapes[side])
        packing += times * nests.time(shapes[side], [read], side * SIMPLE_OP, along=along)
    return gemm_time(anchor, gemm, types) + packing


class _Read(NamedTuple):
    value: int
    strides: Strides
    path: int  # the last op that shifted the position; elements on other paths are computed again


class _Nests:
    """Times the loop nests of one kernel, and counts the elements that they read."""

    def __init__(self, region: Region, kernel: Kernel) -> None:
        self._region = region
        self._anchor = kernel.anchor
        self._reads = dict.fromkeys(kernel.inputs, 0)

    @property
    def reading_time(self) -> float:
        """The memory time of the loads. Part of a tensor is as likely cached as the whole."""
        types = ((self._region.nodes[value].tensor, n) for value, n in self._reads.items())
        return sum(
            memory_time(type.bytes) * min(1, n / type.size) for type, n in types if type.size
        )

    def whole(self, value: int) -> float:
        """The time to compute all of `value` and store it."""
        shape = self._region.nodes[value].tensor.shape
        return self.time(shape, [(value, row_major(shape))], stores=True)

    def time(
        self,
        extents: Ints,
        starts: Iterable[tuple[int, Strides]],
        step: float = 0.0,
        summed: Sequence[int] = (),
        along: Sequence[int] | None = None,
        stores: bool = False,
    ) -> float:
        """The time of a nest, vectorized along its cheapest loop as the code generator does."""
        if not (trips := math.prod(extents)):
            return 0.0
        arithmetic, accesses = self._walk(starts, trips)
        arithmetic += step
        accesses += [row_major(extents)] * stores
        loops = [axis for axis, extent in enumerate(extents) if extent > 1]

        def element_time(axis: int) -> float:
            run = _merged_extent(axis, loops, extents, accesses, summed)
            waste = math.ceil(run / LANES) * LANES / run
            strided = sum(strides[axis] not in (0, 1) for strides in accesses)
            finish = HORIZONTAL_SUM / run if axis in summed else 0.0
            return (
                (arithmetic + SIMPLE_OP * len(accesses)) * waste + strided * STRIDED_ACCESS + finish
            )

        choices = loops if along is None else [axis for axis in along if axis in loops][-1:]
        if not choices:
            return trips * arithmetic * LANES
        best = min(reversed(choices), key=element_time)
        # A contraction chooses by its loads alone, and stores its results however they then lie.
        kept = [axis for axis in loops if axis not in summed]
        is_scattered = step and along is None and best in kept[:-1]
        results = math.prod(extents[axis] for axis in kept)
        return trips * element_time(best) + (results * STRIDED_STORE if is_scattered else 0.0)

    def _walk(
        self, starts: Iterable[tuple[int, Strides]], trips: int
    ) -> tuple[float, list[Strides]]:
        """The arithmetic of one trip, and the strides of its loads."""
        region, arithmetic, loads = self._region, 0.0, []
        pending = [_Read(value, strides, 0) for value, strides in starts]
        seen: set[_Read] = set()
        while pending:
            read = pending.pop()
            if read in seen or read.value == self._anchor:
                continue
            seen.add(read)
            node = region.nodes[read.value]
            if read.value in self._reads:
                self._reads[read.value] += trips
                loads += [read.strides] * any(read.strides)
            elif node.op in POINTWISE:
                arithmetic += step_time(node, region.operand_types(node))
                pending += [_Read(each, read.strides, read.path) for each in node.operands]
            else:
                path = read.path if node.op in ("transpose", "reshape", "broadcast") else read.value
                for position, operand in enumerate(node.operands):
                    source = region.nodes[operand].tensor.shape
                    strides = operand_strides(node, position, source, read.strides)
                    pending.append(_Read(operand, strides, path))
        return arithmetic, loads


def _merged_extent(
    axis: int, loops: list[int], extents: Ints, accesses: list[Strides], summed: Sequence[int]
) -> int:
    """The trip count of a loop once coalesced with the outer loops that continue its accesses."""
    run = extents[axis]
    for outer in reversed(loops[: loops.index(axis)]):
        continues = all(strides[outer] == strides[axis] * run for strides in accesses)
        if not continues or (outer in summed) != (axis in summed):
            break
        run *= extents[outer]
    return run
