"""Functions that look into constants, or make them."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from eqsat.dsl.functions.operators import number
from eqsat.dsl.functions.shapes import Tensor, type_of
from eqsat.ir.axes import pick
from eqsat.ir.literal import Literal
from eqsat.ir.ops.contraction import identity_of
from eqsat.ir.types import Array, Ints


def splat(value: float, like: Tensor) -> Literal:
    """A splat with the type of `like`. A float type rounds `value`; others must hold it exactly."""
    type = type_of(like)
    with np.errstate(over="ignore"):
        data = type.dtype.numpy.type(number(value))
    if not type.dtype.is_float and data.item() != value:
        raise ValueError(f"{value} is not a value of {type.dtype}")
    return Literal(type, data)


def _scalar(c: Literal) -> Any:
    if not c.is_splat:
        raise ValueError("the constant is not a splat")
    return c.data.item()


def _is_neutral(c: Literal, op: str) -> bool:
    if c.type.dtype.is_complex and op != "add":
        return False
    return c.is_splat and c.data.tobytes() == identity_of(op, c.type.dtype).data.tobytes()


def _bits(c: Literal) -> Array:
    """The elements as unsigned integers, with a last axis for the words of each."""
    return c.data[..., None].view(f"u{min(c.type.dtype.bytes, 8)}")


def _varying_axes(c: Literal) -> Ints:
    if c.is_splat:
        return ()
    bits = _bits(c)

    def varies(axis: int) -> bool:
        layers = np.moveaxis(bits, axis, 0)
        return bool((layers[-1] != layers[0]).any() or (layers != layers[0]).any())

    return tuple(axis for axis, extent in enumerate(c.type.shape) if extent > 1 and varies(axis))


def _compact(c: Literal) -> Literal:
    varying = _varying_axes(c)
    type = c.type.with_shape(pick(c.type.shape, varying))
    return Literal.derived(type, partial(_along, c, varying), [c])


def _along(c: Literal, axes: Ints) -> Array:
    data = c.data
    return data[tuple(slice(None) if axis in axes else 0 for axis in range(data.ndim))]


def _diagonal(c: Literal) -> Literal:
    elements = c.array().diagonal()
    return Literal(c.type.with_shape(elements.shape), elements)


def _is_diagonal(c: Literal) -> bool:
    if c.is_splat or c.type.rank != 2 or c.type.shape[0] != c.type.shape[1]:
        return False
    bits = _bits(c)
    return bool(np.count_nonzero(bits) == np.count_nonzero(bits.diagonal()))


def _is_power_of_two(c: Literal) -> bool:
    """Whether `c` is a splat of 2^k. A float may be negative; it and 1/c must be normal."""
    if not c.is_splat:
        return False
    value = c.data.item()
    if not c.type.dtype.is_float:
        return bool(value > 0 and value.bit_count() == 1)
    mantissa, exponent = math.frexp(abs(value))
    return mantissa == 0.5 and bool(abs(exponent - 1) <= 2 ** (c.type.dtype.exponent_bits - 1) - 2)


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "splat": splat,
    "scalar": _scalar,
    "is_splat": lambda c: c.is_splat,
    "is_finite_constant": lambda c: bool(np.isfinite(c.data).all()),
    "is_neutral": _is_neutral,
    "is_power_of_two": _is_power_of_two,
    "is_diagonal": _is_diagonal,
    "diagonal": _diagonal,
    "extremes": lambda c: (c.data.min().item(), c.data.max().item()),
    "stored": lambda c: c.stored,
    "varying_axes": _varying_axes,
    "compact": _compact,
}
