"""Functions for products with sparse matrices: where the elements are, and tables that read them.

`axis` is the contracted axis of a constant matrix, and its *lines* run along that axis. Each test
of a constant first looks at one line, which rules out a dense weight without a pass over it.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from eqsat.dsl.functions.shapes import Tensor, shape_of
from eqsat.ir.literal import Literal
from eqsat.ir.types import Array, DType, Ints, TensorType


def _indices(table: Array) -> Literal:
    return Literal(TensorType(table.shape, DType.i32), table)


def _band_indices(rows: int, columns: int, offsets: Array) -> Literal:
    """The (row, column) of each row's element on these diagonals.

    A diagonal that has left the matrix repeats its nearest element, so one value stays a splat.
    """
    row = np.arange(rows).reshape(-1, *(1,) * offsets.ndim)
    row = np.clip(row, np.maximum(0, -offsets), np.minimum(rows, columns - offsets) - 1)
    return _indices(np.stack([row, row + offsets], -1))


def _lines(c: Literal, axis: int) -> Array:
    return np.moveaxis(c.array(), axis, 1)


def _has_at_most(c: Literal, axis: int, most: int) -> bool:
    lines = _lines(c, axis)
    return all(np.count_nonzero(some, 1).max(initial=0) <= most for some in (lines[:1], lines))


def _nonzero_positions(c: Literal, axis: int) -> Array:
    """For each line. A line with fewer than the others is filled up with positions of zeros."""
    is_zero = _lines(c, axis) == 0
    width = is_zero.shape[1] - is_zero.sum(1).min()
    return np.argsort(is_zero, 1, kind="stable")[:, : max(1, width)]


def _nonzero_values(c: Literal, axis: int) -> Literal:
    values = np.take_along_axis(_lines(c, axis), _nonzero_positions(c, axis), 1)
    return Literal(c.type.with_shape(values.shape), values)


def _triangle_of_ones(c: Literal, axis: int) -> tuple[Any, ...]:
    """The direction and k of the mask that compares with k the index along `axis` minus the other.

    Empty unless `c` is that mask as numbers.
    """
    lines = _lines(c, axis)
    if c.is_splat or not np.isin(lines[0], (0, 1)).all():
        return ()
    rows, columns = lines.shape
    count = np.count_nonzero(lines[0]) + np.count_nonzero(lines[1:, 0])
    if lines[-1, 0] == 1:
        found, mask = ("LE", int(count) - rows), np.tri(rows, columns, count - rows, bool)
    else:
        found, mask = (
            ("GE", columns - int(count)),
            ~np.tri(rows, columns, columns - count - 1, bool),
        )
    return found if np.array_equal(lines, mask) else ()


def _running_sums(
    y: Tensor, axis: int, rows: int, is_forward: bool, direction: str, k: int
) -> tuple[Ints, ...]:
    """For each row i, the sum of y over the j where j - i, or else i - j, compares with k.

    Gives the low and high padding of y; the window, low and high padding of a running sum; and the
    start and limit of the rows within that. Empty if all rows would be equal.
    """
    shape = shape_of(y)
    length, k = shape[axis], k + {"LT": -1, "GT": 1}.get(direction, 0)
    is_prefix, shift = (direction in ("LT", "LE")) == is_forward, k if is_forward else -k
    if not (-rows < shift < length and rows and length):
        return ()
    low = min(0, shift) if is_prefix else shift
    high = rows + shift if is_prefix else max(length, rows + shift)
    margin, zeros = high - low - 1, (0,) * len(shape)

    def along(value: int, others: Ints = zeros) -> Ints:
        return (*others[:axis], value, *others[axis + 1 :])

    padding = along(-low), along(high - length)
    window = along(margin + 1, (1,) * len(shape))
    margins = (along(margin), zeros) if is_prefix else (zeros, along(margin))
    return *padding, window, *margins, along(shift - low), along(shift - low + rows, shape)


def _is_iota(c: Literal) -> bool:
    return c.type.rank == 1 and not c.is_splat and np.array_equal(c.data, np.arange(c.type.size))


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "offset_indices": lambda m, n, k: _band_indices(m, n, np.array(k)),
    "band_indices": lambda m, n, below, above: _band_indices(m, n, np.arange(-below, above + 1)),
    "has_nonzeros_at_most": _has_at_most,
    "nonzero_positions": lambda c, axis: _indices(_nonzero_positions(c, axis)),
    "nonzero_values": _nonzero_values,
    "triangle_of_ones": _triangle_of_ones,
    "running_sums": _running_sums,
    "is_zero": lambda c: c.is_splat and not any(c.data.tobytes()),
    "is_iota": _is_iota,
}
