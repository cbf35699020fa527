"""Ops that accumulate. Each is a fold over bound indices, whose order the numerics leave open."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from eqsat.ir.axes import inverse, is_permutation, other_axes, pick
from eqsat.ir.types import Ints, Kind
from eqsat.proving.semantics.layout import (
    need_at_least,
    need_axes,
    need_lengths,
    need_scalar,
    padded,
)
from eqsat.proving.semantics.tensor import Site, Tensor, apply, convert, fold, literal, of_kind
from eqsat.proving.symbolic.path import Path
from eqsat.proving.symbolic.terms import (
    Choice,
    Int,
    Shape,
    Term,
    dilated,
    larger,
    quotient,
    smaller,
    steps,
)

_BITS = of_kind(Kind.BITS)


def _sum_of_products(
    path: Path, dtype: Choice, extents: Shape, factors: Callable[[Shape], tuple[Term, Term]]
) -> Term:
    """A product within a dot is no `multiply`: it may be fused, or kept in a wider type."""

    def body(bound: Shape) -> Term:
        return apply("product", dtype, *(convert(each, dtype) for each in factors(bound)))

    return fold(path, "dot", literal(dtype, 0), extents, body)


def _placed(values: Shape, axes: Ints) -> Shape:
    return pick(values, inverse(axes))


def _result_dtype(site: Site, x: Tensor, y: Tensor, dtype: Choice | None) -> Choice:
    if dtype is None:
        site.need.same(x.dtype, y.dtype)
    return dtype or x.dtype


def reduce(site: Site, x: Tensor, init: Tensor, axes: Ints, combiner: Choice) -> Tensor:
    path = site.path
    need_scalar(site, init, x)
    need_axes(site, axes, x.rank)
    if not path.is_surely(x.dtype, _BITS) and path.is_among(combiner, ("and", "or", "xor")):
        site.need.among(x.dtype, _BITS)
    kept = other_axes(x.rank, axes)

    def element(index: Shape) -> Term:
        extents, order = pick(x.shape, axes), kept + axes
        return fold(path, combiner, init.at(()), extents, lambda k: x.at(_placed(index + k, order)))

    return Tensor(pick(x.shape, kept), x.dtype, element)


def dot(
    site: Site,
    x: Tensor,
    y: Tensor,
    batch: tuple[Ints, Ints],
    contract: tuple[Ints, Ints],
    dtype: Choice | None,
    **hints: Any,
) -> Tensor:
    need_axes(site, batch[0] + contract[0], x.rank)
    need_axes(site, batch[1] + contract[1], y.rank)
    for left, right in (batch, contract):
        site.need.same(pick(x.shape, left), pick(y.shape, right))
    dtype = _result_dtype(site, x, y, dtype)
    rows = other_axes(x.rank, batch[0] + contract[0])
    columns = other_axes(y.rank, batch[1] + contract[1])
    shared, ours = len(batch[0]), len(batch[0] + rows)

    def element(index: Shape) -> Term:
        def factors(k: Shape) -> tuple[Term, Term]:
            left = _placed(index[:ours] + k, batch[0] + rows + contract[0])
            right = _placed(index[:shared] + index[ours:] + k, batch[1] + columns + contract[1])
            return x.at(left), y.at(right)

        return _sum_of_products(site.path, dtype, pick(x.shape, contract[0]), factors)

    return Tensor(pick(x.shape, batch[0] + rows) + pick(y.shape, columns), dtype, element)


def _places(extent: Int, window: Int, stride: Int, low: Int, high: Int, dx: Int, dw: Int) -> Int:
    return steps(larger(low + dilated(extent, dx) + high - dilated(window, dw) + 1, 0), stride)


def convolution(
    site: Site,
    x: Tensor,
    kernel: Tensor,
    lhs_axes: Ints,
    rhs_axes: Ints,
    result_axes: Ints,
    feature_groups: Int,
    batch_groups: Int,
    dtype: Choice | None,
    **attrs: Any,
) -> Tensor:
    need, orders = site.need, (lhs_axes, rhs_axes, result_axes)
    need.that(all(len(o) == x.rank == kernel.rank >= 2 and is_permutation(o) for o in orders))
    dtype = _result_dtype(site, x, kernel, dtype)
    names = "stride", "low", "high", "base_dilation", "window_dilation"
    stride, low, high, dx, dw = (attrs[name] for name in names)
    batch, features, *space = pick(x.shape, lhs_axes)
    outputs, inputs, *window = pick(kernel.shape, rhs_axes)
    need_lengths(site, len(space), stride, low, high, dx, dw)
    need_at_least(site, 1, (*window, *stride, *dx, *dw))
    feature_groups, batch_groups = site.path.resolved((feature_groups, batch_groups))
    need.same(smaller(feature_groups, batch_groups), 1)
    need.same(features, inputs * feature_groups)
    groups = feature_groups * batch_groups
    images, filters = quotient(batch, batch_groups), quotient(outputs, groups)
    need.same((batch, outputs), (images * batch_groups, filters * groups))
    places = tuple(map(_places, space, window, stride, low, high, dx, dw))

    def element(index: Shape) -> Term:
        image, output, *place = pick(index, result_axes)
        group = 0 if groups == 1 else quotient(output, filters)
        image += 0 if batch_groups == 1 else smaller(group, batch_groups - 1) * images
        first = 0 if feature_groups == 1 else smaller(group, feature_groups - 1) * inputs

        def factors(k: Shape) -> tuple[Term, Term]:
            plane = Tensor(
                tuple(space), x.dtype, lambda i: x.at(_placed((image, first + k[0], *i), lhs_axes))
            )
            at = tuple(map(lambda i, s, j, d: i * s + j * d, place, stride, k[1:], dw))
            weight = kernel.at(_placed((output, *k), rhs_axes))
            return padded(plane, literal(x.dtype, 0), low, dx, at), weight

        return _sum_of_products(site.path, dtype, (inputs, *window), factors)

    return Tensor(_placed((images, outputs, *places), result_axes), dtype, element)


CONTRACTIONS: dict[str, Callable[..., Tensor]] = {
    "reduce": reduce,
    "dot": dot,
    "convolution": convolution,
}
