"""Ops that read or write at positions that are known only at run time."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

from eqsat.errors import Error, count
from eqsat.ir.axes import check_axes, other_axes, pick
from eqsat.ir.ops.contraction import COMBINERS, check_combiner
from eqsat.ir.ops.definition import (
    Op,
    boolean,
    check_lengths,
    common_type,
    integer,
    integer_lists,
    integers,
    one_of,
)
from eqsat.ir.types import Ints, Kind, TensorType


@dataclass(frozen=True)
class Indexing:
    """The dimension numbers of a gather or a scatter.

    Both relate an operand to a tensor of slices, a gather's result or a scatter's updates. Each
    axis of that either runs within a slice or picks an index vector, which says where one starts.
    """

    window: Ints  # the axes of the slices that run within a slice
    collapsed: Ints  # the operand's axes along which a slice has one element and no axis
    batch: tuple[Ints, Ints]  # the operand's axes that follow these axes of the indices
    index_map: Ints  # the operand's axis for each entry of an index vector
    index_axis: int  # the axis of the indices that holds the vectors; their rank for none

    @staticmethod
    def of(attrs: Mapping[str, Any]) -> Indexing:
        return Indexing(*(attrs[field.name] for field in fields(Indexing)))

    def spanned(self, operand_rank: int) -> Ints:
        """The operand's axis for each of `window`."""
        return other_axes(operand_rank, self.collapsed + self.batch[0])

    def picking(self, indices_rank: int) -> Ints:
        """The axis of the indices for each axis of the slices that is not in `window`."""
        return other_axes(indices_rank, [self.index_axis])

    def shape(self, indices_shape: Ints, window_shape: Ints) -> Ints:
        """Of the slices."""
        shape = list(pick(indices_shape, self.picking(len(indices_shape))))
        for axis, extent in zip(self.window, window_shape, strict=True):
            shape.insert(axis, extent)
        return tuple(shape)

    def checked_shape(self, x: TensorType, indices: TensorType, window_shape: Ints) -> Ints:
        _check_index_type(indices)
        if not 0 <= self.index_axis <= indices.rank:
            raise Error(f"index_vector_dim {self.index_axis} is out of range for {indices}")
        ours, theirs = self.batch
        check_axes("collapsed and batching dimensions", self.collapsed + ours, x.rank)
        check_axes("indexed and batching dimensions", self.index_map + ours, x.rank)
        check_axes("batching dimensions of the indices", theirs, indices.rank)
        if self.index_axis in theirs or pick(x.shape, ours) != pick(indices.shape, theirs):
            raise Error(f"the batching dimensions of {x} and {indices} do not match")
        if len(self.index_map) != (length := (*indices.shape, 1)[self.index_axis]):
            raise Error(
                f"an index vector has {count(length, 'element')}, not {len(self.index_map)}"
            )
        check_lengths(len(self.spanned(x.rank)), window=self.window)
        check_axes("window dimensions", self.window, len(self.picking(indices.rank) + self.window))
        for axes in (self.window, self.collapsed, ours):
            if list(axes) != sorted(axes):
                raise Error(f"dimensions {list(axes)} must be sorted")
        _check_fits(window_shape, pick(x.shape, self.spanned(x.rank)))
        return self.shape(indices.shape, window_shape)

    def check_updates(self, x: TensorType, indices: TensorType, updates: TensorType) -> None:
        check_axes("window dimensions", self.window, updates.rank)
        shape = self.checked_shape(x, indices, pick(updates.shape, self.window))
        if updates != x.with_shape(shape):
            raise Error(f"the updates must be {x.with_shape(shape)}, got {updates}")


def _check_index_type(indices: TensorType) -> None:
    if indices.dtype.kind not in Kind.INTEGER:
        raise Error(f"indices must be integers, got {indices}")


def _check_fits(sizes: Ints, shape: Ints) -> None:
    fits = len(sizes) == len(shape) and all(0 <= a <= b for a, b in zip(sizes, shape, strict=True))
    if not fits:
        raise Error(f"a slice of shape {list(sizes)} does not fit in {list(shape)}")


def _check_starts(x: TensorType, starts: Sequence[TensorType]) -> None:
    if len(starts) != x.rank or any(start.rank for start in starts):
        raise Error(f"needs one scalar start index for each axis of {x}")
    if starts:
        _check_index_type(common_type(*starts))


def _dynamic_slice(x: TensorType, *starts: TensorType, sizes: Ints) -> TensorType:
    """Like an update and a gather, it moves a start to where the whole slice fits."""
    _check_starts(x, starts)
    _check_fits(sizes, x.shape)
    return x.with_shape(sizes)


def _dynamic_update_slice(x: TensorType, update: TensorType, *starts: TensorType) -> TensorType:
    _check_starts(x, starts)
    _check_fits(update.shape, x.shape)
    return common_type(x, update.with_shape(x.shape))


def _gather(x: TensorType, indices: TensorType, sizes: Ints, **attrs: Any) -> TensorType:
    numbers = Indexing.of(attrs)
    _check_fits(sizes, x.shape)
    shape = numbers.checked_shape(x, indices, pick(sizes, numbers.spanned(x.rank)))
    result, dropped = x.with_shape(shape), numbers.collapsed + numbers.batch[0]
    if any(sizes[axis] > 1 or (result.size and not sizes[axis]) for axis in dropped):
        raise Error(f"slice sizes {list(sizes)} must be 1 at collapsed and batching dimensions")
    return result


def _scatter(
    x: TensorType, indices: TensorType, updates: TensorType, combiner: str, **attrs: Any
) -> TensorType:
    """Updates apply in row-major order. One whose place is out of bounds is dropped."""
    Indexing.of(attrs).check_updates(x, indices, updates)
    check_combiner(combiner, x.dtype)
    return x


_NUMBERS = (
    integers("window"),
    integers("collapsed"),
    integer_lists("batch"),
    integers("index_map"),
    integer("index_axis"),
)
# Promises about the indices. eqsat prints them back and does not rely on them.
_SORTED, _UNIQUE = boolean("sorted", default=False), boolean("unique", default=False)
SCATTER_ATTRIBUTES = (*_NUMBERS, _SORTED, _UNIQUE)

OPS = [
    Op(
        "dynamic_slice",
        "stablehlo.dynamic_slice",
        None,
        _dynamic_slice,
        (integers("sizes"),),
        least_operands=1,
    ),
    Op(
        "dynamic_update_slice",
        "stablehlo.dynamic_update_slice",
        None,
        _dynamic_update_slice,
        least_operands=2,
    ),
    Op("gather", "stablehlo.gather", 2, _gather, (*_NUMBERS, integers("sizes"), _SORTED)),
    Op(
        "scatter",
        "stablehlo.scatter",
        3,
        _scatter,
        (*_NUMBERS, one_of("combiner", ("replace", *COMBINERS)), _SORTED, _UNIQUE),
    ),
]
