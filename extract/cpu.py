"""The `cpu` cost model: estimated nanoseconds on the native backend."""

from __future__ import annotations

from collections.abc import Sequence

from eqsat.codegen.estimate import KERNEL_CALL, PER_BYTE, compute_time, kernel_time
from eqsat.codegen.plan import CONTRACTIONS, is_computed, plan_kernels
from eqsat.extract.cost import CostModel
from eqsat.ir.graph import Node, Region
from eqsat.ir.redundancy import without_redundancy
from eqsat.ir.types import Type, as_tensor

# Of two equally fast programs the shorter wins. Transposes and contractions are the first to go:
# they are free only as long as the compiler that reads the text fuses them as ours does.
_PER_OP = 1.0
_PER_CONTRACTION = 4.0
_PER_TRANSPOSED_BYTE = PER_BYTE / 8
_ASSUMED_TRIPS = 10


class CpuCost(CostModel):
    def __init__(self) -> None:
        self._region_costs: dict[Region, float] = {}

    def node_cost(self, node: Node, operand_types: Sequence[Type]) -> float:
        """Charges memory traffic only for the values that are stored whatever surrounds them."""
        cost = self._outside_kernels(node) + compute_time(node, operand_types)
        if node.op in CONTRACTIONS:
            stored = [node.type, *(operand_types if node.op == "dot" else ())]
            cost += KERNEL_CALL + PER_BYTE * sum(as_tensor(type).bytes for type in stored)
        elif node.op == "constant" and not is_computed(node):
            cost += PER_BYTE * node.tensor.bytes
        return cost

    def program_cost(self, region: Region) -> float:
        if region not in self._region_costs:
            compiled = without_redundancy(region)
            kernels = sum(kernel_time(compiled, each) for each in plan_kernels(compiled).values())
            self._region_costs[region] = kernels + sum(map(self._outside_kernels, region.nodes))
        return self._region_costs[region]

    def _outside_kernels(self, node: Node) -> float:
        match node.op:
            case "parameter" | "project":
                return 0.0
            case "transpose":
                return _PER_OP + _PER_TRANSPOSED_BYTE * node.tensor.bytes
            case "dot" | "reduce":
                return _PER_CONTRACTION
            case "while":
                return _PER_OP + _ASSUMED_TRIPS * sum(map(self.program_cost, node.attrs.regions))
            case "if":
                return _PER_OP + sum(map(self.program_cost, node.attrs.regions)) / 2
        return _PER_OP
