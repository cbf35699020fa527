"""What a cost model is."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence

from eqsat.extract.models.trip_counts import body_runs
from eqsat.ir.graph import Node, Region
from eqsat.ir.types import Type


class CostModel(ABC):
    """Neither `node_cost` nor `block_cost` includes the bodies of loops and the like."""

    name: str

    def __init__(self) -> None:
        self._program_costs: dict[Region, float] = {}

    @abstractmethod
    def node_cost(self, node: Node, operand_types: Sequence[Type]) -> float:
        """The cost of one node, not knowing its neighbours. It guides the search."""

    def block_cost(self, region: Region) -> float:
        """The cost of the nodes of a region together. It has the last word."""
        return sum(self.node_cost(node, region.operand_types(node)) for node in region.nodes)

    @property
    def is_additive(self) -> bool:
        """Whether the node costs are the whole truth."""
        return type(self).block_cost is CostModel.block_cost

    def bodies_cost(self, node: Node, runs: Sequence[float]) -> float:
        bodies = zip(node.attrs.regions, runs, strict=True)
        return sum(times * self.program_cost(body) for body, times in bodies if times)

    def program_cost(self, region: Region) -> float:
        if region not in self._program_costs:
            self._program_costs[region] = self.total_cost(region)
        return self._program_costs[region]

    def forget(self) -> None:
        self._program_costs.clear()

    def total_cost(self, region: Region) -> float:
        """`program_cost`, for a region that is not worth remembering."""
        bodies = sum(self.bodies_cost(node, runs) for node, runs in body_runs(region))
        return self.block_cost(region) + bodies
