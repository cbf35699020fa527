"""Packs a GEMM's right operand ahead of time: a constant once, a loop's invariant once a call.

The dot then reads a view of the packed tensor, whose panels the kernel uses where they are.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np

from eqsat.codegen.kernels.gemm.tile import tile_columns
from eqsat.codegen.nests.loops import ceil_div
from eqsat.codegen.schedule.fusion import gemm_shape
from eqsat.codegen.schedule.memory import unchanged_state
from eqsat.ir.axes import other_axes
from eqsat.ir.builder import Builder
from eqsat.ir.building.tensor import Tensor
from eqsat.ir.graph import Node, Region
from eqsat.ir.literal import Literal
from eqsat.ir.ops.contraction import DotShape
from eqsat.ir.redundancy import without_redundancy
from eqsat.ir.rewriter import map_nodes
from eqsat.ir.types import Array, Ints, TensorType
from eqsat.runtime.memory import aligned_bytes
from eqsat.runtime.target import Target

_SPARE_BYTES = 64 << 20
_VIEWS: dict[str, Callable[..., Array]] = {
    "transpose": lambda x, permutation: x.transpose(permutation),
    "reshape": lambda x, shape: x.reshape(shape),
    "slice": lambda x, start, limit, stride: x[tuple(map(slice, start, limit, stride))],
}


class _Weights(NamedTuple):
    """A GEMM's right operand, and its layout as column panels of `width` elements."""

    source: int  # a constant or a parameter
    views: tuple[Node, ...]  # from there to the dot's operand
    order: Ints  # its batch, contracted and column axes
    shape: DotShape
    width: int

    @property
    def panels(self) -> Ints:
        batch, _, n, k = self.shape.sizes
        return batch, k, ceil_div(n, self.width), self.width

    @property
    def margin(self) -> int:
        return -self.shape.sizes[2] % self.width

    def pack(self, x: Tensor) -> Tensor:
        for view in self.views:
            x = x.op(view.op, **view.attrs)
        x = x.transpose(self.order).reshape(*self.panels[:2], self.shape.sizes[2])
        if self.margin:
            x = x.op("pad", x.full(0), low=(0, 0, 0), high=(0, 0, self.margin), interior=(0, 0, 0))
        return x.reshape(*self.panels).swap_axes(1, 2)

    def pack_now(self, source: Literal) -> Array:
        """Packs a constant with NumPy, panel by panel, so that only the result is a full copy."""
        x = source.data
        for view in self.views:
            x = _VIEWS[view.op](x, **view.attrs)
        (batch, k, count, width), shape, n = self.panels, self.shape, self.shape.sizes[2]
        columns = [extent for extent in shape.columns if extent > 1]
        x = x.transpose(self.order).reshape(*shape.batch, *shape.contracted, *columns)
        size = math.prod(self.panels) * x.itemsize
        packed = aligned_bytes(size).view(x.dtype).reshape(batch, count, k, width)
        packed[:, -1] = 0
        for panel, start in enumerate(range(0, n, width)):
            stop = min(n, start + width)
            if len(columns) == 1:
                part = x[..., start:stop]
            else:
                part = x[cast(Any, (..., *np.unravel_index(np.arange(start, stop), columns)))]
            packed[:, panel, :, : stop - start] = part.reshape(batch, k, -1)
        return packed

    def multiply(self, lhs: Tensor, packed: Tensor, dot: Node) -> Tensor:
        (batch, _, n, k), shape = self.shape.sizes, self.shape
        rhs = packed.swap_axes(1, 2).reshape(batch, k, n + self.margin).slice(2, 0, n)
        axes = tuple(range(len(shape.batch + shape.contracted)))
        numbers = {
            "batch": (dot.attrs["batch"][0], axes[: len(shape.batch)]),
            "contract": (dot.attrs["contract"][0], axes[len(shape.batch) :]),
        }
        rhs = rhs.reshape(*shape.batch, *shape.contracted, *shape.columns)
        return lhs.op("dot", rhs, **{**dot.attrs, **numbers})


