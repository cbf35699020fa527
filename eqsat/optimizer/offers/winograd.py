"""A 3 by 3 convolution with constant weights, by Winograd's algorithm F(4 by 4, 3 by 3).

A tile of 4 by 4 results is A ((G w Gᵀ) ∘ (B d Bᵀ)) Aᵀ, where d is a patch of 6 by 6 inputs. G and B
evaluate polynomials at 0, ±1, ±2 and ∞, and A interpolates their product. That takes 36 products
for each pair of features, in place of 144. Each transform is one dot with a Kronecker square.
"""

from __future__ import annotations

from functools import partial

import numpy as np

from eqsat.ir.axes import inverse, pick
from eqsat.ir.building.tensor import Tensor
from eqsat.ir.graph import Attrs, Node
from eqsat.ir.literal import Literal
from eqsat.ir.types import Array, DType, Ints
from eqsat.optimizer.offers.offer import Offers

WINOGRAD = "winograd_convolution"
_TILE, _PATCH = 4, 6
_FEWEST_FEATURES = 32  # with fewer, the transforms cost more than they save
_FEWEST_TILES = 12  # with fewer, reading four times the weights does

_POINTS = np.array([0, 1, -1, 2, -2])
_A = np.column_stack([np.vander(_POINTS, _TILE, True).T, [0, 0, 0, 1]])
_G = np.vstack([np.vander(_POINTS, 3, True) / np.c_[[4, -6, -6, 24, 24]], [0, 0, 1]])
_B = np.array(
    [
        [4, 0, -5, 0, 1, 0],
        [0, -4, -4, 1, 1, 0],
        [0, 4, -4, -1, 1, 0],
        [0, -2, -1, 2, 1, 0],
        [0, 2, -1, -2, 1, 0],
        [0, 4, 0, -5, 0, 1],
    ]
)


def offer_winograd(offers: Offers) -> None:
    for value, node in enumerate(offers.region.nodes):
        if node.op == "convolution":
            x, w = map(offers.tensor, node.operands)
            if w.literal and _is_suited(node, x, w) and np.isfinite(w.literal.data).all():
                offers.offer(
                    value, _by_tiles(x, w.literal, node.attrs, node.tensor.shape), [WINOGRAD]
                )


def _is_suited(node: Node, x: Tensor, w: Tensor) -> bool:
    attrs, dtype = node.attrs, node.tensor.dtype
    outputs, inputs, *window = pick(w.shape, attrs["rhs_axes"])
    images, _, *places = pick(node.tensor.shape, attrs["result_axes"])
    steps = *attrs["stride"], *attrs["base_dilation"], *attrs["window_dilation"]
    return (
        window == [3, 3]
        and {*steps, attrs["feature_groups"], attrs["batch_groups"]} == {1}
        and x.dtype is w.dtype is dtype
        and dtype in (DType.f32, DType.f64)
        and min(inputs, outputs) >= _FEWEST_FEATURES
        and images * _tiles(places[0]) * _tiles(places[1]) >= _FEWEST_TILES
    )


def _tiles(extent: int) -> int:
    return -(-extent // _TILE)


def _by_tiles(x: Tensor, w: Literal, attrs: Attrs, shape: Ints) -> Tensor:
    images, outputs, height, width = pick(shape, attrs["result_axes"])
    down, across = _tiles(height), _tiles(width)
    x = x.transpose(pick(attrs["lhs_axes"], (0, 2, 3, 1)))
    inputs, (bottom, right) = x.shape[3], attrs["high"]
    high = 0, bottom + _TILE * down - height, right + _TILE * across - width, 0
    corners = _TILE * np.indices((down, across)).transpose(1, 2, 0)
    patches = x.pad(x.full(0), (0, *attrs["low"], 0), high).op(
        "gather",
        x.full(corners, corners.shape, DType.i32),
        window=(0, 3, 4, 5),
        collapsed=(),
        batch=((), ()),
        index_map=(1, 2),
        index_axis=2,
        sizes=(images, _PATCH, _PATCH, inputs),
    )

    def dot(lhs: Tensor, rhs: Tensor, left: Ints, right: Ints, batch: Ints = ()) -> Tensor:
        axes = {"batch": (batch, batch), "contract": (left, right)}
        return lhs.op("dot", rhs, precision=attrs["precision"], **axes)

    type = w.type.with_shape((_PATCH**2, inputs, outputs))
    order = pick(attrs["rhs_axes"], (2, 3, 1, 0))
    kernel = Literal.derived(type, partial(_evaluated, w, order), [w], (WINOGRAD, order))
    values = dot(x.table(np.kron(_B, _B).reshape(-1, _PATCH, _PATCH)), patches, (1, 2), (3, 4))
    products = dot(values, Tensor(x.builder, x.builder.constant(kernel)), (4,), (1,), (0,))
    tiles = dot(x.table(np.kron(_A, _A).reshape(_TILE, _TILE, -1)), products, (2,), (0,))
    y = tiles.transpose([2, 3, 0, 4, 1, 5]).reshape(images, _TILE * down, _TILE * across, outputs)
    y = y.slice(1, 0, height).slice(2, 0, width)
    return y.transpose(pick((0, 3, 1, 2), inverse(attrs["result_axes"])))


def _evaluated(w: Literal, order: Ints) -> Array:
    """G w Gᵀ for each pair of features, computed in f64."""
    kernel = w.array().transpose(order)
    values: Array = np.kron(_G, _G) @ kernel.reshape(9, -1)
    return values.reshape(-1, *kernel.shape[2:])
