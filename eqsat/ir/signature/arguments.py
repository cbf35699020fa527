"""The calling convention that the interpreter and native code share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from eqsat.errors import Error, count
from eqsat.ir.types import Array, DType, Kind, TensorType

_SCALAR_KINDS = {int: Kind.NUMBER, float: Kind.INEXACT, complex: Kind.COMPLEX}


def check_arguments(types: Sequence[TensorType], arguments: Sequence[Any]) -> list[Array]:
    """The arguments as contiguous, aligned arrays; copied only if they are not that already."""
    if len(arguments) != len(types):
        message = f"the program takes {count(len(types), 'argument')}, got {len(arguments)}"
        if any(isinstance(each, tuple | dict) for each in arguments):
            message += "; pass the arrays of a container one by one"
        raise Error(message)
    return [_check(index, types[index], value) for index, value in enumerate(arguments)]


def _check(index: int, expected: TensorType, value: Any) -> Array:
    dtype = expected.dtype.numpy
    try:
        array = np.asarray(value, dtype if _is_scalar_of(value, expected.dtype) else None)
    except (ValueError, TypeError, OverflowError) as error:
        raise Error(f"argument {index} cannot be read as {expected}: {error}") from None
    if array.dtype != dtype and array.dtype.newbyteorder() == dtype:
        array = array.astype(dtype)
    if array.dtype != dtype or array.shape != expected.shape:
        raise Error(
            f"argument {index} must be {dtype} of shape {expected.shape}, "
            f"got {array.dtype} of shape {array.shape}"
        )
    # Native code tells dtypes by identity, and NumPy has equal ones that are not the same.
    return (array if array.flags.c_contiguous and array.flags.aligned else array.copy()).view(dtype)


def check_outputs(types: Sequence[TensorType], out: Any) -> list[Array]:
    outputs = list(out) if isinstance(out, tuple | list) else [out]
    if len(outputs) != len(types):
        raise Error(f"out must have {count(len(types), 'array')}, got {len(outputs)}")
    for index, (type, x) in enumerate(zip(types, outputs, strict=True)):
        dtype = type.dtype.numpy
        if not (isinstance(x, np.ndarray) and x.flags.writeable) or (x.dtype, x.shape) != (
            dtype,
            type.shape,
        ):
            raise Error(f"out {index} must be a writable array of {dtype} and shape {type.shape}")
    return outputs


def _is_scalar_of(value: Any, dtype: DType) -> bool:
    """Whether `value` is a Python number that can take `dtype`, having no width of its own."""
    return dtype.kind in _SCALAR_KINDS.get(type(value), Kind(0))


def pack_results(results: Sequence[Array]) -> Any:
    return results[0] if len(results) == 1 else tuple(results)
