"""Where fast math promises nothing: beyond a type's range, and at a singular matrix."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from eqsat.checking.arguments.values import float_limits
from eqsat.checking.rounding.evaluation import MARGIN, Values, is_inexact, wide
from eqsat.ir.graph import Node
from eqsat.ir.ops import ELEMENTWISE
from eqsat.ir.types import Array, DType, Kind
from eqsat.reference.interpreter import evaluate

_INVERTING = {"solve", "matrix_inverse", "log_determinant"}
_MAY_UNDERFLOW = {"multiply", "divide", "exp", "exp2", "power", "convert", "logistic", "erfc"}
_MAY_WRAP = {"add", "subtract", "multiply", "negate", "abs", "power", "dot", "convolution"}


def stays_real(nodes: Sequence[Node], values: Values, left: int) -> bool:
    return not any(mask.any() for mask in unreal(nodes, values, left))


def unreal(nodes: Sequence[Node], values: Values, left: int) -> Iterator[Array]:
    """Masks of the elements that are no real numbers. The first `left` nodes are the left side.

    No float may overflow or underflow. The left side may make no new infinity, wrap no integer, and
    invert no matrix that is singular but for rounding.
    """
    constants = (at for at in range(left) if nodes[at].op == "constant")
    has_own = any(np.isinf(values[at]).any() for at in constants)
    for at, (node, value) in enumerate(zip(nodes, values, strict=True)):
        if isinstance(value, list) or not node.operands:
            continue
        source = nodes[node.operands[0]] if node.op == "project" else node
        operands = [values[operand] for operand in source.operands]
        if not is_inexact(value):
            yield from [_wraps(node, operands, value)] if at < left else []
            continue
        if at < left:
            yield np.isnan(value) if has_own else ~np.isfinite(value)
            yield np.asarray(divides_by_rounding_error(node, operands))
        lost = np.isinf(value)
        if node.op in _MAY_UNDERFLOW:
            lost = lost | (abs(wide(value)) < float(float_limits(node.tensor.dtype).tiny))
        for x in operands:
            ordinary = np.isfinite(x) & (x != 0)
            lost = lost & (ordinary if node.op in ELEMENTWISE else np.isfinite(x).all())
        yield lost


def _wraps(node: Node, operands: Sequence[Array], value: Array) -> Array:
    is_sum = node.op in _MAY_WRAP or node.attrs.get("combiner") in ("add", "multiply")
    if not is_sum or node.tensor.dtype.kind not in Kind.INTEGER:
        return np.array(False)
    reals = [x if node.op == "scatter" and at == 1 else wide(x) for at, x in enumerate(operands)]
    attrs = {**node.attrs, "dtype": DType.f64} if "dtype" in node.attrs else node.attrs
    exact, limits = evaluate(node.op, reals, attrs), np.iinfo(value.dtype)
    # f64 cannot tell the ends of a 64-bit range from their neighbors.
    low, high = limits.min * (1 - 1e-15), limits.max * (1 - 1e-15)
    return np.asarray(~((low - 0.5 < exact) & (exact < high + 0.5)))


def divides_by_rounding_error(node: Node, operands: Sequence[Array]) -> bool:
    if node.op == "lu_solve":
        a = np.triu(wide(operands[0]))
    elif node.op == "cholesky":
        a = np.tril(wide(operands[0] if node.attrs["lower"] else operands[0].mT))
        a = a + np.tril(a, -1).conj().mT
    elif node.op in _INVERTING:
        a = wide(operands[0])
    else:
        return False
    if not a.size or not np.isfinite(a).all():
        return bool(a.size)
    sizes = np.linalg.svdvals(a)
    least = max(1e-8, MARGIN * float(float_limits(node.tensor.dtype).eps))
    return bool((sizes[..., -1] <= least * sizes[..., 0]).any())
