"""Ops whose results follow from attributes and shapes."""

from __future__ import annotations

import math

import numpy as np

from eqsat.errors import Error
from eqsat.frontends.onnx.ops.operands import Floats, Table, values_for_size
from eqsat.frontends.onnx.scope import GraphScope
from eqsat.frontends.onnx.tensors import element_type
from eqsat.ir.building.tensor import Tensor
from eqsat.ir.literal import Literal
from eqsat.ir.types import DType, Ints, TensorType


def _literal(values: object, dtype: DType) -> Literal:
    array = np.array(values, dtype.numpy)
    return Literal(TensorType(array.shape, dtype), array)


def _constant(
    *,
    scope: GraphScope,
    value: Literal | None = None,
    value_int: int | None = None,
    value_ints: Ints | None = None,
    value_float: float | None = None,
    value_floats: Floats | None = None,
) -> Tensor:
    given = [value] if value else []
    given += [_literal(x, DType.i64) for x in (value_int, value_ints) if x is not None]
    given += [_literal(x, DType.f32) for x in (value_float, value_floats) if x is not None]
    if len(given) != 1:
        raise Error("needs exactly one value")
    return scope.constant(given[0])


def _constant_of_shape(shape: Ints, *, scope: GraphScope, value: Literal | None = None) -> Tensor:
    value = value or _literal(0, DType.f32)
    return scope.constant(Literal(value.type.with_shape(shape), value.array().reshape(())))


def _range(start: Tensor, limit: Tensor, delta: Tensor, *, scope: GraphScope) -> Tensor:
    first, last, step = (values_for_size(scope, x).item() for x in (start, limit, delta))
    length = math.ceil((last - first) / step) if start.dtype.is_float else -((first - last) // step)
    steps = start.full(0, (max(length, 0),)).iota(0, start.dtype.accumulator)
    return (steps * steps.like(step) + steps.like(first)).convert(start.dtype)


def _eye_like(x: Tensor, *, k: int, dtype: int | None = None) -> Tensor:
    if len(x.shape) != 2:
        raise Error(f"needs a matrix, got {x.type}")
    return (x.iota(0) + k).equals(x.iota(1)).convert(element_type(dtype) if dtype else x.dtype)


def _shape(x: Tensor, *, scope: GraphScope, start: int = 0, end: int | None = None) -> Tensor:
    return scope.constant(_literal(x.shape[start:end], DType.i64))


OPS: Table = {
    "Constant": _constant,
    "ConstantOfShape": _constant_of_shape,
    "Range": _range,
    "EyeLike": _eye_like,
    "Shape": _shape,
    "Size": lambda x: x.full(x.type.size, dtype=DType.i64),
}
