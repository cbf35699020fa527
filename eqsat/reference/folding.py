"""Evaluates one op on constants, without ever expanding a splat that need not be."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

from eqsat.ir.graph import Attrs
from eqsat.ir.literal import Literal
from eqsat.ir.ops import ELEMENTWISE, LINEAR_ALGEBRA, OPS, VIEWS
from eqsat.ir.ops.contraction import DotShape
from eqsat.ir.ops.windows import Sliding
from eqsat.ir.types import TensorType, as_tensor
from eqsat.reference.interpreter import evaluate

MAX_FOLDED_ELEMENTS = 1 << 24  # whatever a rule's own guards allow
MAX_FOLDED_PRODUCTS = 1 << 28


def fold(op: str, operands: Sequence[Literal], attrs: Attrs) -> Literal | None:
    """The result, or None if it takes too much memory or time to compute."""
    types = [operand.type for operand in operands]
    type = as_tensor(OPS[op].result_type(types, attrs))
    if all(operand.is_splat for operand in operands):
        if op in VIEWS:
            return Literal(type, operands[0].data)
        if op in ELEMENTWISE:
            return Literal(type, evaluate(op, [operand.data for operand in operands], attrs))
    if max(each.size for each in (type, *types)) > MAX_FOLDED_ELEMENTS:
        return None
    if _work(op, types, attrs, type) > MAX_FOLDED_PRODUCTS:
        return None
    compute = partial(_evaluate, op, tuple(operands), attrs)
    return Literal.derived(type, compute, tuple(operands), (op, attrs))


def _evaluate(op: str, operands: Sequence[Literal], attrs: Attrs) -> Any:
    return evaluate(op, [operand.array() for operand in operands], attrs)


def _work(op: str, operands: Sequence[TensorType], attrs: Attrs, result: TensorType) -> int:
    match op:
        case "dot":
            return math.prod(DotShape.of(operands[0], operands[1], attrs).sizes)
        case "convolution":
            return result.size * operands[1].size // max(1, operands[1].shape[attrs["rhs_axes"][0]])
        case "reduce_window":
            return math.prod(Sliding.of(attrs).padded(operands[0].shape))
        case _ if op in LINEAR_ALGEBRA:
            return max(result.size, operands[0].size) * min(operands[0].shape[-2:])
    return 0
