"""The cost models that count ops, flops or bytes."""

from __future__ import annotations

from collections.abc import Sequence

from eqsat.extract.models.base import CostModel
from eqsat.ir.graph import Node
from eqsat.ir.types import Type
from eqsat.ir.work import PRODUCTS, bytes_moved, step_count


class SizeCost(CostModel):
    """The number of ops in the printed text. A body counts once, however often it runs."""

    name = "size"

    def node_cost(self, node: Node, operand_types: Sequence[Type]) -> float:
        return float(node.op not in ("parameter", "project"))

    def bodies_cost(self, node: Node, runs: Sequence[float]) -> float:
        return sum(map(self.program_cost, node.attrs.regions))


class FlopsCost(CostModel):
    """Arithmetic on elements of any type. A multiply-add is two, and moving data is free."""

    name = "flops"

    def node_cost(self, node: Node, operand_types: Sequence[Type]) -> float:
        if node.attrs.regions:
            return 0.0
        return float(step_count(node, operand_types)) * (2 if node.op in PRODUCTS else 1)


class BytesCost(CostModel):
    """The memory traffic of an interpreter, which stores every value."""

    name = "bytes"

    def node_cost(self, node: Node, operand_types: Sequence[Type]) -> float:
        return float(bytes_moved(node, operand_types))
