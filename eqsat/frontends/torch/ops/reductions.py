"""Ops that accumulate or search along axes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial

from eqsat.errors import Error
from eqsat.frontends.torch.ops.operands import Result, Table, axis_of, cast, named, with_an_axis
from eqsat.ir.axes import pick
from eqsat.ir.building.reductions import along, position_of, reduced, sliding_total, total
from eqsat.ir.building.tensor import Tensor
from eqsat.ir.types import Ints

Dims = int | Sequence[int] | None


def _axes(x: Tensor, dims: Dims) -> Ints:
    """No dims mean all of them."""
    listed = [dims] if isinstance(dims, int) else dims or range(len(x.shape))
    return tuple(sorted(axis_of(x, dim) for dim in listed)) if x.shape else ()


def mean(x: Tensor, axes: Ints) -> Tensor:
    return total(x, axes) / math.prod(pick(x.shape, axes))


def _reduce(
    combiner: str, result: Result, x: Tensor, dims: Dims = None, keepdim: bool = False
) -> Tensor:
    return reduced(combiner, cast(x, result.dtype).widened(), _axes(x, dims))


def _any(result: Result, x: Tensor, dims: Dims = None, keepdim: bool = False) -> Tensor:
    """Here an empty list does mean no axis."""
    return reduced("or", ~x.equals(0), () if dims == () else _axes(x, dims))


def _mean(result: Result, x: Tensor, dims: Dims = None, keepdim: bool = False) -> Tensor:
    return mean(cast(x, result.dtype.accumulator), _axes(x, dims))


def _variance_and_mean(
    result: Result, x: Tensor, dims: Dims, *, correction: float | None, keepdim: bool
) -> list[Tensor]:
    x, axes = x.widened(), _axes(x, dims)
    centered = x - along(mean, x, axes)
    freedom = math.prod(pick(x.shape, axes)) - (1 if correction is None else correction)
    if freedom <= 0:
        raise Error("has no degree of freedom")
    return [total(centered * centered, axes) / freedom, mean(x, axes)]


def _norm(result: Result, x: Tensor, order: float, dims: Dims, keepdim: bool) -> Tensor:
    x, axes = cast(x, result.dtype).widened(), _axes(x, dims)
    if math.isinf(order):
        return reduced("maximum" if order > 0 else "minimum", abs(x), axes)
    if order == 0:
        return total((~x.equals(0)).convert(x.dtype), axes)
    if order == 1 or math.prod(pick(x.shape, axes)) == 1:
        return total(abs(x), axes)
    if order == 2:
        return total(x * x, axes).op("sqrt")
    powers = total(abs(x).op("power", x.like(order)), axes)
    return powers.op("power", powers.like(1 / order))


def _position(combiner: str, result: Result, x: Tensor, dim: int | None, keepdim: bool) -> Tensor:
    x = x.reshape(x.type.size) if dim is None else with_an_axis(x)
    return position_of(combiner, x, _axes(x, dim))


def _extreme_and_position(
    combiner: str, result: Result, x: Tensor, dim: int, keepdim: bool
) -> list[Tensor]:
    return [_reduce(combiner, result, x, dim), _position(combiner, result, x, dim, keepdim)]


def _cumulative_sum(result: Result, x: Tensor, dim: int) -> Tensor:
    x = with_an_axis(cast(x, result.dtype).widened())
    return sliding_total("add", x, axis_of(x, dim), x.shape[dim] - 1, 0)


OPS: Table = {
    "sum.dim_IntList": partial(_reduce, "add"),
    **named("prod prod.dim_int", partial(_reduce, "multiply")),
    **named("amax max", partial(_reduce, "maximum")),
    **named("amin min", partial(_reduce, "minimum")),
    **named("any any.dim any.dims", _any),
    **named("mean mean.dim", _mean),
    "var.correction": lambda *operands, **options: _variance_and_mean(*operands, **options)[0],
    "var_mean.correction": _variance_and_mean,
    "linalg_vector_norm": _norm,
    "argmax": partial(_position, "maximum"),
    "argmin": partial(_position, "minimum"),
    "max.dim": partial(_extreme_and_position, "maximum"),
    "min.dim": partial(_extreme_and_position, "minimum"),
    "cumsum": _cumulative_sum,
}
