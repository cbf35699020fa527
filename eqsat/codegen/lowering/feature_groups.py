"""Sinks the reshape of a feature map, so that a group normalization keeps the map's layout.

Such a normalization reshapes [N, C, H, W] to [N, G, C / G * H * W], which is no view of a map that
is stored with its features last. Here its elementwise ops run on the map itself, and its reduction
takes two steps: over H and W, and then over the few features of each group.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from eqsat.ir.axes import pick
from eqsat.ir.builder import Builder
from eqsat.ir.building.tensor import Tensor
from eqsat.ir.graph import Node, Region
from eqsat.ir.ops import ELEMENTWISE
from eqsat.ir.ops.contraction import identity_of
from eqsat.ir.rewriter import map_nodes
from eqsat.ir.types import Ints

_KEEPING_MAPS = ELEMENTWISE | {"pad", "slice", "concatenate", "reduce_window"}


class _Reshaped(NamedTuple):
    """A value that is `source` reshaped to `shape`, or `source` itself if there is none."""

    source: int
    is_map: bool = False
    shape: Ints | None = None


def without_feature_groups(region: Region) -> Region:
    if not any(node.op == "reshape" for node in region.nodes):
        return region
    sinker = _ReshapeSinker(Builder(region.parameters))
    results = map_nodes(region, map(_Reshaped, range(len(region.parameters))), sinker.sunk)
    return sinker.builder.finish(list(map(sinker.plain, results)))


class _ReshapeSinker:
    def __init__(self, builder: Builder) -> None:
        self.builder = builder

    def plain(self, x: _Reshaped) -> int:
        return x.source if x.shape is None else self._source(x).reshape(*x.shape).value

    def _source(self, x: _Reshaped) -> Tensor:
        return Tensor(self.builder, x.source)

    def sunk(self, _: int, node: Node, operands: tuple[_Reshaped, ...]) -> _Reshaped:
        maps = [x for x in operands if x.is_map]
        if maps and node.op == "reshape" and node.tensor.size:
            return self._as(maps[0].source, node.tensor.shape)
        if maps and node.op in ELEMENTWISE:
            shape = self._source(maps[0]).shape
            moved = [y.value for x in operands if (y := self._in_shape(x, shape))]
            if len(moved) == len(operands):
                result = self.builder.append(node.op, tuple(moved), node.attrs)
                return self._as(result, node.tensor.shape)
        if node.op == "reduce" and operands[0].shape:
            init = Tensor(self.builder, self.plain(operands[1]))
            if total := _in_two_steps(self._source(operands[0]), init, node, operands[0].shape):
                return _Reshaped(total.value)
        is_kept = node.op in _KEEPING_MAPS and any(x.shape is None for x in maps)
        copy = self.builder.copy(node, tuple(map(self.plain, operands)))
        return _Reshaped(copy, is_kept or _makes_map(node))

    def _as(self, map: int, shape: Ints) -> _Reshaped:
        return _Reshaped(map, True, None if self.builder.type(map).shape == shape else shape)

    def _in_shape(self, x: _Reshaped, shape: Ints) -> Tensor | None:
        """`x` in the shape of a map, if it is one, a broadcast or a splat."""
        y = self._source(x)
        if not x.is_map and (spread := _spread_over(y, shape)):
            return spread
        if y.shape == shape:
            return y
        return y.full(y.literal.data, shape) if y.literal and y.literal.is_splat else None


def _makes_map(node: Node) -> bool:
    """Whether its result has the features before the places, but will be stored the other way."""
    if node.op == "transpose":  # as after Winograd's convolution
        rank = node.tensor.rank
        return rank > 3 and node.attrs["permutation"] == (0, rank - 1, *range(1, rank - 1))
    return node.op == "convolution" and node.attrs["result_axes"][1] == 1


def _leading_axes(shape: Ints, run: int) -> int | None:
    """How many axes come before the most trailing ones that divide a run of elements evenly."""
    lead = next(axis for axis in range(len(shape) + 1) if run % math.prod(shape[axis:]) == 0)
    return lead if math.prod(shape[lead:]) > 1 else None


def _spread_over(x: Tensor, shape: Ints) -> Tensor | None:
    """A broadcast of another shape as one of a stored value for each feature."""
    nodes = x.builder.nodes
    while nodes[x.value].op == "reshape":
        x = Tensor(x.builder, nodes[x.value].operands[0])
    node = nodes[x.value]
    if node.op != "broadcast" or not x.type.size:
        return None
    if x.shape == shape:
        return x
    source = Tensor(x.builder, node.operands[0])
    varying = [at for at, extent in enumerate(source.shape) if extent > 1]
    axes = pick(node.attrs["axes"], varying)
    end = max(axes, default=-1) + 1
    if (lead := _leading_axes(shape, run := math.prod(x.shape[end:]))) is None:
        return None
    in_group = run // math.prod(shape[lead:])
    each = source.reshape(*pick(source.shape, varying)).broadcast((*x.shape[:end], in_group), axes)
    each = each.reshape(*shape[:lead])
    if axes and in_group > 1:  # stored, so that a vector of features is one load
        each = each.op("alias", shape=each.shape, dtype=each.dtype)
    return each.broadcast(shape, range(lead))


def _in_two_steps(map: Tensor, init: Tensor, reduction: Node, shape: Ints) -> Tensor | None:
    """The reduction of `map` reshaped to `shape`, if it is one of trailing axes."""
    axes, combiner = reduction.attrs["axes"], reduction.attrs["combiner"]
    kept = len(shape) - len(axes)
    if any(axis < kept for axis in axes) or map.dtype.is_complex:
        return None
    if (lead := _leading_axes(map.shape, run := math.prod(shape[kept:]))) is None:
        return None
    wide = map.widened()
    neutral = wide.full(identity_of(combiner, wide.dtype).data)
    each = wide.op("reduce", neutral, axes=tuple(range(lead, len(map.shape))), combiner=combiner)
    groups = each.reshape(*shape[:kept], run // math.prod(map.shape[lead:]))
    return groups.op("reduce", init.widened(), axes=(kept,), combiner=combiner).convert(map.dtype)
