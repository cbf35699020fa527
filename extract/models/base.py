"""The base class of cost models."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence

from eqsat.extract.models.trip_counts import body_runs
from eqsat.ir.graph import Node, Region
from eqsat.ir.types import Type


class CostModel(ABC):
    """Prices nodes and regions. `node_cost` and `block_cost` exclude nested bodies."""

    name: str

    def __init__(self) -> None:
        self._program_costs: dict[Region, float] = {}

    @abstractmethod
    def node_cost(self, node: Node, operand_types: Sequence[Type]) -> float:
        """The cost of one node, not knowing its neighbours. It guides the search."""

    def weight(self, node: Node, operand_types: Sequence[Type]) -> float:
        """About how much rewriting this node could save, which decides where rules are tried."""
        return self.node_cost(node, operand_types)

    def block_cost(self, region: Region) -> float:
        """The cost of a region's nodes together. It decides among the search's candidates."""
        return sum(self.node_cost(node, region.operand_types(node)) for node in region.nodes)

    @property
    def is_additive(self) -> bool:
        """Whether a region's cost is the sum of its node costs."""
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
        """The cost of a region and its nested bodies. `program_cost` memoizes this."""
        bodies = sum(self.bodies_cost(node, runs) for node, runs in body_runs(region))
        return self.block_cost(region) + bodies
