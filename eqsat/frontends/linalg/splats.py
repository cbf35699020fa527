"""Tensors that hold one scalar everywhere, such as the result of `linalg.fill`."""

from __future__ import annotations

from eqsat.ir.building.tensor import Tensor
from eqsat.ir.ops import VIEWS
from eqsat.ir.types import Ints

_MOST_VIEWS = 8  # to look through, so that a long chain of them takes linear time


def uniform(x: Tensor) -> Tensor | None:
    """The scalar that fills it, if it was made from one."""
    for _ in range(_MOST_VIEWS):
        if not x.shape or (node := x.builder.nodes[x.value]).op not in VIEWS:
            break
        x = Tensor(x.builder, node.operands[0])
    if not x.shape:
        return x
    return x.full(x.literal.data) if x.literal and x.literal.is_splat else None


def filled(scalar: Tensor, shape: Ints) -> Tensor:
    if scalar.literal:
        return scalar.full(scalar.literal.data, shape)
    return scalar.broadcast(shape, ()) if shape else scalar
