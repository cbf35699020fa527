"""The `cpu` cost model: estimated nanoseconds on the native backend."""

from __future__ import annotations

import math
from collections.abc import Sequence

from eqsat.codegen.cost.estimate import kernel_time
from eqsat.codegen.cost.op_times import compute_time, memory_time
from eqsat.codegen.cost.strides import operand_strides, row_major
from eqsat.codegen.lowering import lower
from eqsat.codegen.machine import KERNEL_CALL, STRIDED_ACCESS
from eqsat.codegen.schedule.fusion import Kernel, gemm_shape, is_computed, plan_kernels
from eqsat.extract.models.base import CostModel
from eqsat.extract.models.trip_counts import body_runs
from eqsat.ir.builder import Builder
from eqsat.ir.graph import Node, Region
from eqsat.ir.ops import ELEMENTWISE, VIEWS
from eqsat.ir.types import Type
from eqsat.ir.work import CARRIERS, bytes_moved, step_count, tensors

# Tie-breakers, in nanoseconds: of two equally fast programs the simpler wins. A broadcast can spell
# a splat, a reshape or a transpose, but should not.
_PER_OP = {"parameter": 0.0, "project": 0.0, "broadcast": 1.25, "dot": 4.0, "reduce": 4.0}
_PER_PERMUTATION = 4.0
# Nothing fuses with these, and they are not lowered: bodies are costed apart, opaque ops and
# callbacks have no code, an FFT's tables would take memory that grows with its length, and the
# retries of a shifted Cholesky hardly ever run.
_UNLOWERED = ("fft", "shifted_cholesky")
_CUTS = ("while", "if", "case", "opaque", "callback", *_UNLOWERED)


class CpuCost(CostModel):
    name = "cpu"

    def node_cost(self, node: Node, operand_types: Sequence[Type]) -> float:
        """Charges memory traffic only for the values that are stored whatever surrounds them."""
        cost = self.overhead(node, operand_types) + compute_time(node, operand_types)
        if node.op == "constant" and not is_computed(node):
            return cost + memory_time(node.tensor.bytes)
        if node.op in ELEMENTWISE or node.op in CARRIERS or not node.operands:
            return cost
        cost += STRIDED_ACCESS * _strided_reads(node, operand_types)
        if node.op in VIEWS or node.op == "dynamic_slice":
            return cost
        return cost + KERNEL_CALL + memory_time(bytes_moved(node, operand_types))

    def weight(self, node: Node, operand_types: Sequence[Type]) -> float:
        """An elementwise op may turn out to be stored."""
        stored = memory_time(node.tensor.bytes) if node.op in ELEMENTWISE else 0.0
        return self.node_cost(node, operand_types) + stored

    def block_cost(self, region: Region) -> float:
        lowered = lower(_without_cuts(region))
        kernels = sum(self.kernel_cost(lowered, each) for each in plan_kernels(lowered).values())
        new_loops = sum(self.bodies_cost(node, runs) for node, runs in body_runs(lowered))
        others = (
            (self.node_cost if node.op in _CUTS else self.overhead)(
                node, region.operand_types(node)
            )
            for node in region.nodes
        )
        return kernels + new_loops + sum(others)

    def overhead(self, node: Node, operand_types: Sequence[Type]) -> float:
        """What an op costs beside the kernels that compute it."""
        return _PER_OP.get(node.op, 1.0) + _PER_PERMUTATION * permutes_axes(node)

    def kernel_cost(self, region: Region, kernel: Kernel) -> float:
        return kernel_time(region, kernel)

    def bodies_cost(self, node: Node, runs: Sequence[float]) -> float:
        """A body of scalars is part of its op's kernel."""
        return super().bodies_cost(node, runs) if node.op in CARRIERS else 0.0


def _without_cuts(region: Region) -> Region:
    """What the `_CUTS` make become parameters, and what they read become results."""
    cuts = {value: node for value, node in enumerate(region.nodes) if node.op in _CUTS}
    if not cuts:
        return region
    given = [
        value
        for value, node in enumerate(region.nodes)
        if node.op in ("parameter", *_UNLOWERED)
        or (node.op == "project" and node.operands[0] in cuts)
    ]
    builder = Builder(region.nodes[value].tensor for value in given)
    values = {value: place for place, value in enumerate(given)}
    for value, node in enumerate(region.nodes):
        if value not in values and value not in cuts:
            values[value] = builder.copy_mapped(node, values)
    read = [operand for node in cuts.values() for operand in node.operands]
    return builder.finish(values[value] for value in (*region.results, *read))


def permutes_axes(node: Node) -> bool:
    order = node.attrs["axes"] if node.op == "broadcast" else ()
    return node.op == "transpose" or list(order) != sorted(order)


def _strided_reads(node: Node, operand_types: Sequence[Type]) -> float:
    """Elements that an op reads far apart, if its operands are stored."""
    operands = tensors(operand_types)
    if node.op in VIEWS:
        own = row_major(node.tensor.shape)
        strides = operand_strides(node, 0, operands[0].shape, own)
        is_strided = 1 in own and strides[own.index(1)] not in (0, 1)
        return min(operands[0].size, node.tensor.size) * is_strided
    if node.op != "dot":
        return 0
    contiguous = [_contiguous_role(node, side, operands[side].shape) for side in (0, 1)]
    if gemm_shape(node, operand_types):
        wanted = zip(operands, contiguous, ("contract", "free"), strict=True)
        return sum(operand.size for operand, role, best in wanted if role != best)
    # A thin dot runs along an axis that is contiguous in each operand that has it.
    if set(contiguous) <= {"batch", None}:
        is_last = math.prod(node.tensor.shape[len(node.attrs["batch"][0]) :]) == 1
        return 0 if is_last else node.tensor.size
    agree = "free" in contiguous or None in contiguous or contiguous[0] == contiguous[1]
    return 0 if agree else step_count(node, operand_types)


def _contiguous_role(dot: Node, side: int, shape: tuple[int, ...]) -> str | None:
    strides = row_major(shape)
    if 1 not in strides:
        return None
    roles = (role for role in ("batch", "contract") if strides.index(1) in dot.attrs[role][side])
    return next(roles, "free")
