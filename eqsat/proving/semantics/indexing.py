"""Ops that read or write at positions that tensors give."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from eqsat.ir.axes import pick
from eqsat.ir.ops.indexing import Indexing
from eqsat.ir.types import Kind
from eqsat.proving.semantics.layout import (
    need_at_least,
    need_axes,
    need_lengths,
    need_scalar,
    padded,
)
from eqsat.proving.semantics.tensor import INTEGERS, Site, Tensor, cases, fold, of_kind
from eqsat.proving.symbolic.terms import (
    Choice,
    Condition,
    Int,
    Shape,
    Term,
    as_index,
    at_most,
    both,
    equal,
    in_range,
    larger,
    smaller,
    term,
)


def _need_fit(site: Site, sizes: Shape, shape: Shape) -> None:
    need_lengths(site, len(shape), sizes)
    need_at_least(site, 0, sizes)
    site.need.that(both(*map(at_most, sizes, shape)))


def _clamped(start: Term, extent: Int, size: Int) -> Int:
    return smaller(larger(as_index(start), 0), extent - size)


def _corner(site: Site, x: Tensor, starts: Sequence[Tensor], sizes: Shape) -> Callable[[], Shape]:
    need_lengths(site, x.rank, starts)
    for start in starts:
        need_scalar(site, start, starts[0])
        site.need.among(start.dtype, INTEGERS)
    _need_fit(site, sizes, x.shape)
    return lambda: tuple(map(_clamped, (start.at(()) for start in starts), x.shape, sizes))


def dynamic_slice(site: Site, x: Tensor, *starts: Tensor, sizes: Shape) -> Tensor:
    corner = _corner(site, x, starts, sizes)
    return Tensor(sizes, x.dtype, lambda i: x.at(map(lambda a, b: a + b, corner(), i)))


def dynamic_update_slice(site: Site, x: Tensor, update: Tensor, *starts: Tensor) -> Tensor:
    corner = _corner(site, x, starts, update.shape)
    site.need.same(x.dtype, update.dtype)
    return Tensor(x.shape, x.dtype, lambda i: padded(update, x.at(i), corner(), (1,) * x.rank, i))


def _shape_of_slices(
    site: Site, numbers: Indexing, x: Tensor, indices: Tensor, window: Shape
) -> Shape:
    need, (ours, theirs), index_axis = site.need, numbers.batch, numbers.index_axis
    need.among(indices.dtype, INTEGERS)
    need.that(0 <= index_axis <= indices.rank and index_axis not in theirs)
    need_axes(site, numbers.collapsed + ours, x.rank)
    need_axes(site, numbers.index_map + ours, x.rank)
    need_axes(site, theirs, indices.rank)
    need.same(pick(x.shape, ours), pick(indices.shape, theirs))
    need.same(len(numbers.index_map), (*indices.shape, 1)[index_axis])
    need_lengths(site, len(spanned := numbers.spanned(x.rank)), numbers.window)
    need_axes(site, numbers.window, len(numbers.picking(indices.rank) + numbers.window))
    need.that(all(list(each) == sorted(each) for each in (numbers.window, numbers.collapsed, ours)))
    _need_fit(site, window, pick(x.shape, spanned))
    return numbers.shape(indices.shape, window)


def _place(
    numbers: Indexing, rank: int, indices: Tensor, index: Shape, start: Callable[[Term, int], Int]
) -> Shape:
    """Where an element of the slices lies in the operand."""
    picked = [i for axis, i in enumerate(index) if axis not in numbers.window]
    place: list[Int] = [0] * rank
    for entry, axis in enumerate(numbers.index_map):
        at = [*picked[: numbers.index_axis], entry, *picked[numbers.index_axis :]]
        place[axis] = start(indices.at(at[: indices.rank]), axis)
    for axis, followed in zip(*numbers.batch, strict=True):
        place[axis] += picked[numbers.picking(indices.rank).index(followed)]
    for axis, counter in zip(numbers.spanned(rank), numbers.window, strict=True):
        place[axis] += index[counter]
    return tuple(place)


def gather(site: Site, x: Tensor, indices: Tensor, sizes: Shape, **attrs: Any) -> Tensor:
    numbers = Indexing.of(attrs)
    _need_fit(site, sizes, x.shape)
    shape = _shape_of_slices(site, numbers, x, indices, pick(sizes, numbers.spanned(x.rank)))
    for axis in numbers.collapsed + numbers.batch[0]:
        site.need.that(at_most(sizes[axis], 1))
        if not site.path.decide(equal(sizes[axis], 1)):
            site.need.same(math.prod(shape), 0)

    def start(value: Term, axis: int) -> Int:
        return _clamped(value, x.shape[axis], sizes[axis])

    return Tensor(shape, x.dtype, lambda i: x.at(_place(numbers, x.rank, indices, i, start)))


def scatter(
    site: Site, x: Tensor, indices: Tensor, updates: Tensor, combiner: Choice, **attrs: Any
) -> Tensor:
    path, numbers = site.path, Indexing.of(attrs)
    need_axes(site, numbers.window, updates.rank)
    shape = _shape_of_slices(site, numbers, x, indices, pick(updates.shape, numbers.window))
    site.need.same((updates.shape, updates.dtype), (shape, x.dtype))
    if path.is_among(combiner, ("and", "or", "xor")):
        site.need.among(x.dtype, of_kind(Kind.BITS))
    is_replacing = path.is_among(combiner, ["replace"])

    def place(k: Shape) -> Shape:
        return _place(numbers, x.rank, indices, k, lambda value, _: as_index(value))

    def lands(k: Shape, index: Shape) -> Condition:
        return both(*map(equal, place(k), index))

    def replaced(index: Shape) -> Term:
        # Which update is the last to land here depends only on the places of all.
        places = place(tuple(term("any index", axis) for axis in range(updates.rank)))
        last = tuple(
            as_index(term("last update", None, axis, places, shape, index))
            for axis in range(updates.rank)
        )
        is_hit = both(*map(in_range, last, shape), lands(last, index))
        return cases([(is_hit, updates.at(last))], x.at(index))

    def combined(index: Shape) -> Term:
        nothing = term("neutral", x.dtype, combiner)
        body = lambda k: cases([(lands(k, index), updates.at(k))], nothing)  # noqa: E731
        return term("in order", x.dtype, fold(path, combiner, x.at(index), shape, body))

    return Tensor(x.shape, x.dtype, replaced if is_replacing else combined)


INDEXING: dict[str, Callable[..., Tensor]] = {
    "dynamic_slice": dynamic_slice,
    "dynamic_update_slice": dynamic_update_slice,
    "gather": gather,
    "scatter": scatter,
}
