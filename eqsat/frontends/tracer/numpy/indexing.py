"""NumPy's indexing: slices first pick a box, and index arrays then pick within it."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from typing import Any

import numpy as np

from eqsat.errors import Error
from eqsat.frontends.tracer.core.array import Traced
from eqsat.frontends.tracer.core.dispatch import MASK_ADVICE, blank, implements
from eqsat.frontends.tracer.core.memory import Lens
from eqsat.frontends.tracer.core.operands import has_traced, stretched, tensor, traced
from eqsat.frontends.tracer.core.scope import current
from eqsat.frontends.tracer.core.workspace import Flat
from eqsat.frontends.tracer.numpy.masks import MaskedKey
from eqsat.ir.axes import other_axes
from eqsat.ir.building.derived import broadcast_together
from eqsat.ir.building.slicing import sliced, updated
from eqsat.ir.building.tensor import Tensor, stack
from eqsat.ir.types import DType, Ints


class Selection:
    """The elements that a key picks from an array of some shape."""

    def __init__(self, shape: Ints, key: Any) -> None:
        items = [_item(item) for item in (key if isinstance(key, tuple) else (key,))]
        stand_ins = (blank(x.shape, x.dtype) if isinstance(x, Traced) else x for x in items)
        result = blank(shape)[tuple(stand_ins)]
        self.shape: Ints = result.shape
        self.has_arrays = any(getattr(item, "ndim", 0) for item in items)
        # An index array makes NumPy copy, even if it has no axes.
        self.is_array = bool(self.shape) or any(x is ... for x in items)
        self.is_view = self.is_array and not any(isinstance(x, np.ndarray) for x in items)
        self._ranges = [range(extent) for extent in shape]
        self._indices: dict[int, Tensor] = {}  # by axis
        for axis, item in enumerate(_by_axis(items, len(shape))):
            if isinstance(item, slice):
                self._ranges[axis] = range(shape[axis])[item]
            elif type(item) is int:
                self._ranges[axis] = range(item % shape[axis], item % shape[axis] + 1)
            else:
                self._indices[axis] = tensor(_from_start(item, shape[axis]), np.int64)
        # The axes of the index arrays stand where the indices do, unless those are apart.
        places = [i for i, x in enumerate(items) if isinstance(x, int | np.ndarray | Traced)]
        is_together = not places or places[-1] - places[0] < len(places)
        self._offset = min(self._indices, default=0) if is_together else 0

    @property
    def key(self) -> object:
        """Equal for views that pick the same elements."""
        indices = {axis: (x.builder, x.value) for axis, x in self._indices.items()}
        return self.shape, self._ranges, indices

    def read(self, x: Tensor) -> Tensor:
        if 0 in self.shape:
            return x.full(0, self.shape)
        box = sliced(x, self._ranges)
        if self.has_arrays:
            indices, numbers = self._vectors(box)
            box = box.op("gather", indices, sizes=self._sizes(box), **numbers)
        elif self._indices:
            box = box.op("dynamic_slice", *self._starts(box), sizes=self._sizes(box))
        return box.reshape(*self.shape)

    def write(self, x: Tensor, value: Tensor, combiner: str = "replace") -> Tensor:
        value = stretched(value, self.shape)
        if 0 in self.shape:
            return x
        box = sliced(x, self._ranges)
        if self.has_arrays or combiner != "replace":
            indices, numbers = self._vectors(box)
            shape = [box.shape[axis] for axis in other_axes(len(box.shape), [*self._indices])]
            shape[self._offset : self._offset] = indices.shape[:-1]
            box = box.op("scatter", indices, value.reshape(*shape), combiner=combiner, **numbers)
        elif self._indices:
            box = box.op(
                "dynamic_update_slice", value.reshape(*self._sizes(box)), *self._starts(box)
            )
        else:
            box = value.reshape(*box.shape)
        return self._with_box(x, box)

    def _with_box(self, x: Tensor, box: Tensor) -> Tensor:
        box = box.reverse(axis for axis, each in enumerate(self._ranges) if each.step < 0)
        if box.shape == x.shape:
            return box
        starts = [x.full(min(each[0], each[-1]), (), DType.i64) for each in self._ranges]
        return updated(x, box, starts, tuple(abs(each.step) for each in self._ranges))

    def _sizes(self, box: Tensor) -> Ints:
        return tuple(1 if axis in self._indices else n for axis, n in enumerate(box.shape))

    def _starts(self, box: Tensor) -> list[Tensor]:
        zero = box.full(0, (), DType.i64)
        return [current().local(self._indices.get(axis, zero)) for axis in range(len(box.shape))]

    def _vectors(self, box: Tensor) -> tuple[Tensor, dict[str, Any]]:
        """The indices and the dimension numbers of a gather or a scatter."""
        parts = broadcast_together(list(self._indices.values()))
        rank = len(parts[0].shape) if parts else 0
        picking = range(self._offset, self._offset + rank)
        return stack(parts, rank) if parts else box.full(0, (0,), DType.i64), {
            "window": other_axes(len(box.shape) - len(parts) + rank, picking),
            "collapsed": tuple(self._indices),
            "batch": ((), ()),
            "index_map": tuple(self._indices),
            "index_axis": rank,
        }


def _item(item: Any) -> Any:
    if item is None or item is ... or isinstance(item, slice):
        return item
    if has_traced(item):
        item = traced(item)
        if item.dtype == bool:
            raise Error(f"the size of x[mask] depends on the data, so {MASK_ADVICE}")
        return item
    array = np.asarray(item)
    if array.dtype == bool and not array.ndim:
        raise Error("cannot trace True or False as an index; use None to add an axis")
    if not array.size and not isinstance(item, np.ndarray):
        return array.astype(int)
    return array if array.ndim or isinstance(item, np.ndarray) else operator.index(item)


def _by_axis(items: list[Any], rank: int) -> Iterator[Any]:
    def is_mask(item: Any) -> bool:
        return isinstance(item, np.ndarray) and item.dtype == bool

    taken = sum(x.ndim if is_mask(x) else 1 for x in items if x is not None and x is not ...)
    has_arrays = any(getattr(item, "ndim", 0) for item in items)
    for item in items:
        if item is ...:
            yield from [slice(None)] * (rank - taken)
        elif is_mask(item):
            yield from item.nonzero()
        elif item is not None:
            yield np.asarray(item) if has_arrays and type(item) is int else item


def _from_start(index: Any, extent: int) -> Any:
    index = index.astype(np.int64)
    return np.where(index < 0, index + extent, index)


@implements("getitem")
def _getitem(x: Traced, key: Any) -> Any:
    if masked := MaskedKey.of(x, key):
        return masked.read()
    selection = Selection(x.shape, key)
    if selection.is_view:
        return x.seen_through(Lens(selection.read, selection.write, selection.key))
    return Traced(selection.read(tensor(x)), is_array=selection.is_array)


@implements("setitem")
def _setitem(x: Any, key: Any, value: Any) -> None:
    if not x.is_array:
        raise Error("a scalar cannot be changed in place; make an array of it with np.array")
    if masked := MaskedKey.of(x, key):
        masked.write(value)
        return
    selection = Selection(x.shape, key)
    # `x[key] += y` ends by storing the view in itself.
    if not (selection.is_view and _is_same_view(value, x, selection)):
        x.memory.write(selection.write(tensor(x), tensor(value, x.dtype)))


def _is_same_view(value: Any, x: Traced, selection: Selection) -> bool:
    if not isinstance(value, Traced) or value.memory.source is None:
        return False
    base, lens = value.memory.source
    return base is x.memory and lens.key == selection.key


implements("flat")(Flat)


@implements(np.unravel_index)
def _unravel_index(indices: Any, shape: Any) -> tuple[Any, ...]:
    rest, coordinates = traced(indices, int), []
    for extent in reversed(blank(shape).shape):
        rest, coordinate = np.divmod(rest, extent)
        coordinates.append(coordinate)
    return tuple(reversed(coordinates))
