"""The indices of gathers, scatters and dynamic slices, axis by axis."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from eqsat.ir.axes import pick
from eqsat.ir.building.tensor import Tensor
from eqsat.ir.graph import Node
from eqsat.ir.ops import VIEWS
from eqsat.ir.ops.indexing import Indexing
from eqsat.ir.types import Kind
from eqsat.runtime.faults import Direction, Site

_FORWARDING = VIEWS | {"convert", "concatenate"}


def accesses(node: Node, operands: Sequence[Tensor]) -> Iterator[tuple[Tensor, Site]]:
    """For each axis that the node indexes, the indices along it and their valid range."""
    direction = Direction.READ if node.op in ("gather", "dynamic_slice") else Direction.WRITE
    for axis, indices, window in _starts(node, operands):
        if indices.type.size:
            extent, is_unsigned = operands[0].shape[axis], indices.dtype.kind is Kind.UNSIGNED
            from_end = not is_unsigned and _counts_from_end(indices, extent)
            yield indices, Site(direction, axis, extent, window, from_end, is_unsigned)


def _starts(node: Node, operands: Sequence[Tensor]) -> Iterator[tuple[int, Tensor, int]]:
    """An axis, the starts along it, and the extent of the window there."""
    match node.op:
        case "dynamic_slice":
            for axis, start in enumerate(operands[1:]):
                yield axis, start, node.attrs["sizes"][axis]
        case "dynamic_update_slice":
            for axis, start in enumerate(operands[2:]):
                yield axis, start, operands[1].shape[axis]
        case "gather" | "scatter" | "scatter_with":
            numbers, vectors = Indexing.of(node.attrs), operands[len(operands) // 2]
            slices = node.tensor.shape if node.op == "gather" else operands[-1].shape
            spanned = numbers.spanned(len(operands[0].shape))
            windows = dict(zip(spanned, pick(slices, numbers.window), strict=True))
            for entry, axis in enumerate(numbers.index_map):
                yield axis, _entry(vectors, numbers, entry), windows.get(axis, 1)


def _entry(vectors: Tensor, numbers: Indexing, entry: int) -> Tensor:
    """That entry of each index vector, from before the entries were stacked if they were."""
    length, node = len(numbers.index_map), vectors.builder.nodes[vectors.value]
    if length == 1:
        return vectors
    if node.op == "concatenate" and node.attrs["axis"] == numbers.index_axis:
        parts = vectors.siblings(node.operands)
        if all(part.shape[numbers.index_axis] == 1 for part in parts):
            return parts[entry]
    return vectors.at(numbers.index_axis, entry)


def _counts_from_end(indices: Tensor, extent: int) -> bool:
    """Whether they are `select(i < 0, i + extent, i)`, as ONNX, NumPy, JAX and PyTorch have it.

    This only words the error, which then has the index as the user gave it.
    """
    nodes = indices.builder.nodes

    def is_extent(node: Node) -> bool:
        return node.op == "constant" and bool((node.attrs["value"].data == extent).any())

    for node in _sources(nodes, [indices.value]):
        if node.op == "select" and nodes[node.operands[0]].op == "compare":
            _, moved, given = node.operands
            terms = nodes[moved].operands
            if nodes[moved].op == "add" and given in terms:
                return any(map(is_extent, _sources(nodes, [x for x in terms if x != given])))
    return False


def _sources(nodes: Sequence[Node], values: Sequence[int]) -> Iterator[Node]:
    """The nodes that compute the elements of these values, before any were moved."""
    pending, seen = list(values), set(values)
    while pending:
        if (node := nodes[pending.pop()]).op in _FORWARDING:
            pending += [operand for operand in node.operands if operand not in seen]
            seen.update(node.operands)
        else:
            yield node
