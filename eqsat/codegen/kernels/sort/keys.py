"""The key of a sort in the form that a radix sort takes digits of."""

from __future__ import annotations

from collections.abc import Sequence

from eqsat.codegen.llvm.assembler import Function
from eqsat.codegen.llvm.values import Value
from eqsat.codegen.math.formats import convert, total_order_key, widened
from eqsat.codegen.nests.body import apply_body
from eqsat.ir.sort_keys import SortKey
from eqsat.ir.types import DType


def unsigned_key(order: SortKey, function: Function, elements: Sequence[Value]) -> Value:
    """The key as an unsigned integer that ascends."""
    (x,) = apply_body(function, order.region, [each for each in elements for _ in range(2)])
    dtype, is_partial = DType[f"ui{8 * order.bytes}"], x.dtype.is_float and not order.is_total
    key = total_order_key(x) if x.dtype.is_float else x
    if is_partial:
        key = widened(x).equals(0).select(0, key)
    key = convert(key, dtype) ^ (1 << dtype.bits - 1 if key.dtype.is_signed else 0)
    key = ~key if order.descends else key
    if is_partial:
        key = widened(x).equals(widened(x)).select(key, 0 if order.has_nan_first else -1)
    return key
