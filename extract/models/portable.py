"""The `portable` cost model: estimated nanoseconds for text that another compiler runs.

It takes `cpu`'s kernels, and assumes only what tensor compilers have in common:

1. A product is a library call, made once for each matrix of its batch. Nothing fuses into it, so it
   reads dense operands from memory and stores its result. In `tanh(dot(slice(x), w))`, the slice
   is copied and the tanh is a pass of its own.
2. Reordering memory is a copy. That is a transpose that moves the minor axis, unless only products
   read it, and an operand whose batch axes do not lead or whose summed axes are out of order.
   It takes twice as long if arithmetic fuses into it.
3. No transpose is certain to be free, so each costs a little.
4. The library has no product of integers, so that is a plain loop.
5. Memory is allocated anew on each call, so a large array that a loop holds costs page faults.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

from eqsat.codegen.cost.strides import operand_strides, row_major
from eqsat.codegen.machine import CACHE_BYTES, GEMM_FMA, LOOP_FMA, PER_CACHED_BYTE, STRIDED_ACCESS
from eqsat.extract.models.cpu import CpuCost, permutes_axes
from eqsat.ir.axes import pick
from eqsat.ir.graph import Node, Region
from eqsat.ir.ops import ELEMENTWISE, VIEWS
from eqsat.ir.types import DType, Type, as_tensor, parts_of
from eqsat.ir.work import PRODUCTS, step_count

_PER_LIBRARY_CALL, _PER_THREADED_CALL, _THREADING_SHARE = 50.0, 10_000.0, 0.5
_PER_FRESH_BYTE = 0.7  # for its page fault
_PER_COPIED_BYTE = 2 * PER_CACHED_BYTE  # a read and a write
_PER_REORDERED_ELEMENT = 2 * STRIDED_ACCESS
_PER_TRANSPOSE, _PER_TRANSPOSED_BYTE = 300.0, PER_CACHED_BYTE / 8


class PortableCost(CpuCost):
    name = "portable"

    def overhead(self, node: Node, operand_types: Sequence[Type]) -> float:
        cost = super().overhead(node, operand_types)
        if permutes_axes(node):
            cost += _PER_TRANSPOSE + _PER_TRANSPOSED_BYTE * as_tensor(operand_types[0]).bytes
        if node.op == "dot":
            cost += _calls_cost(node, operand_types) + _interleaving_cost(node, operand_types)
        if node.op == "while":
            held = (max(0, as_tensor(type).bytes - CACHE_BYTES) for type in operand_types)
            cost += _PER_FRESH_BYTE * sum(held)
        if node.op in ("dot", "convolution") and node.tensor.dtype is DType.i32:
            cost += LOOP_FMA * step_count(node, operand_types)
        return cost

    def block_cost(self, region: Region) -> float:
        nodes, reordered = region.nodes, _reordered(region)
        multiplied = {value for node in nodes if node.op in PRODUCTS for value in node.operands}
        unfused = _sliced_operands(region) | _results_with_epilogues(region)
        unfused |= reordered & multiplied
        copied = sum(part.bytes for value in unfused for part in parts_of(nodes[value].type))
        moved = sum(nodes[value].tensor.size for value in reordered)
        moved += sum(nodes[value].tensor.size for value in _with_arithmetic(region, reordered))
        copies = _PER_COPIED_BYTE * copied + _PER_REORDERED_ELEMENT * moved
        return super().block_cost(region) + copies


def _calls_cost(dot: Node, operand_types: Sequence[Type]) -> float:
    """A large matrix is also handed to threads."""
    if not (batch := dot.attrs["batch"][0]):
        return 0.0
    calls = math.prod(dot.tensor.shape[: len(batch)])
    threading = _THREADING_SHARE * GEMM_FMA * step_count(dot, operand_types)
    return _PER_LIBRARY_CALL * calls + min(_PER_THREADED_CALL * calls, threading)


def _interleaving_cost(dot: Node, operand_types: Sequence[Type]) -> float:
    """The copy of an operand whose summed axes are in another order than its partner's."""
    summed = [right for _, right in sorted(zip(*dot.attrs["contract"], strict=True))]
    smaller = min(as_tensor(type).size for type in operand_types)
    return 0.0 if summed == sorted(summed) else _PER_REORDERED_ELEMENT * smaller


def _sliced_operands(region: Region) -> set[int]:
    """The slices that products read, and whose elements are not contiguous."""
    read = {value for node in region.nodes if node.op in PRODUCTS for value in node.operands}
    scattered = set[int]()
    for value in reversed(range(len(region.nodes))):
        node = region.nodes[value]
        if value in read and node.op in VIEWS:
            read.update(node.operands)
            if node.op == "slice":
                own, source = row_major(node.tensor.shape), region.nodes[node.operands[0]].tensor
                if operand_strides(node, 0, source.shape, own) != own:
                    scattered.add(value)
    return scattered


def _results_with_epilogues(region: Region) -> set[int]:
    """The products that an elementwise op reads, directly or through views."""
    products: dict[int, int] = {}  # for each value that is one or a view of one
    found = set[int]()
    for value, node in enumerate(region.nodes):
        sources = [products[operand] for operand in node.operands if operand in products]
        if node.op in PRODUCTS:
            products[value] = value
        elif node.op in VIEWS and sources:
            products[value] = sources[0]
        elif node.op in ELEMENTWISE:
            found.update(sources)
    return found


def _reordered(region: Region) -> set[int]:
    """The values that are copied into another order of axes."""
    nodes, found = region.nodes, set[int]()
    for node in nodes:
        if node.op == "dot":
            for value, batch in zip(node.operands, node.attrs["batch"], strict=True):
                while (view := nodes[value]).op == "transpose":
                    value, batch = view.operands[0], pick(view.attrs["permutation"], batch)
                if batch and max(batch) >= len(batch):
                    found.add(value)
        elif node.op not in PRODUCTS:
            found.update(value for value in node.operands if _moves_minor_axis(nodes[value]))
    return found


def _with_arithmetic(region: Region, reordered: set[int]) -> set[int]:
    """The transposes of an elementwise op, or whose reader has no other whole operand."""
    nodes = region.nodes
    transposes = {value for value in reordered if _moves_minor_axis(nodes[value])}
    found = {value for value in transposes if nodes[nodes[value].operands[0]].op in ELEMENTWISE}
    for node in nodes if transposes else ():
        if node.op in ELEMENTWISE:
            whole = {x for x in node.operands if x in transposes or nodes[x].op != "broadcast"}
            found |= whole if whole <= transposes else set()
    return found


def _moves_minor_axis(node: Node) -> bool:
    """A broadcast can spell a transpose too."""
    order = node.attrs.get({"transpose": "permutation", "broadcast": "axes"}.get(node.op, ""), ())
    return bool(order) and order[-1] != max(order)
