"""Finds the products in i32 whose operands fit 16 bits, which the GEMM kernel takes in pairs.

Example: a quantized layer is dot(convert(x, i32) - zero, convert(w, i32)) for x: ui8 and w: i8.
The difference lies from -255 to 255, so it is stored as i16, and w is read as it is.
"""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from eqsat.codegen.lowering.weights import folded, viewed, with_views
from eqsat.codegen.machine import GEMM_INTEGERS
from eqsat.ir.axes import other_axes
from eqsat.ir.building.tensor import Tensor
from eqsat.ir.literal import Literal
from eqsat.ir.ops import VIEWS
from eqsat.ir.types import Array, DType, Ints, Kind, TensorType

_DEEPEST = 8  # ops that are searched for a range
_MOST_REMEMBERED = 1 << 12
_CONSTANT_RANGES: dict[bytes, tuple[int, int]] = {}  # by digest, so that no weight is kept alive
# The operands whose elements an op passes on.
_PASSED = {
    **dict.fromkeys([*VIEWS, "windows", "gather", "dynamic_slice"], slice(1)),
    **dict.fromkeys(["pad", "concatenate", "maximum", "minimum"], slice(None)),
    "select": slice(1, None),
}


def narrowed_operands(lhs: Tensor, rhs: Tensor, dtype: DType) -> tuple[Tensor, Tensor] | None:
    """The operands of a product in `dtype` with 16 bits or fewer, if that loses nothing."""
    if dtype is not DType.i32:
        return None
    left, right = _narrowest_type(lhs), _narrowest_type(rhs)
    if not (left and right):
        return None
    rhs = _as(rhs, right)
    return _as(lhs, left), folded(rhs) or rhs


def with_even_depth(
    lhs: Tensor, rhs: Tensor, batch: tuple[Ints, Ints], contract: tuple[Ints, Ints]
) -> tuple[Tensor, Tensor, dict[str, Any]]:
    """The operands and axes of the same dot, with one more term of zeros if their number is odd."""
    if any(lhs.shape[axis] % 2 == 0 for axis in contract[0]):
        return lhs, rhs, {"batch": batch, "contract": contract}

    def padded(x: Tensor, side: int) -> Tensor:
        kept = batch[side] + other_axes(len(x.shape), batch[side] + contract[side])
        x = x.transpose(kept + contract[side])
        x = x.reshape(*x.shape[: len(kept)], int(np.prod(x.shape[len(kept) :])))
        return x.pad(x.full(0), (0,) * len(x.shape), (*(0,) * len(kept), 1))

    lhs, rhs, leading = padded(lhs, 0), padded(rhs, 1), tuple(range(len(batch[0])))
    last = (len(lhs.shape) - 1,), (len(rhs.shape) - 1,)
    return lhs, rhs, {"batch": (leading, leading), "contract": last}


def _as(x: Tensor, dtype: DType) -> Tensor:
    """`x` in a type that holds its values, with its views last so that weights can be packed."""
    if x.dtype is dtype:
        return x
    views, x = viewed(x)
    node, type = x.builder.nodes[x.value], TensorType(x.shape, dtype)
    if (literal := x.literal) and not literal.is_splat:
        narrow = Literal.deferred(type, partial(_converted, literal, dtype), (literal, type))
        x = Tensor(x.builder, x.builder.constant(narrow))
    elif node.op == "convert" and x.builder.type(node.operands[0]) == type:
        x = Tensor(x.builder, node.operands[0])
    return with_views(x.convert(dtype), views)


def _converted(literal: Literal, dtype: DType) -> Array:
    return literal.data.astype(dtype.numpy)


def _narrowest_type(x: Tensor) -> DType | None:
    if x.dtype.kind not in Kind.INTEGER:
        return None
    low, high = _range(x, _DEEPEST)
    return next((each for each in GEMM_INTEGERS if _holds(each, low, high)), None)


def _holds(dtype: DType, low: int, high: int) -> bool:
    limits = np.iinfo(dtype.numpy)
    return bool(limits.min <= low and high <= limits.max)


def _range(x: Tensor, depth: int) -> tuple[int, int]:
    """Bounds on the elements of an integer tensor."""
    if (found := _derived_range(x, depth)) and _holds(x.dtype, *found):
        return found
    limits = np.iinfo(x.dtype.numpy)
    return limits.min, limits.max


def _derived_range(x: Tensor, depth: int) -> tuple[int, int] | None:
    """Bounds that hold unless the op wraps around."""
    node = x.builder.nodes[x.value]
    operands = x.siblings(node.operands)
    if x.literal:
        return constant_range(x.literal) if x.dtype.bits > 8 or x.literal.is_splat else None
    if not depth:
        return None
    if node.op == "convert":
        if operands[0].dtype is DType.i1:
            return 0, 1
        return _range(operands[0], depth - 1) if operands[0].dtype.kind in Kind.INTEGER else None
    if node.op in ("add", "subtract"):
        (a, b), (c, d) = (_range(each, depth - 1) for each in operands)
        return (a + c, b + d) if node.op == "add" else (a - d, b - c)
    if node.op in _PASSED and len(passed := operands[_PASSED[node.op]]) <= 2:
        lows, highs = zip(*(_range(each, depth - 1) for each in passed), strict=True)
        return min(lows), max(highs)
    return None


def constant_range(literal: Literal) -> tuple[int, int]:
    key = literal.digest + literal.type.dtype.name.encode()
    if (found := _CONSTANT_RANGES.get(key)) is None:
        if len(_CONSTANT_RANGES) >= _MOST_REMEMBERED:
            _CONSTANT_RANGES.clear()
        data = literal.data
        found = _CONSTANT_RANGES[key] = int(data.min()), int(data.max())
    return found
