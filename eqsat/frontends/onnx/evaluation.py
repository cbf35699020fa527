"""Computes the constants that a size depends on, where they are too large for constant folding."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from eqsat.ir.builder import Builder
from eqsat.ir.building.tensor import Tensor
from eqsat.ir.types import Array, TensorType
from eqsat.reference.interpreter import run_region

MAX_EVALUATED_ELEMENTS = 1 << 26

# For each parameter that a subgraph captures, what computes its value in the outer graph.
Captured = Mapping[int, Callable[[], Array | None]]


def evaluated(x: Tensor, captured: Captured) -> Array | None:
    """Interprets the nodes that `x` depends on. None if an argument of the model is among them."""
    nodes, needed, pending = x.builder.nodes, set(), [x.value]
    arguments: dict[int, Array] = {}
    while pending:
        if (value := pending.pop()) in needed:
            continue
        needed.add(value)
        node = nodes[value]
        if isinstance(node.type, TensorType) and node.type.size > MAX_EVALUATED_ELEMENTS:
            return None
        if node.op == "parameter":
            if value not in captured or (argument := captured[value]()) is None:
                return None
            arguments[value] = argument
        pending += node.operands
    builder = Builder(map(x.builder.type, arguments))
    copies = {value: position for position, value in enumerate(arguments)}
    for value in sorted(needed - arguments.keys()):
        copies[value] = builder.copy_mapped(nodes[value], copies)
    return run_region(builder.finish([copies[x.value]]), list(arguments.values()))[0]
