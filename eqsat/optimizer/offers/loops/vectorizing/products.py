"""Products and solves whose matrix all trips share: the trips become more rows or columns."""

from __future__ import annotations

from eqsat.ir.axes import other_axes, replaced
from eqsat.ir.building.tensor import Tensor
from eqsat.ir.graph import Node
from eqsat.optimizer.offers.loops.vectorizing.lanes import Lanes

SOLVES = frozenset(["solve", "triangular_solve", "lu_solve"])


def with_shared_matrix(node: Node, operands: list[Lanes]) -> Tensor | None:
    """The result for all trips, or None if `node` is no such op."""
    varies = [operand.varies for operand in operands]
    tensors = [operand.tensor for operand in operands]
    if node.op == "dot" and not all(varies):
        return _dot(node, tensors, varies.index(True))
    if node.op in SOLVES and not any(varies[:-1]):
        return _solve(node, tensors)
    if node.op == "convolution" and not varies[1] and node.attrs["batch_groups"] == 1:
        return _convolution(node, *tensors)
    return None


def _moved(x: Tensor, source: int, place: int) -> Tensor:
    order = list(other_axes(len(x.shape), [source]))
    order.insert(place, source)
    return x.transpose(order)


def _dot(node: Node, operands: list[Tensor], side: int) -> Tensor:
    attrs = dict(node.attrs)
    for role in ("batch", "contract"):
        attrs[role] = tuple(tuple(a + (s == side) for a in attrs[role][s]) for s in (0, 1))
    batch = len(attrs["batch"][0])
    rows = len(operands[0].shape) - batch - len(attrs["contract"][0])
    product = operands[0].op("dot", operands[1], **attrs)
    return _moved(product, batch + side * rows, 0)


def merged(x: Tensor, axis: int) -> Tensor:
    """The axis of trips merged into this axis of a trip's tensor."""
    count, *shape = x.shape
    return _moved(x, 0, axis).reshape(*replaced(tuple(shape), axis, count * shape[axis]))


def _unmerged(x: Tensor, axis: int, count: int) -> Tensor:
    return _moved(x.reshape(*replaced(x.shape, axis, count, x.shape[axis] // count)), axis, 0)


def _solve(node: Node, operands: list[Tensor]) -> Tensor:
    matrix, *others, sides = operands
    axis = node.tensor.rank - (1 if node.attrs.get("left", True) else 2)
    solved = matrix.op(node.op, *others, merged(sides, axis), **node.attrs)
    return _unmerged(solved, axis, sides.shape[0])


def _convolution(node: Node, images: Tensor, kernel: Tensor) -> Tensor:
    result = merged(images, node.attrs["lhs_axes"][0]).op(node.op, kernel, **node.attrs)
    return _unmerged(result, node.attrs["result_axes"][0], images.shape[0])
