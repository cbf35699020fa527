"""The work that no exact rule is expected to remove: dense products and factorizations.

Exact rules make a product cheaper if only part of its result is read, if an operand repeats or is
padded, or if another product equals it. Where none of that holds and products are most of the
time, an e-graph costs more than it can save.

Example: in tanh(x @ w) the product is dense work. In tanh(x @ w)[:8] it is not.
"""

from __future__ import annotations

from collections import Counter

from eqsat.codegen.cost.op_times import compute_time
from eqsat.codegen.schedule.chains import has_unchained_matrix
from eqsat.codegen.schedule.fusion import gemm_shape
from eqsat.extract.models.base import CostModel
from eqsat.ir.graph import Node, Region
from eqsat.ir.ops import ELEMENTWISE, LINEAR_ALGEBRA, VIEWS
from eqsat.ir.types import Kind, parts_of

_HEAVY = LINEAR_ALGEBRA | {"dot", "convolution", "fft"}
_MOST = 0.75
_PICKING = ("slice", "dynamic_slice", "gather")


def is_mostly_dense(region: Region, model: CostModel) -> bool:
    """Only for native code, whose kernels read any layout. Other models want the text tidied."""
    if model.name not in ("cpu", "measured"):
        return False
    if has_unchained_matrix(region):  # rules may bring attention into the form that saves memory
        return False
    time = _dense_time(region)
    return time > 0 and time >= _MOST * model.program_cost(region)


def _dense_time(region: Region) -> float:
    nodes, read, structured = region.nodes, _wholly_read(region), _structured(region)
    times: dict[object, float] = {}
    for value, node in enumerate(nodes):
        if node.op not in _HEAVY or value not in read or not structured.isdisjoint(node.operands):
            continue
        types = region.operand_types(node)
        is_loop = node.op == "dot" and not gemm_shape(node, types)  # layout matters to it
        has_left_weights = node.op == "dot" and nodes[node.operands[0]].op == "constant"
        if parts_of(node.type)[0].dtype.kind in Kind.INEXACT and not (is_loop or has_left_weights):
            sources = frozenset(_beneath_views(region, operand) for operand in node.operands)
            times[node.op, sources] = compute_time(node, types)
    return sum(times.values())


def _beneath_views(region: Region, value: int) -> int:
    while region.nodes[value].op in ("transpose", "reshape", "reverse"):
        value = region.nodes[value].operands[0]
    return value


def _wholly_read(region: Region) -> set[int]:
    """The values of which the results need more than half."""
    nodes, whole, picked = region.nodes, set(region.results), Counter[int]()
    for value in reversed(range(len(nodes))):
        node = nodes[value]
        if value not in whole and not node.has_effects:
            if not picked[value] or 2 * picked[value] <= node.tensor.size:
                continue
            whole.add(value)
        if node.op in _PICKING:
            picked[node.operands[0]] += node.tensor.size
            whole.update(node.operands[1:])
        elif not _keeps_little(region, node):
            whole.update(node.operands)
    return whole


def _keeps_little(region: Region, node: Node) -> bool:
    """A pad that crops, or a select by a test for equality or a constant, as of a diagonal."""
    if node.op == "pad":
        return min(0, 0, *node.attrs["low"], *node.attrs["high"]) < 0
    if node.op != "select":
        return False
    mask = region.nodes[node.operands[0]]
    while mask.op in VIEWS:
        mask = region.nodes[mask.operands[0]]
    if mask.op != "compare" or mask.attrs["direction"] not in ("EQ", "NE"):
        return mask.op == "constant"
    return not any(region.nodes[operand].tensor.dtype.is_float for operand in mask.operands)


def _structured(region: Region) -> set[int]:
    """The values that repeat along an axis or are padded, and what is made of those alone."""
    found = set[int]()
    for value, node in enumerate(region.nodes):
        if node.op == "broadcast" and region.nodes[node.operands[0]].tensor.size < node.tensor.size:
            is_structured = True
        elif node.op == "constant":
            is_structured = node.attrs["value"].is_splat
        else:
            is_derived = node.op in ELEMENTWISE or node.op in VIEWS
            is_structured = node.op in ("iota", "pad") or (is_derived and found >= {*node.operands})
        if is_structured:
            found.add(value)
    return found
