"""Integers as arith has them: the op, not the type, says whether the top bit is a sign.

The IR reads `i8` as signed and `i1` as a truth value. To arith, a signed `true` is -1.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

from eqsat.ir.building.tensor import Tensor
from eqsat.ir.types import DType, Kind

View: TypeAlias = Callable[[Tensor], Tensor]


def signed(x: Tensor) -> Tensor:
    if x.dtype is DType.i1:
        return -x.convert(DType.i8)
    return x.convert(DType[f"i{x.dtype.bits}"])


def unsigned(x: Tensor) -> Tensor:
    return x.convert(DType[f"ui{max(8, x.dtype.bits)}"])


def resized(x: Tensor, dtype: DType) -> Tensor:
    """The low bits of an integer, which is extended as its own type says."""
    return (x & 1).equals(1) if dtype is DType.i1 else x.convert(dtype)


def cast(x: Tensor, dtype: DType, view: View = signed) -> Tensor:
    """Between any two element types, with integers on either side read through `view`."""
    if x.dtype is dtype:
        return x
    if x.dtype.kind in Kind.BITS:
        return resized(view(x), dtype)
    if dtype.kind in Kind.BITS:
        return resized(x.convert(view(x.full(0, dtype=dtype)).dtype), dtype)
    return x.convert(dtype)


def floor_divide(x: Tensor, y: Tensor) -> Tensor:
    rest, quotient = x.op("remainder", y), x / y
    return (~rest.equals(0) & ((rest ^ y) < 0)).select(quotient - 1, quotient)


def ceil_divide(x: Tensor, y: Tensor) -> Tensor:
    rest, quotient = x.op("remainder", y), x / y
    return (~rest.equals(0) & ((rest < 0).equals(y < 0))).select(quotient + 1, quotient)