class _Packer:
    """Packed constants may take as much memory as the constants do, and a little more.

    Beyond that, as when weights are read in several layouts, the kernel packs them as it goes.
    """

    def __init__(self, region: Region) -> None:
        constants = {node.attrs["value"] for node in region.nodes if node.op == "constant"}
        self._room = _SPARE_BYTES + sum(each.stored * each.type.dtype.bytes for each in constants)
        self._packed: dict[object, Tensor] = {}

    def pack(self, weights: _Weights, x: Tensor) -> Tensor | None:
        if not x.literal or x.literal.is_splat:
            return weights.pack(x)
        views = tuple((view.op, view.attrs) for view in weights.views)
        key = x.literal, views, weights.order, weights.panels, weights.margin
        size = math.prod(weights.panels) * x.dtype.bytes
        if key not in self._packed and size <= self._room:
            self._room -= size
            batch, k, count, width = weights.panels
            type = x.type.with_shape((batch, count, k, width))
            # By recipe, so that programs share it and the cache need not hold it.
            packed = Literal.deferred(type, partial(weights.pack_now, x.literal), key)
            self._packed[key] = Tensor(x.builder, x.builder.constant(packed))
        return self._packed.get(key)


def _weights(region: Region, dot: Node, target: Target) -> _Weights | None:
    if dot.op != "dot" or not (shape := gemm_shape(dot, region.operand_types(dot))):
        return None
    source, views = dot.operands[1], list[Node]()
    while (view := region.nodes[source]).op in _VIEWS:
        source, views = view.operands[0], [view, *views]
    if view.tensor.dtype is not dot.tensor.dtype:  # converting is part of the kernel's own packing
        return None
    taken = dot.attrs["batch"][1] + dot.attrs["contract"][1]
    order = taken + other_axes(len(taken + shape.columns), taken)
    return _Weights(
        source, tuple(views), order, shape, tile_columns(target, view.tensor.dtype, shape.sizes[2])
    )


def with_packed_weights(
    region: Region, target: Target, ahead: dict[int, _Weights] | None = None
) -> Region:
    """`region` with constant and loop-invariant GEMM weights packed.

    `ahead` maps dots to weights that the enclosing loop has packed and passes as extra parameters.
    """
    ahead = ahead or {}
    if not any(node.attrs.regions or _weights(region, node, target) for node in region.nodes):
        return region
    more = [_packed_type(region, weights) for weights in ahead.values()]
    builder = Builder([*region.parameters, *more])
    arguments = range(len(region.parameters))
    packed = {dot: Tensor(builder, slot) for slot, dot in enumerate(ahead, len(arguments))}
    packer = _Packer(region)
    constants: dict[int, Tensor] = {}

    def pack(value: int, node: Node, values: Ints) -> int:
        operands = [Tensor(builder, x) for x in values]
        if weights := _weights(region, node, target):
            panels = packed.get(value)
            if weights.source in constants:
                panels = packer.pack(weights, constants[weights.source])
            if panels is not None:
                return weights.multiply(operands[0], panels, node).value
        if node.op == "while":
            node = _with_invariants_packed(node, operands, target, packer)
        elif node.op in ("if", "case"):
            node = node.with_regions(
                with_packed_weights(inner, target) for inner in node.attrs.regions
            )
        copy = builder.append(node.op, tuple(x.value for x in operands), node.attrs)
        if node.op == "constant" and not node.attrs["value"].is_splat:
            constants[value] = Tensor(builder, copy)
        return copy

    return without_redundancy(builder.finish(map_nodes(region, arguments, pack)))


def _packed_type(region: Region, weights: _Weights) -> TensorType:
    batch, k, panels, width = weights.panels
    return region.nodes[weights.source].tensor.with_shape((batch, panels, k, width))


def _with_invariants_packed(
    loop: Node, operands: list[Tensor], target: Target, packer: _Packer
) -> Node:
    """Hoists the packing of invariant weights out of `loop`, appending them to `operands`."""
    condition, body = loop.attrs.regions
    invariant = {*unchanged_state(loop), *range(len(body.results), len(body.parameters))}
    ahead = {}
    for value, node in enumerate(body.nodes):
        weights = _weights(body, node, target)
        if not weights or weights.source not in invariant:
            continue
        if (panels := packer.pack(weights, operands[weights.source])) is not None:
            ahead[value] = weights
            operands.append(panels)
    wider = Builder(x.type for x in operands)
    condition = wider.finish(wider.inline(condition, range(len(condition.parameters))))
    return loop.with_regions([condition, with_packed_weights(body, target, ahead)])
