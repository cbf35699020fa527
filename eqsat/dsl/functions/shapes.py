"""Functions of the types of tensors."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from eqsat.dsl.functions.lists import identity
from eqsat.ir import axes
from eqsat.ir.literal import Literal
from eqsat.ir.ops.layout import dilated
from eqsat.ir.types import DType, Ints, Kind, TensorType

Tensor = TensorType | Literal


def type_of(x: Tensor) -> TensorType:
    return x.type if isinstance(x, Literal) else x


def shape_of(x: Tensor | Ints) -> Ints:
    return x if isinstance(x, tuple) else type_of(x).shape


def _unit_axes(x: Tensor | Ints) -> Ints:
    return tuple(axis for axis, extent in enumerate(shape_of(x)) if extent == 1)


def _squeezed_axes(x: Tensor | Ints, chosen: Ints) -> Ints:
    kept = axes.other_axes(len(shape_of(x)), _unit_axes(x))
    return tuple(kept.index(axis) for axis in chosen if shape_of(x)[axis] != 1)


def _reshaped_axes(x: Tensor | Ints, chosen: Ints, to: Tensor | Ints) -> Ints:
    """Where the `chosen` axes land in a reshape to `to`, for those that stay whole.

    An axis stays whole if it keeps its extent, and the product of the extents before it.
    """

    def places(shape: Ints) -> list[tuple[int, int]]:
        return [(math.prod(shape[:axis]), extent) for axis, extent in enumerate(shape)]

    ours, theirs = places(shape_of(x)), places(shape_of(to))
    return tuple(theirs.index(ours[a]) for a in chosen if ours[a][1] > 1 and ours[a] in theirs)


def _regrouped_axes(x: Tensor | Ints, chosen: Ints, to: Tensor | Ints) -> Ints:
    """The axes of a reshape to `to` that are made of the `chosen` axes alone, unit axes aside."""
    old, new = shape_of(x), shape_of(to)
    others = [(math.prod(old[:a]), old[a]) for a in axes.other_axes(len(old), chosen) if old[a] > 1]

    def is_apart(before: int, extent: int) -> bool:
        return all(at % (before * extent) == 0 or before % (at * n) == 0 for at, n in others)

    return tuple(a for a, n in enumerate(new) if n > 1 and is_apart(math.prod(new[:a]), n))


def limits(start: Ints, shape: Ints, stride: Ints) -> Ints:
    """The smallest limits at which a slice with this start and stride has this shape."""
    return tuple(a + dilated(n, step) for a, n, step in zip(start, shape, stride, strict=True))


def _whole_numbers(dtype: DType) -> tuple[int, int]:
    """The ends of the range in which the type has every integer."""
    if dtype.kind in Kind.INEXACT:
        largest: int = 2 ** (dtype.real.fraction_bits + 1)
        return -largest, largest
    half = 2 ** (dtype.bits - 1)
    return (-half, half - 1) if dtype.is_signed else (0, 2 * half - 1)


def _holds(dtype: DType, values: DType | int) -> bool:
    if isinstance(values, DType) and values.kind in Kind.INEXACT:
        is_wider = dtype.real is values.real or dtype.real.bits > values.real.bits
        return dtype.kind in Kind.INEXACT and is_wider and dtype.is_complex >= values.is_complex
    low, high = _whole_numbers(values) if isinstance(values, DType) else (0, values)
    least, most = _whole_numbers(dtype)
    return least <= low and high <= most


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "shape": lambda x: type_of(x).shape,
    "rank": lambda x: len(shape_of(x)),
    "size": lambda x: math.prod(shape_of(x)),
    "axes": lambda x: identity(shape_of(x)),
    "dtype": lambda x: type_of(x).dtype,
    "unit_axes": _unit_axes,
    "squeezed": lambda x: axes.squeezed(shape_of(x)),
    "squeezed_axes": _squeezed_axes,
    "reshaped_axes": _reshaped_axes,
    "regrouped_axes": _regrouped_axes,
    "limits": limits,
    "holds": _holds,
    "lowest": lambda dtype: _whole_numbers(dtype)[0],
    "highest": lambda dtype: _whole_numbers(dtype)[1],
    "is_integer": lambda dtype: dtype.kind in Kind.INTEGER,
}
