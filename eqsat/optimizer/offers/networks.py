"""Reads a tree of dots, products, sums and views as a tensor network: one einsum.

The tree of `sum((a @ b)[:, :, None] * c, 1)` gives `ij,jk,ikl->il`.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from eqsat.ir.axes import other_axes, pick
from eqsat.ir.graph import Node
from eqsat.ir.types import Ints, TensorType
from eqsat.optimizer.offers.offer import Offers

_MOST_NODES = 192  # of one tree; what lies deeper is a factor, and the root of a tree of its own
_WORK_PER_ELEMENT = 8  # that an intermediate costs to store and to read, in multiply-adds
_UNIT = -1  # the label of every axis of extent 1


class Factor(NamedTuple):
    value: int
    labels: Ints  # one for each axis whose extent is not 1


@dataclass
class Network:
    extents: list[int] = field(default_factory=list)  # by label
    factors: list[Factor] = field(default_factory=list)
    inner: set[int] = field(default_factory=set)  # the values that it takes the place of
    precisions: set[str] = field(default_factory=set)
    work: int = 0  # as written

    def labels(self, shape: Ints) -> Ints:
        """New ones."""
        start = len(self.extents)
        self.extents += shape
        return tuple(_UNIT if n == 1 else label for label, n in enumerate(shape, start))

    def size(self, labels: Iterable[int]) -> int:
        return math.prod(self.extents[label] for label in set(labels) - {_UNIT})

    def cost(self, read: Iterable[int], written: Iterable[int]) -> int:
        return self.size(read) + _WORK_PER_ELEMENT * self.size(written)


def is_multilinear(offers: Offers, node: Node) -> bool:
    """Whether the node is part of an einsum. In 16 bits a new intermediate could overflow."""
    if not isinstance(node.type, TensorType) or node.type.dtype.is_half or not node.type.size:
        return False
    operands = [offers.region.nodes[operand] for operand in node.operands]
    match node.op:
        case "dot":
            is_plain = all(x.tensor.dtype is node.type.dtype and x.tensor.size for x in operands)
            return is_plain and node.attrs["algorithm"] is None and node.type.dtype.bits > 1
        case "reduce":
            is_zero = operands[1].op == "constant" and operands[1].attrs["value"].data == 0
            is_sum = node.attrs["combiner"] == "add" and node.type.dtype.bits > 1
            return bool(is_sum and is_zero and operands[0].tensor.size)
        case "reshape":
            return _long(node.type.shape) == _long(operands[0].tensor.shape)
    return node.op in ("multiply", "transpose", "broadcast")


def _long(shape: Ints) -> Ints:
    return tuple(extent for extent in shape if extent != 1)


def without_units(labels: Iterable[int]) -> Ints:
    return tuple(label for label in labels if label != _UNIT)


def read_network(offers: Offers, network: Network, root: int) -> Ints:
    """Fills `network` from the tree below `root`, and gives the labels of the root's axes."""
    nodes = offers.region.nodes
    wanted = network.labels(nodes[root].tensor.shape)
    pending = [(root, wanted)]
    for value, labels in pending:
        node = nodes[value]
        # A value with other readers is computed anyway, but a view of one costs nothing.
        is_private = value == root or offers.uses[value] == 1
        is_view = node.op in ("transpose", "broadcast", "reshape")
        is_inner = (is_private or is_view) and len(network.inner) < _MOST_NODES
        if not (is_inner and is_multilinear(offers, node)):
            network.factors.append(Factor(value, without_units(labels)))
            continue
        shapes = [nodes[operand].tensor.shape for operand in node.operands]
        operands = list(
            zip(node.operands, _operand_labels(network, node, shapes, labels), strict=False)
        )
        if is_private:
            network.inner.add(value)
            pending += operands
        else:
            network.factors.append(_behind_views(offers, network, *operands[0]))
    return wanted


def _behind_views(offers: Offers, network: Network, value: int, labels: Ints) -> Factor:
    """What a shared view reads, which is computed anyway."""
    nodes = offers.region.nodes
    while nodes[value].op in ("transpose", "broadcast", "reshape"):
        if not is_multilinear(offers, node := nodes[value]):
            break
        shapes = [nodes[value := node.operands[0]].tensor.shape]
        (labels,) = _operand_labels(network, node, shapes, labels)
    return Factor(value, without_units(labels))


def _operand_labels(network: Network, node: Node, shapes: list[Ints], labels: Ints) -> list[Ints]:
    """The labels of the factors that a node reads, from those of its result."""
    attrs, shape = node.attrs, shapes[0]
    match node.op:
        case "transpose":
            return [tuple(labels[attrs["permutation"].index(axis)] for axis in range(len(shape)))]
        case "broadcast":
            placed = zip(shape, pick(labels, attrs["axes"]), strict=True)
            return [tuple(_UNIT if extent == 1 else label for extent, label in placed)]
        case "reshape":
            rest = iter(without_units(labels))
            return [tuple(_UNIT if extent == 1 else next(rest) for extent in shape)]
        case "multiply":
            network.work += network.size(labels)
            return [labels, labels]
        case "reduce":
            summed = network.labels(pick(shape, attrs["axes"]))
            network.work += network.cost(labels + summed, labels)
            return [
                _placed((other_axes(len(shape), attrs["axes"]), labels), (attrs["axes"], summed))
            ]
    network.precisions.add(attrs["precision"])
    summed = network.labels(pick(shape, attrs["contract"][0]))
    network.work += network.cost(labels + summed, labels)
    batch = labels[: len(attrs["batch"][0])]
    free, sides = iter(labels[len(batch) :]), []
    for shape, batching, contracting in zip(shapes, attrs["batch"], attrs["contract"], strict=True):
        own = other_axes(len(shape), batching + contracting)
        groups = (
            (batching, batch),
            (contracting, summed),
            (own, tuple(itertools.islice(free, len(own)))),
        )
        sides.append(_placed(*groups))
    return sides


def _placed(*groups: tuple[Ints, Ints]) -> Ints:
    """The labels in the order of their axes."""
    pairs = (pair for axes, labels in groups for pair in zip(axes, labels, strict=True))
    return tuple(label for _, label in sorted(pairs))
