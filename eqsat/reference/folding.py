"""Evaluates one op on constants, without ever expanding a splat that need not be."""

from __future__ import annotations

import math
from collections.abc import Sequence

from eqsat.ir.graph import Attrs
from eqsat.ir.literal import Literal
from eqsat.ir.ops import ELEMENTWISE, OPS, VIEWS
from eqsat.ir.ops.contraction import DotShape
from eqsat.ir.types import as_tensor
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
    if (
        op == "dot"
        and math.prod(DotShape.of(types[0], types[1], attrs).sizes) > MAX_FOLDED_PRODUCTS
    ):
        return None
    return Literal(type, evaluate(op, [operand.array() for operand in operands], attrs))
