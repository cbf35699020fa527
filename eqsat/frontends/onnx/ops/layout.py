"""Ops that rearrange elements in a way that is known before the model runs."""

from __future__ import annotations

import itertools
import math

import numpy as np

from eqsat.errors import Error
from eqsat.frontends.onnx.ops.indexing import take
from eqsat.frontends.onnx.ops.operands import Table, axes_in, axis_of, choose
from eqsat.ir.axes import check_axes, other_axes, pick, squeezed
from eqsat.ir.building.derived import broadcast_shapes
from eqsat.ir.building.slicing import sliced
from eqsat.ir.building.tensor import Tensor
from eqsat.ir.ops.definition import check_lengths
from eqsat.ir.types import Ints


def _reshape(x: Tensor, shape: Ints, *, allowzero: int = 0) -> Tensor:
    sizes = [size if size or allowzero else x.shape[axis] for axis, size in enumerate(shape)]
    if sizes.count(-1) == 1:
        sizes[sizes.index(-1)] = x.type.size // -math.prod(sizes)
    return x.reshape(*sizes)


def flatten(x: Tensor, *, axis: int) -> Tensor:
    if abs(axis) > len(x.shape):
        raise Error(f"axis {axis} is out of range for {x.type}")
    return x.reshape(math.prod(x.shape[:axis]), math.prod(x.shape[axis:]))


def _squeeze(x: Tensor, axes: Ints | None = None) -> Tensor:
    rank = len(x.shape)
    if axes is None:
        return x.reshape(*squeezed(x.shape))
    return x.reshape(*pick(x.shape, other_axes(rank, axes_in(rank, axes))))


def _unsqueeze(x: Tensor, axes: Ints) -> Tensor:
    shape = list(x.shape)
    for axis in sorted(axes_in(len(shape) + len(axes), axes)):
        shape.insert(axis, 1)
    return x.reshape(*shape)


def _transpose(x: Tensor, *, perm: Ints | None = None) -> Tensor:
    rank = len(x.shape)
    order = tuple(reversed(range(rank))) if perm is None else perm
    check_lengths(rank, perm=order)
    check_axes("perm", order, rank)
    return x.transpose(order)


def _tile(x: Tensor, repeats: Ints) -> Tensor:
    pairs = list(zip(repeats, x.shape, strict=True))
    tiles = x.broadcast(tuple(itertools.chain(*pairs)), range(1, 2 * len(pairs), 2))
    return tiles.reshape(*map(math.prod, pairs))


def _split(
    x: Tensor, split: Ints | None = None, *, axis: int, outputs: int, num_outputs: int = 0
) -> list[Tensor]:
    axis = axis_of(x, axis)
    extent = x.shape[axis]
    if split is None:
        size = -(-extent // outputs)
        split = (size,) * (outputs - 1) + (extent - size * (outputs - 1),)
    if len(split) != outputs or num_outputs not in (0, outputs):
        raise Error(f"cannot split extent {extent} into {outputs} parts of sizes {list(split)}")
    return split_into(x, split, axis)


def split_into(x: Tensor, sizes: Ints, axis: int) -> list[Tensor]:
    if sum(sizes) != x.shape[axis] or min(sizes, default=0) < 0:
        raise Error(f"cannot split extent {x.shape[axis]} into parts of sizes {list(sizes)}")
    bounds = itertools.pairwise(itertools.accumulate(sizes, initial=0))
    return [x.slice(axis, start, limit) for start, limit in bounds]


def _slice(
    x: Tensor, starts: Ints, ends: Ints, axes: Ints | None = None, steps: Ints | None = None
) -> Tensor:
    rank = len(x.shape)
    ranges = list(map(range, x.shape))
    chosen = axes_in(rank, range(len(starts)) if axes is None else axes)
    for axis, start, end, step in zip(chosen, starts, ends, steps or [1] * len(ends), strict=True):
        extent = x.shape[axis]
        # Where Python would take nothing, ONNX moves a start before the front to the front.
        ranges[axis] = range(extent)[max(start, -extent) : end : step]
    return sliced(x, ranges)


def _pad(
    x: Tensor, pads: Ints, value: Tensor | None = None, axes: Ints | None = None, *, mode: str
) -> Tensor:
    choose("mode", mode, dict.fromkeys(("constant", "edge", "reflect", "wrap")))
    rank = len(x.shape)
    chosen = axes_in(rank, range(rank) if axes is None else axes)
    check_lengths(2 * len(chosen), pads=pads)
    low, high = [0] * rank, [0] * rank
    for axis, before, after in zip(chosen, pads, pads[len(chosen) :], strict=False):
        low[axis], high[axis] = before, after
    if mode == "constant":
        # onnx's version converter gives a value of f32, whatever the type of `x`.
        fill = value.reshape().convert(x.dtype) if value else x.full(0)
        return x.pad(fill, tuple(low), tuple(high))
    for axis, (before, after) in enumerate(zip(low, high, strict=True)):
        if before or after:
            kept = np.arange(max(-before, 0), x.shape[axis] - max(-after, 0))
            widths = max(before, 0), max(after, 0)
            x = take(x, np.pad(kept, widths, mode), axis)  # type: ignore[call-overload]
    return x


def _depth_to_space(x: Tensor, *, blocksize: int, mode: str) -> Tensor:
    batch, channels, height, width = x.shape
    depth, block = channels // blocksize**2, (blocksize, blocksize)
    modes = {
        "DCR": ((*block, depth), (0, 3, 4, 1, 5, 2)),
        "CRD": ((depth, *block), (0, 1, 4, 2, 5, 3)),
    }
    parts, order = choose("mode", mode, modes)
    x = x.reshape(batch, *parts, height, width).transpose(order)
    return x.reshape(batch, depth, height * blocksize, width * blocksize)


def _space_to_depth(x: Tensor, *, blocksize: int, mode: str = "DCR") -> Tensor:
    batch, channels, height, width = x.shape
    rows, columns = height // blocksize, width // blocksize
    order = choose("mode", mode, {"DCR": (0, 3, 5, 1, 2, 4), "CRD": (0, 1, 3, 5, 2, 4)})
    x = x.reshape(batch, channels, rows, blocksize, columns, blocksize).transpose(order)
    return x.reshape(batch, channels * blocksize**2, rows, columns)


def _expand(x: Tensor, shape: Ints) -> Tensor:
    return x.broadcast_to(broadcast_shapes([x.shape, shape]))


OPS: Table = {
    "Reshape": _reshape,
    "Flatten": flatten,
    "Squeeze": _squeeze,
    "Unsqueeze": _unsqueeze,
    "Transpose": _transpose,
    "Expand": _expand,
    "Tile": _tile,
    "Concat": lambda x, *others, axis: x.op("concatenate", *others, axis=axis_of(x, axis)),
    "Split": _split,
    "Slice": _slice,
    "Pad": _pad,
    "DepthToSpace": _depth_to_space,
    "SpaceToDepth": _space_to_depth,
}
