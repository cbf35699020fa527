"""Functions that order elements. In NumPy's order, NaN comes last."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from eqsat.errors import Error
from eqsat.frontends.tracer.core.array import Traced
from eqsat.frontends.tracer.core.dispatch import implements
from eqsat.frontends.tracer.core.operands import promoted, tensor, traced
from eqsat.frontends.tracer.numpy.reductions import axes_of, check_ordered, kept
from eqsat.ir.building.derived import broadcast_together
from eqsat.ir.building.reductions import position_of
from eqsat.ir.building.tensor import Tensor, region_of


def _precedes(x: Tensor, y: Tensor) -> Tensor:
    check_ordered(x.dtype)
    return (x < y) | (x.equals(x) & y.is_nan()) if x.dtype.is_float else x < y


def _sorted(a: Any, axis: int | None, with_positions: bool) -> Traced:
    x = tensor(a.ravel() if axis is None else a)
    axis = normalize_axis_index(axis or 0, len(x.shape))
    others = [x.iota(axis)] if with_positions else []
    scalars = [each.type.with_shape(()) for each in (x, *others) for _ in range(2)]
    order = region_of(lambda first, second, *_: [_precedes(first, second)], scalars)
    return Traced(x.results("sort", *others, axis=axis, stable=True, regions=(order,))[-1])


@implements(np.sort)
def _sort(a: Any, axis: int | None = -1, kind: Any = None, *, stable: Any = None) -> Traced:
    return _sorted(a, axis, with_positions=False)


@implements(np.argsort)
def _argsort(a: Any, axis: int | None = -1, kind: Any = None, *, stable: Any = None) -> Traced:
    return _sorted(a, axis, with_positions=True)


def _position(combiner: str, a: Any, axis: int | None = None, *, keepdims: bool = False) -> Any:
    x = tensor(a.ravel() if axis is None else a)
    check_ordered(x.dtype)
    along = normalize_axis_index(axis or 0, len(x.shape))
    if not x.shape[along]:
        raise Error(f"cannot find the {combiner} of no elements")
    return kept(Traced(position_of(combiner, x, (along,))), a, axes_of(a, axis), keepdims)


implements(np.argmax)(partial(_position, "maximum"))
implements(np.argmin)(partial(_position, "minimum"))


@implements(np.median)
def _median(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    axes = axes_of(a, axis)
    count = math.prod(a.shape[axis] for axis in axes)
    moved = np.moveaxis(a, axes, range(-len(axes), 0))
    rows = np.sort(moved.reshape(*moved.shape[: a.ndim - len(axes)], count))
    middle = rows[..., (count - 1) // 2 : count // 2 + 1].mean(-1)
    return kept(np.where(np.isnan(rows).any(-1), math.nan, middle), a, axes, keepdims)


@implements(np.searchsorted)
def _searchsorted(a: Any, v: Any, side: str = "left") -> Any:
    """Counts, which takes time in proportion to the length of `a` for each value."""
    table, values = promoted([traced(a), traced(v)])
    if len(table.shape) != 1 or side not in ("left", "right"):
        raise Error("searchsorted takes an array with one axis, and side='left' or 'right'")
    table, values = broadcast_together([table, values.reshape(*values.shape, 1)])
    before: Any = Traced(_precedes(table, values) if side == "left" else ~_precedes(values, table))
    return before.sum(-1)
