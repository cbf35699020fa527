"""The values, operators and functions of guards, `let` and attributes.

A tensor variable's value is its type, and a `const` variable's is its `Literal`.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from eqsat.ir import axes
from eqsat.ir.literal import Literal
from eqsat.ir.ops.contraction import identity_of
from eqsat.ir.types import MAX_RANK, DType, Ints, Kind, TensorType

KINDS = {
    "bool": Kind.BOOL,
    "signed": Kind.SIGNED,
    "unsigned": Kind.UNSIGNED,
    "integer": Kind.INTEGER,
    "float": Kind.FLOAT,
}
NAMED_VALUES: dict[str, Any] = {"true": True, "false": False, "inf": math.inf, **DType.__members__}

Tensor = TensorType | Literal


def _type(x: Tensor) -> TensorType:
    return x.type if isinstance(x, Literal) else x


def _shape(x: Tensor | Ints) -> Ints:
    return x if isinstance(x, tuple) else _type(x).shape


def _permutation(values: Ints) -> Ints:
    if not axes.is_permutation(values):
        raise ValueError(f"{list(values)} is not a permutation")
    return values


def _identity(length: int | Ints) -> Ints:
    length = len(length) if isinstance(length, tuple) else length
    if not 0 <= length <= MAX_RANK:
        raise ValueError(f"no permutation has {length} axes")
    return tuple(range(length))


def _unit_axes(x: Tensor | Ints) -> Ints:
    return tuple(axis for axis, extent in enumerate(_shape(x)) if extent == 1)


def _squeezed_axes(x: Tensor | Ints, chosen: Ints) -> Ints:
    kept = axes.other_axes(len(_shape(x)), _unit_axes(x))
    return tuple(kept.index(axis) for axis in chosen if _shape(x)[axis] != 1)


def _replace(values: Ints, positions: Ints, new: Ints) -> Ints:
    result = list(values)
    for position, value in zip(positions, new, strict=True):
        result[position] = value
    return tuple(result)


def _scalar(c: Literal) -> Any:
    if not c.is_splat:
        raise ValueError("the constant is not a splat")
    return c.data.item()


def splat(value: float, like: Tensor) -> Literal:
    """A float type rounds `value`; any other must hold it exactly."""
    type = _type(like)
    with np.errstate(over="ignore"):
        data = type.dtype.numpy.type(_number(value))
    if not type.dtype.is_float and data.item() != value:
        raise ValueError(f"{value} is not a value of {type.dtype}")
    return Literal(type, data)


def _is_neutral(c: Literal, op: str) -> bool:
    return c.is_splat and c.data.tobytes() == identity_of(op, c.type.dtype).data.tobytes()


def truth(value: Any) -> bool:
    if not isinstance(value, bool):
        raise TypeError(f"expected true or false, got {value!r}")
    return value


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "shape": lambda x: _type(x).shape,
    "rank": lambda x: len(_shape(x)),
    "size": lambda x: math.prod(_shape(x)),
    "axes": lambda x: _identity(_shape(x)),
    "dtype": lambda x: _type(x).dtype,
    "unit_axes": _unit_axes,
    "squeezed": lambda x: axes.squeezed(_shape(x)),
    "squeezed_axes": _squeezed_axes,
    "len": lambda values: len(values),
    "identity": _identity,
    "inverse": lambda p: axes.inverse(_permutation(p)),
    "ranks": lambda values: axes.inverse(axes.inverse(values)),
    "sorted": lambda values: tuple(sorted(values)),
    "replace": _replace,
    "min": lambda first, *others: min((first, *others)),
    "max": lambda first, *others: max((first, *others)),
    "all": lambda *conditions: all(map(truth, conditions)),
    "any": lambda *conditions: any(map(truth, conditions)),
    "is_splat": lambda c: c.is_splat,
    "is_neutral": _is_neutral,
    "scalar": _scalar,
    "splat": splat,
}


def _number(value: Any) -> Any:
    if not isinstance(value, int | float):
        raise TypeError(f"expected a number, got {value!r}")
    return value


def _arithmetic(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *operands: function(*map(_number, operands))


def _add(a: Any, b: Any) -> Any:
    if isinstance(a, tuple):  # the direct sum
        return _permutation(a) + tuple(len(a) + axis for axis in _permutation(b))
    return _number(a) + _number(b)


def _subtract(a: Any, b: Any) -> Any:
    if isinstance(a, tuple):
        return tuple(item for item in a if item not in b)
    return _number(a) - _number(b)


OPERATORS: dict[str, Callable[..., Any]] = {
    "+": _add,
    "-": _subtract,
    "++": lambda a, b: (*a, *b),
    "*": _arithmetic(operator.mul),
    "/": _arithmetic(operator.truediv),
    "//": _arithmetic(operator.floordiv),
    "%": _arithmetic(operator.mod),
    "negate": _arithmetic(operator.neg),
    "not": lambda a: not truth(a),
    "==": operator.eq,
    "!=": operator.ne,
    "<": _arithmetic(operator.lt),
    "<=": _arithmetic(operator.le),
    ">": _arithmetic(operator.gt),
    ">=": _arithmetic(operator.ge),
    "[]": lambda values, at: axes.pick(values, at) if isinstance(at, tuple) else values[at],
    "[:]": lambda values, start, stop: values[start:stop],
}
