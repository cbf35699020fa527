"""How much arithmetic and memory an op takes on its own, whatever the machine."""

from __future__ import annotations

import math
from collections.abc import Sequence

from eqsat.ir.graph import Node
from eqsat.ir.ops import ELEMENTWISE, VIEWS
from eqsat.ir.ops.contraction import DotShape
from eqsat.ir.types import TensorType, Type, parts_of

# They only hand values on.
CARRIERS = frozenset(["parameter", "project", "barrier", "effect", "while", "if", "case"])
PRODUCTS = frozenset(["dot", "convolution", "cholesky", "triangular_solve"])
_READS_A_PART = VIEWS | {"dynamic_slice", "gather"}


def tensors(types: Sequence[Type]) -> list[TensorType]:
    return [part for type in types for part in parts_of(type)]


def step_count(node: Node, operand_types: Sequence[Type]) -> float:
    """How often an op applies its function, combiner or body. For `PRODUCTS`, a multiply-add."""
    if node.op in CARRIERS or node.op == "opaque" or not node.operands:
        return 0
    operands, result, attrs = tensors(operand_types), parts_of(node.type)[0], node.attrs
    first = operands[0]
    match node.op:
        case "dot":
            return math.prod(DotShape.of(first, operands[1], attrs).sizes)
        case "convolution":
            kernel = operands[1]
            return result.size * math.prod(kernel.shape[axis] for axis in attrs["rhs_axes"][1:])
        case "cholesky":
            return first.size * first.shape[-1] / 6
        case "triangular_solve":
            return result.size * first.shape[-1] / 2
        case "reduce" | "reduce_with" | "cumulate":
            return first.size
        case "reduce_window" | "reduce_window_with":
            return result.size * math.prod(attrs["window"])
        case "select_and_scatter":
            return operands[1].size * math.prod(attrs["window"])
        case "scatter" | "scatter_with":
            return operands[-1].size
        case "sort":
            return first.size * math.log2(max(2, first.shape[attrs["axis"]]))
        case "top_k":
            return first.size * math.log2(2 + attrs["k"])
        case "fft":
            return 5 * max(first.size, result.size) * math.log2(max(2, math.prod(attrs["length"])))
        case "random_bits":
            return math.prod(attrs["shape"])
    return result.size if node.op in ELEMENTWISE else 0


def bytes_moved(node: Node, operand_types: Sequence[Type]) -> int:
    """What an op reads and writes if it is fused with nothing."""
    if node.op in CARRIERS or node.op in ("constant", "reshape"):
        return 0
    written = sum(part.bytes for part in parts_of(node.type))
    read = [operand.bytes for operand in tensors(operand_types)]
    if node.op in _READS_A_PART:
        read[0] = min(read[0], written)
    return written + sum(read)
