"""Runs the sides of an instance: as interpreted, as real numbers, or with rounding noise."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from eqsat.checking.arguments.values import cast, float_limits
from eqsat.ir.graph import Node
from eqsat.ir.ops import ELEMENTWISE, LINEAR_ALGEBRA
from eqsat.ir.types import Array, DType, Kind, parts_of
from eqsat.reference.interpreter import evaluate

Values = list[Any]  # for each node an array, or a list of them if it has several results
Step = Callable[[Node, list[Array]], Any]

ALGORITHMS = LINEAR_ALGEBRA | {"fft"}
NOISE_ULPS, MARGIN = 2, 4

_CORRECTLY_ROUNDED_IF_REAL = {"multiply", "divide", "remainder", "sqrt", "abs", "sign"}
_NEVER_ROUNDED = {
    *("negate", "maximum", "minimum", "clamp", "select", "next_after", "reduce_precision"),
    *("floor", "ceil", "round_nearest_even", "round_nearest_afz"),
    *("bitcast", "complex", "real", "imag"),
}
_CORRECTLY_ROUNDED = {"add", "subtract", "fma", "convert", *_NEVER_ROUNDED}
_PIVOTING = {"lu", "solve", "matrix_inverse"}
_ON_BITS = {"bitcast", "reinterpret", "next_after", "reduce_precision"}


def interpreted(node: Node, operands: list[Array]) -> Any:
    return evaluate(node.op, operands, node.attrs)


def run(nodes: Sequence[Node], known: Sequence[Any], step: Step = interpreted) -> Values:
    """The values of all nodes, given those of the first: the arguments, at least."""
    values = list(known)
    for node in nodes[len(values) :]:
        operands = [values[operand] for operand in node.operands]
        is_part = node.op == "project"
        values.append(operands[0][node.attrs["index"]] if is_part else step(node, operands))
    return values


def wide(x: Array) -> Array:
    return x.astype(np.complex128 if x.dtype.kind == "c" else np.float64)


def is_inexact(x: Array) -> bool:
    return x.dtype.kind not in "biu"


def widened(x: Array) -> Array:
    return wide(x) if is_inexact(x) else x


def as_reals(nodes: Sequence[Node]) -> Step:
    """Computes in f64, the nearest to real numbers. Integers enter and leave in the stated type."""

    def step(node: Node, operands: list[Array]) -> Any:
        attrs: Any = node.attrs
        dtype = attrs.get("dtype")
        counts = node.op in ("convert", "iota") and not (
            dtype.kind in Kind.INEXACT and any(map(is_inexact, operands))
        )
        if counts or node.op in _ON_BITS:
            types = (nodes[operand].tensor.dtype for operand in node.operands)
            operands = list(map(cast, operands, types))
        elif dtype and dtype.kind in Kind.INEXACT:
            attrs = {**attrs, "dtype": DType.complex128 if dtype.is_complex else DType.f64}
        result = evaluate(node.op, operands, attrs)
        return result if isinstance(result, list) else widened(result)

    return step


def is_short(x: Array) -> Array:
    """Where `x` has so few digits that sums and products of such numbers are exact in f64."""
    x = wide(x) * 16
    return np.asarray((x == np.round(x)) & (abs(x) <= 1 << 24))


def disturbed(x: Array, dtype: DType, rng: np.random.Generator) -> Array:
    """`x` moved by a few ulps of `dtype`. Zeros and infinities stay."""
    if not is_inexact(x):
        return x
    limits, exact = float_limits(dtype), wide(x)
    ulp = np.maximum(abs(exact) * float(limits.eps), float(limits.smallest_subnormal))
    moved = (exact + ulp * rng.uniform(-NOISE_ULPS, NOISE_ULPS, x.shape)).astype(x.dtype)
    return np.where(np.isfinite(moved) & (exact != 0), moved, x)


def _with_backward_error(a: Array, rng: np.random.Generator) -> Array:
    """Pivoting mixes rows, so its error in f64 is relative to a whole matrix, and fills zeros."""
    sizes = np.where(np.isfinite(a), abs(a), 0).max((-2, -1), keepdims=True, initial=0)
    return np.asarray(a + sizes * np.finfo(float).eps * rng.uniform(-1, 1, a.shape))


def noisy_reals(nodes: Sequence[Node], rng: np.random.Generator, is_narrow: bool) -> Step:
    """As `as_reals`, with noise at each op that rounds: that of f64, or of the op's own type."""
    exactly = as_reals(nodes)

    def step(node: Node, operands: list[Array]) -> Any:
        dtype = parts_of(node.type)[0].dtype
        is_rounded = accumulates(node) or (node.op in ELEMENTWISE and node.op not in _NEVER_ROUNDED)
        if dtype.kind not in Kind.INEXACT or not is_rounded:
            return exactly(node, operands)
        dtype = dtype if is_narrow else DType.f64
        if node.op in _PIVOTING:
            operands = [_with_backward_error(operands[0], rng), *operands[1:]]
        if accumulates(node):
            if is_narrow or node.op in ALGORITHMS or not all(is_short(x).all() for x in operands):
                operands = [disturbed(x, dtype, rng) for x in operands]
            elif is_short(result := exactly(node, operands)).all():
                return result
        if isinstance(result := exactly(node, operands), list):
            return [disturbed(part, dtype, rng) for part in result]
        moved = disturbed(result, dtype, rng)
        if is_narrow or accumulates(node) or is_elementary(node, operands):
            return moved
        # An exact tie must stay one, or `<` could not be told from `<=`.
        is_exact = np.all([is_short(x) for x in (result, *operands)], axis=0)
        return np.where(is_exact, result, moved)

    return step


def accumulates(node: Node) -> bool:
    """Whether the node's rounding depends on an unspecified order of accumulation."""
    is_sum = node.op in ("dot", "convolution") or node.op in ALGORITHMS
    return (is_sum or node.attrs.get("combiner") in ("add", "multiply")) and (
        parts_of(node.type)[0].dtype.kind in Kind.INEXACT
    )


def is_elementary(node: Node, operands: Sequence[Array]) -> bool:
    """Whether the node is a function whose last few ulps are unspecified."""
    if node.op not in ELEMENTWISE or node.op in _CORRECTLY_ROUNDED:
        return False
    return node.op not in _CORRECTLY_ROUNDED_IF_REAL or any(map(np.iscomplexobj, operands))
