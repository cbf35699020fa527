"""Finds where a comparison may be there to catch a NaN that the program makes of finite inputs.

`where(log(x) > 0, log(x), 0)` is 0 for a negative x, and the maximum is NaN. Rules see no values,
so this is a dataflow analysis on the region before saturation.
"""

from __future__ import annotations

import numpy as np

from eqsat.ir.graph import Node, Region
from eqsat.ir.ops import LINEAR_ALGEBRA
from eqsat.ir.types import Kind, TensorType

# The default rules that take every compared float for a number.
RULES_WITHOUT_NAN = frozenset(["select_as_maximum", "select_as_minimum", "nonnegative_is_above"])

_PARTIAL = LINEAR_ALGEBRA | {
    *("log", "log2", "log1p", "sqrt", "rsqrt", "asin", "acos", "acosh", "atanh", "erf_inv"),
    *("divide", "remainder", "power", "digamma", "polygamma", "zeta", "bitcast", "reinterpret"),
}


def may_compare_nan(region: Region) -> bool:
    """Whether the result of a partial function, or a constant that is not finite, is compared."""
    pending = [x for node in region.nodes if node.op == "compare" for x in node.operands]
    seen = set(pending)
    while pending:
        node = region.nodes[pending.pop()]
        if isinstance(node.type, TensorType) and node.type.dtype.kind not in Kind.INEXACT:
            continue
        if _is_source(node):
            return True
        pending += set(node.operands) - seen
        seen.update(node.operands)
    return False


def _is_source(node: Node) -> bool:
    if node.op == "constant":
        return not np.isfinite(node.attrs["value"].data).all()
    return node.op in _PARTIAL or bool(node.attrs.regions)
