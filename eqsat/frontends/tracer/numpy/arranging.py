"""Functions that move elements. NumPy works out where to, on stand-ins."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from eqsat.errors import Error
from eqsat.frontends.tracer.core.array import Traced
from eqsat.frontends.tracer.core.dispatch import blank, implements, implements_each
from eqsat.frontends.tracer.core.memory import Lens
from eqsat.frontends.tracer.core.operands import for_promotion, promoted, stretched, tensor, traced
from eqsat.frontends.tracer.core.workspace import Table
from eqsat.frontends.tracer.trees import leaves
from eqsat.ir.axes import inverse, replaced
from eqsat.ir.types import Ints

_ALL = slice(None)


def along(axis: int, x: Any, item: Any) -> Any:
    """`x` indexed with `item` on one axis."""
    return x[(*[_ALL] * normalize_axis_index(axis, x.ndim), item)]


@implements_each(np.transpose, np.swapaxes, np.moveaxis, np.matrix_transpose)
def _permuted(function: Any, a: Traced, *args: Any, **options: Any) -> Traced:
    order = function(blank(range(a.ndim)), *args, **options).shape  # each extent names its axis
    lens = Lens(lambda x: x.transpose(order), lambda _, x: x.transpose(inverse(order)))
    return a.seen_through(lens)


@implements_each(np.squeeze, np.expand_dims)
def _with_unit_axes(function: Any, a: Any, *args: Any, **options: Any) -> Traced:
    return _reshaped_view(a, function(blank(a.shape), *args, **options).shape)


def _reshaped_view(a: Traced, shape: Ints) -> Traced:
    view = a.seen_through(Lens(lambda x: x.reshape(*shape), lambda base, x: x.reshape(*base.shape)))
    view.memory.is_contiguous = a.memory.is_contiguous
    return view


def _viewable(x: Any) -> Any:
    """A view of a real array must not outlive a change to it."""
    return Table(x)[...] if type(x) is np.ndarray else traced(x)


@implements_each(np.atleast_1d, np.atleast_2d, np.atleast_3d)
def _at_least(function: Any, *arrays: Any) -> Any:
    results = tuple(_with_unit_axes(function, _viewable(x)) for x in arrays)
    return results[0] if len(results) == 1 else results


@implements_each(np.split, np.array_split)
def _split(function: Any, ary: Any, indices_or_sections: Any, axis: int = 0) -> list[Any]:
    parts = function(np.arange(ary.shape[axis]), indices_or_sections)
    return [along(axis, ary, slice(p[0], p[-1] + 1) if p.size else slice(0)) for p in parts]


@implements(np.reshape)
def _reshape(a: Any, shape: Any, order: str = "C") -> Any:
    shape = blank(a.shape).reshape(shape).shape
    if order not in ("C", "F"):
        raise Error("a traced array has no layout in memory; use order='C' or 'F'")
    if order == "F":
        return _reshape(a.T, shape[::-1]).T
    extents = [n for n in a.shape if n != 1]
    is_any_layout_viewed = len(extents) < 2 or extents == [n for n in shape if n != 1]
    if is_any_layout_viewed or a.memory.is_contiguous:
        return _reshaped_view(a, shape)
    return a.aliased_as(tensor(a).reshape(*shape))


@implements(np.ravel)
def _ravel(a: Any, order: str = "C") -> Any:
    """Unlike `reshape`, it copies a strided vector."""
    flat = _reshape(a, -1, order)
    return flat if a.memory.is_contiguous and order == "C" else a.aliased_as(tensor(flat))


implements(np.flipud)(lambda m: m[::-1])
implements(np.fliplr)(lambda m: m[:, ::-1])


@implements(np.flip)
def _flip(m: Any, axis: Any = None) -> Any:
    axes = range(m.ndim) if axis is None else normalize_axis_tuple(axis, m.ndim)
    return m[tuple(slice(None, None, -1) if each in axes else _ALL for each in range(m.ndim))]


@implements(np.broadcast_to)
def _broadcast_to(array: Traced, shape: Any) -> Traced:
    shape = np.broadcast_to(blank(array.shape), shape).shape
    return array.aliased_as(stretched(tensor(array), shape))


@implements(np.broadcast_arrays)
def _broadcast_arrays(*arrays: Any) -> tuple[Traced, ...]:
    shape = np.broadcast_shapes(*map(np.shape, arrays))
    return tuple(_broadcast_to(_viewable(x), shape) for x in arrays)


@implements(np.meshgrid)
def _meshgrid(*vectors: Any, indexing: Any = "xy", sparse: bool = False) -> tuple[Any, ...]:
    lines = np.meshgrid(*(blank([np.size(x)]) for x in vectors), indexing=indexing, sparse=True)
    spread = (traced(x).reshape(line.shape) for x, line in zip(vectors, lines, strict=True))
    return tuple(x.copy() for x in (spread if sparse else _broadcast_arrays(*spread)))


@implements(np.concatenate)
def _concatenate(arrays: Any, axis: int | None = 0, *, dtype: Any = None) -> Any:
    if axis is None and dtype is None:  # only here can a part be a Python number
        dtype = np.result_type(*map(for_promotion, arrays))
    parts = [traced(x, dtype) for x in arrays]
    first, *others = promoted([x.ravel() for x in parts] if axis is None else parts)
    axis = normalize_axis_index(axis or 0, len(first.shape))
    return Traced(first.op("concatenate", *others, axis=axis))


@implements(np.stack)
def _stack(arrays: Any, axis: int = 0, *, dtype: Any = None) -> Any:
    return _concatenate([np.expand_dims(x, axis) for x in arrays], axis, dtype=dtype)


@implements(np.hstack)
def _hstack(tup: Any) -> Any:
    parts = [np.atleast_1d(x) for x in tup]
    return _concatenate(parts, 0 if parts[0].ndim == 1 else 1)


@implements(np.column_stack)
def _column_stack(tup: Any) -> Any:
    return _concatenate([np.atleast_2d(x).T if np.ndim(x) < 2 else x for x in tup], 1)


implements(np.vstack)(lambda tup: _concatenate([np.atleast_2d(x) for x in tup]))
implements(np.dstack)(lambda tup: _concatenate([np.atleast_3d(x) for x in tup], 2))
implements(np.append)(
    lambda arr, values, axis=None: _concatenate([traced(arr), traced(values)], axis)
)


@implements(np.take)
def _take(a: Any, indices: Any, axis: int | None = None) -> Any:
    x = np.ravel(a) if axis is None else a
    indices = indices if isinstance(indices, Traced) else np.asarray(indices)
    indices = indices.astype(int) if indices.dtype == bool or not indices.size else indices
    return along(axis or 0, traced(x), indices).copy()


@implements(np.take_along_axis)
def _take_along_axis(arr: Any, indices: Any, axis: int | None = -1) -> Any:
    x = arr.ravel() if axis is None else arr
    if np.ndim(indices) != x.ndim:
        raise Error(f"take_along_axis needs indices with {x.ndim} axes")
    key = list(np.indices(x.shape, sparse=True))
    key[axis or 0] = indices
    return x[tuple(key)]


@implements(np.repeat)
def _repeat(a: Any, repeats: Any, axis: int | None = None) -> Any:
    x = a.ravel() if axis is None else a
    axis = normalize_axis_index(axis or 0, x.ndim)
    if np.ndim(repeats):
        return along(axis, x, np.repeat(np.arange(x.shape[axis]), repeats))
    before, extent, after = x.shape[:axis], x.shape[axis], x.shape[axis + 1 :]
    copies = np.broadcast_to(np.expand_dims(x, axis + 1), (*before, extent, repeats, *after))
    return copies.reshape(*before, extent * repeats, *after).copy()


@implements(np.tile)
def _tile(A: Any, reps: Any) -> Any:
    counts = blank(reps).shape
    x = A[(None,) * (len(counts) - A.ndim)].copy()
    for axis, count in enumerate(counts, x.ndim - len(counts)):
        shape = replaced(x.shape, axis, x.shape[axis] * count)
        x = _repeat(np.expand_dims(x, axis), count, axis).reshape(shape)
    return x


@implements(np.roll)
def _roll(a: Any, shift: Any, axis: Any = None) -> Any:
    if axis is None:
        return _roll(a.ravel(), shift, 0).reshape(a.shape)
    a = np.copy(a)
    for step, each in np.broadcast(shift, axis):
        cut = -int(step) % (a.shape[each] or 1)
        a = _concatenate([along(each, a, slice(cut, None)), along(each, a, slice(cut))], each)
    return a


@implements(np.pad)
def _pad(array: Any, pad_width: Any, mode: Any = "constant", *, constant_values: Any = 0) -> Any:
    array = traced(array)
    widths = np.broadcast_to(pad_width, (array.ndim, 2)).tolist()
    if mode == "constant" and not np.ndim(constant_values) and np.min(widths) >= 0:
        value = tensor(constant_values, array.dtype)
        return Traced(tensor(array).pad(value, *zip(*widths, strict=True)))
    if mode not in ("edge", "reflect", "symmetric", "wrap"):
        raise Error(
            "pad takes widths of 0 or more, and one constant or the mode 'edge', 'reflect', "
            "'symmetric' or 'wrap'; write others with np.concatenate"
        )
    for axis, width in enumerate(widths):
        array = along(axis, array, np.pad(np.arange(array.shape[axis]), width, mode))
    return array


@implements(np.block)
def _block(arrays: Any) -> Any:
    def depth(x: Any) -> int:
        if type(x) is not list:
            return 0
        if len(depths := set(map(depth, x))) != 1:
            raise Error("the lists of a block must not be empty, and must be nested equally deep")
        return 1 + depths.pop()

    def joined(x: Any, levels: int) -> Any:
        if levels:
            return _concatenate([joined(part, levels - 1) for part in x], -levels)
        return traced(x)[(None,) * (rank - np.ndim(x))].copy()

    rank = max(depth(arrays), *map(np.ndim, leaves(arrays)))
    return joined(arrays, depth(arrays))


@implements(np.delete)
def _delete(arr: Any, obj: Any, axis: int | None = None) -> Any:
    if isinstance(obj, Traced):
        raise Error("delete needs positions that are known while tracing")
    x = np.ravel(arr) if axis is None else arr
    return _take(x, np.delete(np.arange(x.shape[axis or 0]), obj), axis or 0)


@implements(np.rot90)
def _rot90(m: Any, k: int = 1, axes: Any = (0, 1)) -> Any:
    for _ in range(k % 4):
        m = np.swapaxes(_flip(m, axes[1]), *axes)
    return m[...]


@implements(np.lib.stride_tricks.sliding_window_view)
def _windows(x: Any, window_shape: Any, axis: Any = None) -> Any:
    np.lib.stride_tricks.sliding_window_view(blank(x.shape), window_shape, axis)  # checks them
    axes = range(x.ndim) if axis is None else normalize_axis_tuple(axis, x.ndim, None, True)
    result = x
    for each, width in zip(axes, np.atleast_1d(window_shape).tolist(), strict=True):
        places = np.arange(result.shape[each] - width + 1)[:, None] + traced(np.arange(width))
        result = np.moveaxis(along(each, result, places), each + 1, -1)
    return x.aliased_as(tensor(result))
