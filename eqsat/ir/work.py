"""How much arithmetic and memory an op takes on its own, whatever the machine."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

from eqsat.ir.graph import Node
from eqsat.ir.ops import ELEMENTWISE, LINEAR_ALGEBRA, VIEWS
from eqsat.ir.ops.contraction import DotShape
from eqsat.ir.types import TensorType, Type, parts_of

# Ops that only forward values, and do no work of their own.
CARRIERS = frozenset(["parameter", "project", "barrier", "effect", "while", "if", "case"])
PRODUCTS = LINEAR_ALGEBRA | {"dot", "convolution"}
_READS_A_PART = VIEWS | {"dynamic_slice", "gather"}


def tensors(types: Sequence[Type]) -> list[TensorType]:
    return [part for type in types for part in parts_of(type)]


def step_count(node: Node, operand_types: Sequence[Type]) -> float:
    """How often an op applies its function, combiner or body. For `PRODUCTS`, a multiply-add."""
    if node.op in CARRIERS or node.op in ("opaque", "callback") or not node.operands:
        return 0
    operands, result, attrs = tensors(operand_types), parts_of(node.type)[0], node.attrs
    first = operands[0]
    match node.op:
        case "dot":
            return math.prod(DotShape.of(first, operands[1], attrs).sizes)
        case "convolution":
            kernel = operands[1]
            return result.size * math.prod(kernel.shape[axis] for axis in attrs["rhs_axes"][1:])
        case op if op in LINEAR_ALGEBRA:
            return matrix_steps(op, operands, attrs)
        case "lapack" | "small_matrices" | "fourier":
            return float(attrs["steps"])
        case "reduce" | "reduce_with" | "cumulate":
            return first.size
        case "reduce_window" | "reduce_window_with":
            return result.size * math.prod(attrs["window"])
        case "select_and_scatter":
            return operands[1].size * math.prod(attrs["window"])
        case "scatter" | "scatter_with":
            return operands[-1].size
        case "sort" | "long_sort":
            return first.size * math.log2(max(2, first.shape[attrs["axis"]]))
        case "top_k":
            return first.size * math.log2(2 + attrs["k"])
        case "fft":
            return 5 * max(first.size, result.size) * math.log2(max(2, math.prod(attrs["length"])))
        case "random_bits":
            return math.prod(attrs["shape"])
    return result.size if node.op in ELEMENTWISE else 0


def matrix_steps(op: str, operands: Sequence[TensorType], attrs: Mapping[str, Any]) -> float:
    """The leading terms of the multiply-adds of an op of linear algebra, as LAPACK does it."""
    *batch, m, n = operands[0].shape
    short, long = sorted((m, n))
    sides = math.prod(operands[-1].shape[-2:])  # the elements of a right-hand side
    elimination, is_full = short**2 * (long / 2 - short / 6), attrs.get("full", False)

    def orthogonal_factor(rows: int, columns: int, k: int) -> float:
        return k * (2 * rows * columns - (rows + columns - 2 * k / 3) * k)

    steps = {
        "cholesky": elimination / 2,
        "shifted_cholesky": elimination / 2,
        "triangular_solve": sides * short / 2,
        "lu_solve": sides * short,
        "solve": elimination + sides * short,
        "matrix_inverse": elimination + short**3,
        "householder": 2 * elimination,
        "householder_product": orthogonal_factor(m, n, operands[-1].shape[-1]),
        "qr": 2 * elimination + orthogonal_factor(m, m if is_full else short, short),
        "eigvalsh": 2 * elimination,
        "eigh": 7 * elimination,
        "svdvals": short**2 * (long + short / 3),
        "svd": short**2 * (long + 3 * short)
        + orthogonal_factor(long, long if is_full else short, short),
    }
    return math.prod(batch) * steps.get(op, elimination)  # lu, and the determinants


def bytes_moved(node: Node, operand_types: Sequence[Type]) -> int:
    """What an op reads and writes if it is fused with nothing."""
    if node.op in CARRIERS or node.op in ("constant", "reshape"):
        return 0
    written = sum(part.bytes for part in parts_of(node.type))
    read = [operand.bytes for operand in tensors(operand_types)]
    if node.op in _READS_A_PART:
        read[0] = min(read[0], written)
    return written + sum(read)
