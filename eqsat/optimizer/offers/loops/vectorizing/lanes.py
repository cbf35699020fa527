"""A value on every trip of a loop, and what is known of it before the program runs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from eqsat.ir.ancestry import ancestors
from eqsat.ir.building.tensor import Tensor
from eqsat.ir.graph import Node
from eqsat.ir.ops import ELEMENTWISE, VIEWS
from eqsat.ir.types import Array, Kind, TensorType
from eqsat.reference.interpreter import evaluate

_LARGEST_KNOWN = 1 << 22  # elements
_INDEX_ARITHMETIC = ELEMENTWISE | VIEWS | {"constant", "iota", "concatenate", "gather"}


class Unbatchable(Exception):
    """An op has no form that does all trips at once."""


class Lanes(NamedTuple):
    """If it `varies`, the tensor has a leading axis of trips. Otherwise all trips share it."""

    tensor: Tensor
    varies: bool = False

    def spread(self, count: int) -> Tensor:
        """With the axis of trips."""
        x = self.tensor
        return x if self.varies else x.broadcast_to((count, *x.shape))


class Known:
    """The integers and predicates that follow from constants, among nodes that may grow.

    Index arithmetic is evaluated for all trips, so no spelling of it needs to be recognized.
    """

    def __init__(self, nodes: Sequence[Node]) -> None:
        self._nodes = nodes
        self._arrays: dict[int, Array | None] = {}

    def __getitem__(self, value: int) -> Array | None:
        for each in ancestors(self._nodes, [value], self._arrays, _is_index_arithmetic):
            node = self._nodes[each]
            operands = [array for x in node.operands if (array := self._arrays.get(x)) is not None]
            is_known = _is_index_arithmetic(node) and len(operands) == len(node.operands)
            self._arrays[each] = evaluate(node.op, operands, node.attrs) if is_known else None
        return self._arrays[value]


def _is_index_arithmetic(node: Node) -> bool:
    return (
        node.op in _INDEX_ARITHMETIC
        and isinstance(node.type, TensorType)
        and node.type.dtype.kind in Kind.BITS
        and node.type.size <= _LARGEST_KNOWN
    )


def only_reshapes(nodes: Sequence[Node], node: Node) -> bool:
    """Whether the node has its operand's elements, in their order."""
    if node.op == "broadcast":
        is_in_order = list(node.attrs["axes"]) == sorted(node.attrs["axes"])
        return is_in_order and node.tensor.size == nodes[node.operands[0]].tensor.size
    return node.op == "reshape"


def behind_reshapes(nodes: Sequence[Node], value: int) -> int:
    while only_reshapes(nodes, nodes[value]):
        value = nodes[value].operands[0]
    return value
