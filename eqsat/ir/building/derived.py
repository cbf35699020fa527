"""Elementwise ops of other languages that are a few ops of the registry."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any

from eqsat.errors import Error
from eqsat.ir.building.tensor import Tensor
from eqsat.ir.types import DType, Ints, Kind


def broadcast_shapes(shapes: Sequence[Ints]) -> Ints:
    """As NumPy does."""
    result = []
    for extents in itertools.zip_longest(*map(reversed, shapes), fillvalue=1):
        if len(stretched := set(extents) - {1}) > 1:
            raise Error(f"cannot broadcast {' with '.join(str(list(shape)) for shape in shapes)}")
        result.append(min(stretched, default=1))
    return tuple(reversed(result))


def broadcast_together(operands: Sequence[Tensor]) -> list[Tensor]:
    shape = broadcast_shapes([x.shape for x in operands])
    return [x.broadcast_to(shape) for x in operands]


def broadcasting(op: str, *operands: Tensor, **attributes: Any) -> Tensor:
    first, *others = broadcast_together(operands)
    return first.op(op, *others, **attributes)


def square(z: Tensor) -> Tensor:
    if not z.dtype.is_complex:
        return z * z
    # x² - y² as a product, which neither cancels nor overflows early.
    x, y = z.op("real"), z.op("imag")
    on_diagonal = x.op("is_finite") & abs(x).equals(abs(y))
    return on_diagonal.select(0, (x - y) * (x + y)).op("complex", x * y * 2)


def copy_sign(magnitude: Tensor, sign: Tensor) -> Tensor:
    is_negative = sign.op("bitcast", dtype=DType[f"i{sign.dtype.bits}"]) < 0
    return is_negative.select(-abs(magnitude), abs(magnitude))


def truncate(x: Tensor) -> Tensor:
    return (x < 0).select(x.op("ceil"), x.op("floor"))


def ignoring_nan(op: str, x: Tensor, y: Tensor) -> Tensor:
    """A maximum or a minimum that is NaN only if both are."""
    return x.equals(x).select(y.equals(y).select(x.op(op, y), x), y)


def logarithm(base: int, x: Tensor) -> Tensor:
    """Exact at the powers of the base, since programs round it to count digits."""
    wide = x.convert(DType.complex128 if x.dtype.is_complex else DType.f64)
    result = wide.op("log") / math.log(base)
    if x.dtype is DType.f64:  # any narrower type rounds the error away
        whole = result.op("round_nearest_even")
        result = x.like(base).op("power", whole).equals(x).select(whole, result)
    return result.convert(x.dtype)


def is_infinity(x: Tensor, sign: int) -> Tensor:
    if not x.dtype.is_float:
        raise Error(f"is not defined on {x.dtype}")
    return x.equals(sign * math.inf)


def multiply_high(x: Tensor, y: Tensor) -> Tensor:
    """The upper half of the product of two integers."""
    if x.type != y.type or x.dtype.kind not in Kind.INTEGER:
        raise Error(f"needs integers of one type, got {x.type} and {y.type}")
    dtype = x.dtype
    if dtype.bits < 64:
        wide = DType[f"{'i' if dtype.is_signed else 'ui'}{2 * dtype.bits}"]
        return (x.convert(wide) * y.convert(wide) >> dtype.bits).convert(dtype)

    # Long multiplication in halves, of which only the upper ones have a sign.
    def upper(value: Tensor) -> Tensor:
        return (
            value.op("shift_right_arithmetic", value.like(32)) if dtype.is_signed else value >> 32
        )

    mask = (1 << 32) - 1
    first = upper(x) * (y & mask) + ((x & mask) * (y & mask) >> 32)
    second = (x & mask) * upper(y) + (first & mask)
    return upper(x) * upper(y) + upper(first) + upper(second)
