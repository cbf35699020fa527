"""A saturated e-graph as plain data: what saturation hands to extraction."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from eqsat.ir.graph import Node, Region
from eqsat.ir.types import Ints, TensorType, Type


@dataclass(frozen=True, repr=False)
class Snapshot:
    """An immutable e-graph. An e-class is an index, and an e-node a `Node` over e-classes.

    Numbering and order depend on the content alone. The first e-node of each e-class reads only
    earlier e-classes.
    """

    parameters: tuple[TensorType, ...]
    classes: tuple[tuple[Node, ...], ...]
    roots: Ints
    origin: tuple[tuple[int, Node], ...]  # the e-class and e-node of each node of the input

    @cached_property
    def node_count(self) -> int:
        return sum(map(len, self.classes))

    def operand_types(self, node: Node) -> tuple[Type, ...]:
        return tuple(self.classes[operand][0].type for operand in node.operands)

    def find(self, region: Region) -> list[int | None]:
        """The e-class of each value of a region over the same parameters, where there is one."""
        eclasses = {
            (node.op, node.attrs, node.operands): eclass
            for eclass, nodes in enumerate(self.classes)
            for node in nodes
        }
        found: list[int | None] = []
        for node in region.nodes:
            key: Any = node.op, node.attrs, tuple(found[operand] for operand in node.operands)
            found.append(eclasses.get(key))
        return found

    def __repr__(self) -> str:
        return f"<e-graph of {len(self.classes)} e-classes and {self.node_count} e-nodes>"
