"""Layout propagation: keeps the features last in memory from one convolution to the next.

A convolution runs as a GEMM, which reads and writes the features last. Its result is noted as a
transpose of that layout, and the transpose is sunk past every op that works in any layout, until
another convolution absorbs it.

Example: conv(max_pool(relu(conv(x) + b))) on NCHW tensors transposes x and the last result. The
sum, the ReLU and the pooling run on NHWC, the first two in the GEMM's epilogue.
"""

from __future__ import annotations

from typing import NamedTuple

from eqsat.codegen.lowering.feature_groups import without_feature_groups
from eqsat.ir.ancestry import ancestors
from eqsat.ir.axes import inverse, other_axes, pick
from eqsat.ir.builder import Builder
from eqsat.ir.building.tensor import Tensor
from eqsat.ir.graph import Node, Region
from eqsat.ir.ops import ELEMENTWISE
from eqsat.ir.ops.indexing import Indexing
from eqsat.ir.rewriter import map_nodes
from eqsat.ir.types import Ints

# The ops that work in any layout, with their attributes that have an entry for each axis.
_FOR_EACH_AXIS = {
    "pad": ("low", "high", "interior"),
    "slice": ("start", "limit", "stride"),
    "reduce_window": ("window", "stride", "low", "high", "base_dilation", "window_dilation"),
}


class _Laid(NamedTuple):
    """A value that is `stored` transposed by `order`, or `stored` itself if there is none."""

    stored: int
    order: Ints | None = None
    is_spread: bool = False  # it is made of broadcasts, so it costs the same in any layout


def with_channels_last(region: Region) -> Region:
    if not any(node.op == "convolution" for node in region.nodes):
        return region
    region = without_feature_groups(region)
    images = [node.operands[0] for node in region.nodes if node.op == "convolution"]
    convolved = ancestors(region.nodes, images, passes=lambda node: node.op in ELEMENTWISE)
    sinker = _Sinker(Builder(region.parameters), set(convolved))
    results = map_nodes(region, map(_Laid, range(len(region.parameters))), sinker.sunk)
    return sinker.builder.finish(list(map(sinker.plain, results)))


class _Sinker:
    def __init__(self, builder: Builder, convolved: set[int]) -> None:
        """`convolved` are the values that a convolution reads, if only through elementwise ops."""
        self.builder = builder
        self._convolved = convolved

    def plain(self, x: _Laid) -> int:
        return Tensor(self.builder, x.stored).transpose(x.order).value if x.order else x.stored

    def sunk(self, value: int, node: Node, operands: tuple[_Laid, ...]) -> _Laid:
        if node.op == "convolution":
            return self._convolution(node, *operands)
        if node.op == "transpose" and self.builder.nodes[operands[0].stored].operands:
            (x,), order = operands, node.attrs["permutation"]
            return x._replace(order=pick(x.order, order) if x.order else order)
        if node.op == "gather" and (laid := self._gather(node, *operands)):
            return laid
        order = next((x.order for x in operands if x.order and not x.is_spread), None)
        if order and node.op in ELEMENTWISE and value in self._convolved:
            operands = tuple(self._copied_into(x, order) for x in operands)
        if order and (laid := self._in_layout(node, operands, order)):
            return laid
        copy = self.builder.copy(node, tuple(map(self.plain, operands)))
        return _Laid(copy, None, self._is_spread(node, operands))

    def _copied_into(self, x: _Laid, order: Ints) -> _Laid:
        """One transpose of a residual saves one before each convolution that follows."""
        if x.order == order or x.is_spread or not self.builder.type(x.stored).rank:
            return x
        y = Tensor(self.builder, self.plain(x)).transpose(inverse(order))
        return _Laid(y.op("alias", shape=y.shape, dtype=y.dtype).value, order)

    def _is_spread(self, node: Node, operands: tuple[_Laid, ...]) -> bool:
        if node.op == "constant":
            return bool(node.attrs["value"].is_splat)
        if node.op == "broadcast":
            return self.builder.type(operands[0].stored).size < node.tensor.size
        return node.op == "iota" or (node.op in ELEMENTWISE and all(x.is_spread for x in operands))

    def _convolution(self, node: Node, image: _Laid, kernel: _Laid) -> _Laid:
        axes, rank = node.attrs["lhs_axes"], node.tensor.rank
        last = 0, rank - 1, *range(1, rank - 1)
        layout = {"lhs_axes": pick(image.order, axes) if image.order else axes, "result_axes": last}
        value = self.builder.add(
            "convolution", image.stored, self.plain(kernel), **{**node.attrs, **layout}
        )
        return _Laid(value, pick(last, inverse(node.attrs["result_axes"])))

    def _gather(self, node: Node, x: _Laid, indices: _Laid) -> _Laid | None:
        """One that takes whole rows as they are stored, as to resize or to pad by reflection."""
        numbers, order = Indexing.of(node.attrs), x.order
        if not order or order == tuple(sorted(order)) or numbers.batch[0] or not numbers.index_map:
            return None
        if len(order) - 1 in (indexed := pick(order, numbers.index_map)):
            return None
        # The result's axes follow the stored ones. Those of the indices stand for the indexed ones.
        within = dict(zip(numbers.window, pick(order, numbers.spanned(len(order))), strict=True))
        axes = range(node.tensor.rank)
        laid = inverse(sorted(axes, key=lambda at: (within.get(at, min(indexed)), at in within)))
        moved = {
            "window": tuple(sorted(pick(laid, numbers.window))),
            "collapsed": tuple(sorted(pick(order, numbers.collapsed))),
            "index_map": indexed,
            "sizes": pick(node.attrs["sizes"], inverse(order)),
        }
        value = self.builder.add("gather", x.stored, self.plain(indices), **{**node.attrs, **moved})
        return _Laid(value, laid)

    def _in_layout(self, node: Node, operands: tuple[_Laid, ...], order: Ints) -> _Laid | None:
        """`node` on operands that are transposed by `order`, if that copies none of them."""
        attrs, back = dict(node.attrs), inverse(order)
        if node.op in _FOR_EACH_AXIS:
            attrs |= {name: pick(attrs[name], back) for name in _FOR_EACH_AXIS[node.op]}
        elif node.op == "concatenate":
            attrs["axis"] = order[attrs["axis"]]
        elif node.op == "reduce":
            attrs["axes"] = tuple(sorted(pick(order, attrs["axes"])))
        elif node.op not in ELEMENTWISE:
            return None
        stored = []
        for x in operands:
            if x.order == order or not self.builder.type(x.stored).rank:
                stored.append(x.stored)
            elif x.is_spread:
                stored.append(Tensor(self.builder, self.plain(x)).transpose(back).value)
            else:
                return None
        if node.op == "reduce":
            kept = pick(order, other_axes(len(order), node.attrs["axes"]))
            order = tuple(map(sorted(kept).index, kept))
        return _Laid(self.builder.add(node.op, *stored, **attrs), order)
