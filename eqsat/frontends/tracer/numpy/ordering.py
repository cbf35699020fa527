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
from eqsat.frontends.tracer.numpy.reductions import as_rows, axes_of, check_ordered, kept
from eqsat.ir.building.derived import broadcast_together
from eqsat.ir.building.reductions import position_of
from eqsat.ir.building.tensor import Tensor, region_of

_LONGEST_COUNTED = 32  # in a longer table, searchsorted bisects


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


def _partition(with_positions: bool, a: Any, kth: Any, axis: int | None = -1) -> Traced:
    """NumPy leaves the order on each side of `kth` undefined, so a sort will do."""
    return _sorted(a, axis, with_positions)


implements(np.partition)(partial(_partition, False))
implements(np.argpartition)(partial(_partition, True))


def _position(combiner: str, a: Any, axis: int | None = None, *, keepdims: bool = False) -> Any:
    x = tensor(a.ravel() if axis is None else a)
    check_ordered(x.dtype)
    along = normalize_axis_index(axis or 0, len(x.shape))
    if not x.shape[along]:
        raise Error(f"cannot find the {combiner} of no elements")
    return kept(Traced(position_of(combiner, x, (along,))), a, axes_of(a, axis), keepdims)


implements(np.argmax)(partial(_position, "maximum"))
implements(np.argmin)(partial(_position, "minimum"))


def _position_past_nan(combiner: str, last: float, a: Any, *args: Any, **options: Any) -> Any:
    a = np.where(a == a, a, last) if a.dtype.kind == "f" else a
    return _position(combiner, a, *args, **options)


implements(np.nanargmax)(partial(_position_past_nan, "maximum", -math.inf))
implements(np.nanargmin)(partial(_position_past_nan, "minimum", math.inf))


@implements(np.median)
def _median(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    axes = axes_of(a, axis)
    rows = np.sort(as_rows(a, axes))
    count = rows.shape[-1]
    middle = rows[..., (count - 1) // 2 : count // 2 + 1].mean(-1)
    return kept(np.where(np.isnan(rows).any(-1), math.nan, middle), a, axes, keepdims)


@implements(np.searchsorted)
def _searchsorted(a: Any, v: Any, side: str = "left") -> Any:
    table, values = promoted([traced(a), traced(v)])
    if len(table.shape) != 1 or side not in ("left", "right"):
        raise Error("searchsorted takes an array with one axis, and side='left' or 'right'")

    def comes_before(entries: Tensor, values: Tensor) -> Any:
        x, y = broadcast_together([entries, values])
        return Traced(_precedes(x, y) if side == "left" else ~_precedes(y, x))

    (length,) = table.shape
    if length <= _LONGEST_COUNTED:
        return comes_before(table, values.reshape(*values.shape, 1)).sum(-1)
    # A binary search without branches: the answer lies within `length` of `start`.
    start: Any = np.zeros_like(Traced(values), int)
    while length:
        step = (length + 1) // 2
        entries = tensor(Traced(table)[start + (step - 1)])
        start, length = np.where(comes_before(entries, values), start + step, start), length - step
    return start
