"""Turns whatever NumPy takes for an array into a tensor of the current scope."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from eqsat.errors import Error
from eqsat.frontends.tracer.core.array import Traced, is_weak
from eqsat.frontends.tracer.core.scope import current
from eqsat.ir.building.derived import broadcasting
from eqsat.ir.building.tensor import Tensor, stack
from eqsat.ir.literal import Literal
from eqsat.ir.types import DType, Ints, TensorType

_BY_NAME = {dtype.numpy_name: dtype for dtype in DType}


def element_type(dtype: Any) -> DType:
    return _element_type(np.dtype(dtype))


@cache
def _element_type(dtype: np.dtype[Any]) -> DType:
    name = dtype.name
    if name not in _BY_NAME:
        raise Error(f"cannot trace an array of {name}; use numbers or bool")
    return _BY_NAME[name]


def check_plain(x: Any) -> None:
    """These give their own meaning to operators and reductions."""
    if isinstance(x, np.ma.MaskedArray | np.matrix) or hasattr(type(x), "__pandas_priority__"):
        raise Error(f"cannot trace a {type(x).__name__}; use a plain array")


def has_traced(x: Any) -> bool:
    return isinstance(x, Traced) or (isinstance(x, list | tuple) and any(map(has_traced, x)))


def tensor(x: Any, dtype: Any = None) -> Tensor:
    if isinstance(x, Traced):
        value = x.memory.read()
    elif has_traced(x):
        dtype = (
            np.result_type(*(tensor(part).dtype.numpy for part in x)) if dtype is None else dtype
        )
        return stack([tensor(part, dtype) for part in x], 0)
    else:
        check_plain(x)
        array = np.array(x, dtype)  # a copy, since the function may go on to change it
        value = current().constant(
            Literal(TensorType(array.shape, element_type(array.dtype)), array)
        )
    return value if dtype is None else converted(value, element_type(dtype))


def converted(x: Tensor, dtype: DType) -> Tensor:
    if x.dtype.is_complex and not dtype.is_complex:
        x = ~x.equals(0) if dtype is DType.i1 else x.op("real")
    return x.convert(dtype)


def traced(x: Any, dtype: Any = None) -> Any:
    """As `np.asarray` does, it returns `x` itself if it can."""
    if isinstance(x, Traced) and not x.is_weak and (dtype is None or x.dtype == dtype):
        return x
    return Traced(tensor(x, dtype))


def inexact(x: Any) -> Any:
    """Integers and bools as float64."""
    x = traced(x)
    return x if x.dtype.kind in "fc" else x.astype(float)


def for_promotion(x: Any) -> Any:
    """What stands for `x` in `np.result_type`."""
    if isinstance(x, Traced):
        return x.dtype.type(0).item() if x.is_weak else x.dtype
    if is_weak(x):
        return x
    return tensor(x).dtype.numpy if has_traced(x) else np.asarray(x).dtype


def promoted(operands: Sequence[Any]) -> list[Tensor]:
    dtype = np.result_type(*map(for_promotion, operands))
    return [tensor(x, dtype) for x in operands]


def stretched(x: Tensor, shape: Ints) -> Tensor:
    """For an assignment, which also drops leading axes of extent 1."""
    extra = max(len(x.shape) - len(shape), 0)
    fits = zip(reversed(x.shape), (*reversed(shape), *[1] * extra), strict=False)
    if any(ours not in (1, theirs) for ours, theirs in fits):
        raise Error(f"cannot broadcast shape {x.shape} to {shape}")
    return x.reshape(*x.shape[extra:]).broadcast_to(shape)


def apply(op: str, *operands: Any, **attributes: Any) -> Any:
    """An elementwise op of the IR, on operands of one element type."""
    return Traced(broadcasting(op, *map(tensor, operands), **attributes))
