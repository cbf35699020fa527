"""What a cost model is."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence

from eqsat.ir.graph import Node, Region
from eqsat.ir.types import Type


class CostModel(ABC):
    @abstractmethod
    def node_cost(self, node: Node, operand_types: Sequence[Type]) -> float:
        """The cost of one node, not knowing its neighbours. It guides the search."""

    def program_cost(self, region: Region) -> float:
        """The cost of a whole region. It picks among the candidates that the search finds."""
        return sum(self.node_cost(node, region.operand_types(node)) for node in region.nodes)
