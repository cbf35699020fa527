"""Builds regions, inferring and checking each node's type as it is added."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

from eqsat.errors import Error
from eqsat.ir.graph import Attrs, Node, Region
from eqsat.ir.literal import Literal
from eqsat.ir.ops import OPS
from eqsat.ir.rewriter import map_nodes
from eqsat.ir.types import Ints, TensorType

MAX_OPS = 2_000_000  # inlining nested calls can grow a program exponentially


@lru_cache(maxsize=1 << 14)
def _parameter(index: int, type: TensorType) -> Node:
    return Node("parameter", (), OPS["parameter"].bind({"index": index, "type": type}), type)


@lru_cache(maxsize=1 << 12)
def _projection(index: int) -> Attrs:
    return OPS["project"].bind({"index": index})


class Builder:
    """A region under construction. A value is a node's position, so parameter `i` is value `i`."""

    def __init__(self, parameters: Iterable[TensorType]) -> None:
        self.parameters = tuple(parameters)
        self.nodes = [_parameter(index, type) for index, type in enumerate(self.parameters)]

    def add(self, op: str, *operands: int, **attributes: Any) -> int:
        return self.append(op, operands, OPS[op].bind(attributes))

    def append(self, op: str, operands: Ints, attrs: Attrs) -> int:
        type = OPS[op].result_type([self.nodes[operand].type for operand in operands], attrs)
        self.nodes.append(Node(op, operands, attrs, type))
        return len(self.nodes) - 1

    def copy(self, node: Node, operands: Ints) -> int:
        """Appends `node` without type inference. `operands` must have its old operands' types."""
        self.nodes.append(Node(node.op, operands, node.attrs, node.type))
        return len(self.nodes) - 1

    def copy_mapped(self, node: Node, values: Mapping[int, int]) -> int:
        """Copies a node of another region or an e-graph, whose operands `values` translates."""
        return self.copy(node, tuple([values[operand] for operand in node.operands]))

    def constant(self, value: Literal) -> int:
        return self.add("constant", value=value)

    def add_with_regions(
        self, op: str, operands: Sequence[int], regions: Iterable[Region], **attributes: Any
    ) -> Ints:
        return self.results(self.add(op, *operands, regions=tuple(regions), **attributes))

    def results(self, value: int) -> Ints:
        """The tensors that a node makes: itself, or its projections."""
        type = self.nodes[value].type
        if isinstance(type, TensorType):
            return (value,)
        start = len(self.nodes)
        self.nodes += [
            Node("project", (value,), _projection(i), t) for i, t in enumerate(type.parts)
        ]
        return tuple(range(start, len(self.nodes)))

    def inline(self, region: Region, arguments: Sequence[int]) -> Ints:
        if len(self.nodes) + region.op_count > MAX_OPS:
            raise Error(f"the inlined program is beyond the limit of {MAX_OPS:,} ops")
        return map_nodes(region, arguments, lambda _, node, operands: self.copy(node, operands))

    def type(self, value: int) -> TensorType:
        return self.nodes[value].tensor

    def finish(self, results: Iterable[int]) -> Region:
        return Region(self.parameters, tuple(self.nodes), tuple(results))
