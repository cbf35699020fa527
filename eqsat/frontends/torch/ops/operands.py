"""Results, numbers, conversions and axes, as ATen's ops have them."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from eqsat.errors import Error
from eqsat.ir.builder import Builder
from eqsat.ir.building.tensor import Tensor
from eqsat.ir.literal import Literal
from eqsat.ir.types import DType, Ints, Kind, TensorType

Operand: TypeAlias = Tensor | float
Table: TypeAlias = dict[str, Callable[..., Any]]


def named(overloads: str, translator: Callable[..., Any]) -> Table:
    return dict.fromkeys(overloads.split(), translator)


@dataclass(frozen=True)
class Result:
    """The type of an op's first result, and the builder in which to compute it."""

    builder: Builder
    shape: Ints
    dtype: DType
    default_float: DType  # what a Python float promotes an integer tensor to

    def operand(self, x: Operand, dtype: DType | None = None) -> Tensor:
        """A tensor or a number, converted to `dtype` or the result's, and broadcast."""
        dtype = dtype or self.dtype
        if isinstance(x, Tensor):
            return cast(x, dtype).broadcast_to(self.shape)
        literal = Literal(TensorType(self.shape, dtype), representable(x, dtype))
        return Tensor(self.builder, self.builder.constant(literal))


def representable(number: float, dtype: DType) -> float:
    """A number that overflows wraps around in some of PyTorch's ops, and is an error in others."""
    if dtype is DType.i1:
        return bool(number)
    if dtype.is_float:
        with np.errstate(over="ignore"):
            fits = not math.isfinite(number) or np.isfinite(np.array(float(number), dtype.numpy))
    else:
        fits = np.iinfo(dtype.numpy).min <= number <= np.iinfo(dtype.numpy).max
    if not fits:
        raise Error(f"{number} overflows {dtype}")
    return number if dtype.is_float else int(number)


def cast(x: Tensor, dtype: DType) -> Tensor:
    """As in PyTorch, a float wraps around in a narrow integer, and reaches a half through f32."""
    if x.dtype.is_float and dtype.kind in Kind.INTEGER and dtype.bits < 32:
        x = x.convert(DType.i64)
    elif dtype.is_half and x.dtype is not dtype:
        x = x.convert(DType.f32)
    return x.convert(dtype)


def axis_of(x: Tensor, dim: int) -> int:
    """Negative ones count from the end. A scalar has the axis 0."""
    return dim % max(1, len(x.shape))


def with_an_axis(x: Tensor) -> Tensor:
    return x if x.shape else x.reshape(1)


def for_each_axis(values: int | Sequence[int], rank: int) -> Ints:
    """One value stands for all the spatial axes."""
    listed = (values,) if isinstance(values, int) else tuple(values)
    return listed * rank if len(listed) == 1 else listed


def require_float(x: Tensor) -> None:
    if not x.dtype.is_float:
        raise Error(f"is not translated for {x.dtype}")
