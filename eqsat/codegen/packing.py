"""Packs a GEMM's right operand ahead of time: a constant once, a loop's invariant once a call.

The dot then reads a view of the packed tensor, whose panels the kernel uses where they are. It
keeps the operand's type, so weights of 8 or 16 bits stay so in memory. The operand of a GEMM that
runs on a few rows at a time is packed too, just before it.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np

from eqsat.codegen.kernels.gemm.operands import terms_in_word, with_small_weights
from eqsat.codegen.kernels.gemm.tile import tile_columns
from eqsat.codegen.lowering.narrow_integers import constant_range
from eqsat.codegen.lowering.weights import viewed, with_views
from eqsat.codegen.machine import GEMM_SKINNY_ROW_BYTES, GEMV_ROWS, GEMV_STREAMED_BYTES
from eqsat.codegen.math.integer_words import LARGEST_SMALL_WEIGHT
from eqsat.codegen.nests.loops import ceil_div
from eqsat.codegen.schedule.chains import chained_products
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
from eqsat.ir.types import Array, DType, Ints, TensorType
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
    terms: int  # of the sum that lie side by side

    @property
    def panels(self) -> Ints:
        batch, _, n, k = self.shape.sizes
        return batch, k, ceil_div(n, self.width), self.width

    @property
    def margin(self) -> int:
        return -self.shape.sizes[2] % self.width

    def pack(self, x: Tensor) -> Tensor:
        x = with_views(x, self.views)
        x = x.transpose(self.order).reshape(*self.panels[:2], self.shape.sizes[2])
        if self.margin:
            x = x.op("pad", x.full(0), low=(0, 0, 0), high=(0, 0, self.margin), interior=(0, 0, 0))
        batch, k, count, width = self.panels
        x = x.reshape(batch, k // self.terms, self.terms, count, width).transpose([0, 3, 1, 4, 2])
        return x.reshape(batch, count, k, width)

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
        if width == 1:
            packed[..., 0] = x.reshape(batch, k, n).swapaxes(1, 2)
            return packed
        packed[:, -1] = 0
        words = packed.reshape(batch, count, -1, width, self.terms).swapaxes(3, 4)
        for panel, start in enumerate(range(0, n, width)):
            stop = min(n, start + width)
            if len(columns) == 1:
                part = x[..., start:stop]
            else:
                part = x[cast(Any, (..., *np.unravel_index(np.arange(start, stop), columns)))]
            words[:, panel, ..., : stop - start] = part.reshape(batch, -1, self.terms, stop - start)
        return packed

    def multiply(self, lhs: Tensor, packed: Tensor, dot: Node) -> Tensor:
        (batch, _, n, k), shape = self.shape.sizes, self.shape
        words = packed.reshape(*packed.shape[:2], k // self.terms, self.width, self.terms)
        rhs = words.transpose([0, 2, 4, 1, 3]).reshape(batch, k, n + self.margin).slice(2, 0, n)
        axes = tuple(range(len(shape.batch + shape.contracted)))
        numbers = {
            "batch": (dot.attrs["batch"][0], axes[: len(shape.batch)]),
            "contract": (dot.attrs["contract"][0], axes[len(shape.batch) :]),
        }
        rhs = rhs.reshape(*shape.batch, *shape.contracted, *shape.columns)
        if self.width == 1:  # the transpose, which runs as a reduction
            rhs = packed.reshape(*shape.batch, *shape.columns, *shape.contracted)
            summed = tuple(axis + len(shape.columns) for axis in numbers["contract"][1])
            numbers["contract"] = dot.attrs["contract"][0], summed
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
        key = x.literal, views, weights.order, weights.panels, weights.margin, weights.terms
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
    taken = dot.attrs["batch"][1] + dot.attrs["contract"][1]
    order = taken + other_axes(len(taken + shape.columns), taken)
    are_small = target.has_saturating_dot_of_bytes and _has_small_weights(dot, view)
    terms = terms_in_word(region, with_small_weights(dot) if are_small else dot, shape, target)
    _, m, n, k = shape.sizes
    width = tile_columns(target, dot.tensor.dtype, m, n)
    row_bytes = n * terms * view.tensor.dtype.bytes
    if m <= GEMV_ROWS and row_bytes * k // terms >= GEMV_STREAMED_BYTES:
        is_in_order = all(each.op == "reshape" for each in views) and order == tuple(sorted(order))
        if row_bytes < GEMM_SKINNY_ROW_BYTES:  # too short to stream; a transpose's rows are joined
            width = 1 if m == terms == 1 else width
        elif is_in_order and terms == 1:
            return None
        else:
            width = n
    return _Weights(source, tuple(views), order, shape, width, terms)


def _has_small_weights(dot: Node, source: Node) -> bool:
    if dot.tensor.dtype.is_float or source.op != "constant" or source.tensor.dtype is not DType.i8:
        return False
    return max(map(abs, constant_range(source.attrs["value"]))) <= LARGEST_SMALL_WEIGHT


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
    chained = chained_products(region)

    def pack(value: int, node: Node, values: Ints) -> int:
        operands = [Tensor(builder, x) for x in values]
        if weights := _weights(region, node, target):
            panels = packed.get(value)
            if weights.source in constants:
                panels = packer.pack(weights, constants[weights.source])
            if panels is None and value in chained:
                panels = weights._replace(views=()).pack(operands[1])
                panels = panels.op("alias", shape=panels.shape, dtype=panels.dtype)
            lhs = _in_pairs(operands[0]) if weights.terms == 2 else operands[0]
            if panels is None:
                product = lhs.op("dot", operands[1], **node.attrs).value
            else:
                product = weights.multiply(lhs, panels, node).value
            if weights.terms == 4 and target.has_saturating_dot_of_bytes:
                marked = with_small_weights(builder.nodes[product])
                return builder.copy(marked, marked.operands)
            return product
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


def _in_pairs(x: Tensor) -> Tensor:
    """Bytes as i16 from where they are made, so that the GEMM can read them in place."""
    if x.dtype is DType.i16:
        return x
    views, x = viewed(x)
    node = x.builder.nodes[x.value]
    operands = x.siblings(node.operands)
    if node.op == "alias" and operands[0].type == x.type:  # a convolution's stored image
        x = _in_pairs(operands[0]).op("alias", shape=x.shape, dtype=DType.i16)
    elif node.op in ("windows", "pad"):
        x = _in_pairs(operands[0]).op(node.op, *map(_in_pairs, operands[1:]), **node.attrs)
    return with_views(x.convert(DType.i16), views)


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
