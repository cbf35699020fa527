"""Ops that move elements: each maps an index of its result to one of an operand."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from eqsat.ir.axes import inverse, is_permutation, pick, replaced
from eqsat.ir.types import MAX_ELEMENTS, DType, Ints
from eqsat.proving.semantics.tensor import Site, Tensor, cases
from eqsat.proving.symbolic.path import Path
from eqsat.proving.symbolic.terms import (
    Choice,
    Int,
    Shape,
    Term,
    at_most,
    both,
    digit,
    dilated,
    equal,
    offset_of,
    quotient,
    steps,
    term,
    within,
)


def need_axes(site: Site, axes: Ints, rank: int) -> None:
    site.need.that(len(set(axes)) == len(axes) and all(0 <= axis < rank for axis in axes))


def need_lengths(site: Site, length: int, *lists: Sequence[Any]) -> None:
    site.need.that(all(len(each) == length for each in lists))


def need_at_least(site: Site, least: int, values: Shape) -> None:
    site.need.that(both(*(at_most(least, value) for value in values)))


def need_scalar(site: Site, scalar: Tensor, like: Tensor) -> None:
    site.need.same((scalar.shape, scalar.dtype), ((), like.dtype))


def iota(site: Site, shape: Shape, axis: int, dtype: Choice) -> Tensor:
    need_axes(site, (axis,), len(shape))
    need_at_least(site, 0, shape)
    site.need.among(dtype, set(DType) - {DType.i1})
    if (extents := site.path.resolved(shape)).count(extents[axis]) > 1:
        # No program has a larger one, and a rule skips a match that would build one.
        site.path.that(at_most(extents[axis], math.isqrt(MAX_ELEMENTS)))
    return Tensor(shape, dtype, lambda i: term("count", dtype, i[axis]))


def transpose(site: Site, x: Tensor, permutation: Ints) -> Tensor:
    site.need.that(len(permutation) == x.rank and is_permutation(permutation))
    back = inverse(permutation)
    return Tensor(pick(x.shape, permutation), x.dtype, lambda i: x.at(pick(i, back)))


def broadcast(site: Site, x: Tensor, shape: Shape, axes: Ints) -> Tensor:
    path = site.path
    need_lengths(site, x.rank, axes)
    need_axes(site, axes, len(shape))
    need_at_least(site, 0, shape)
    sources: list[int | None] = []
    for extent, axis in zip(x.shape, axes, strict=True):
        is_kept = path.resolved(extent) != 1 and path.decide(equal(extent, shape[axis]))
        sources.append(axis if is_kept else None)
        site.need.that(is_kept or equal(extent, 1))
    return Tensor(shape, x.dtype, lambda i: x.at(0 if a is None else i[a] for a in sources))


def reshape(site: Site, x: Tensor, shape: Shape) -> Tensor:
    need_at_least(site, 0, shape)
    site.need.same(math.prod(x.shape), math.prod(shape))

    def element(index: Shape) -> Term:
        old, new, index = site.path.resolved((x.shape, shape, index))
        source: list[Int] = [0] * x.rank
        for ours, theirs in _groups(site.path, old, new):
            offset = offset_of(pick(index, theirs), pick(new, theirs))
            for position, axis in enumerate(ours):
                source[axis] = digit(offset, pick(old, ours), position)
        return x.at(source)

    return Tensor(shape, x.dtype, element)


def _groups(path: Path, old: Shape, new: Shape) -> Iterator[tuple[list[int], list[int]]]:
    """Runs of axes that have as many elements in both shapes, and so reshape by themselves."""
    ours, theirs = ([a for a, n in enumerate(shape) if n != 1] for shape in (old, new))

    def are_equal(a: Shape, b: Shape) -> bool:
        condition = equal(math.prod(a), math.prod(b))
        return condition is True or condition in path.conditions

    def is_cut(i: int, j: int) -> bool:
        return (
            are_equal(pick(old, ours[:i]), pick(new, theirs[:j]))
            or are_equal(pick(old, ours[i:]), pick(new, theirs[j:]))
            or are_equal(old[: ours[i]], new[: theirs[j]])
        )

    while True:
        cuts = itertools.product(range(1, len(ours)), range(1, len(theirs)))
        if not (cut := next((each for each in cuts if is_cut(*each)), None)):
            yield ours, theirs
            return
        yield ours[: cut[0]], theirs[: cut[1]]
        ours, theirs = ours[cut[0] :], theirs[cut[1] :]


def reverse(site: Site, x: Tensor, axes: Ints) -> Tensor:
    need_axes(site, axes, x.rank)

    def element(index: Shape) -> Term:
        return x.at(x.shape[a] - 1 - i if a in axes else i for a, i in enumerate(index))

    return Tensor(x.shape, x.dtype, element)


def slice_(site: Site, x: Tensor, start: Shape, limit: Shape, stride: Shape) -> Tensor:
    need_lengths(site, x.rank, start, limit, stride)
    need_at_least(site, 0, start)
    need_at_least(site, 1, stride)
    site.need.that(both(*map(at_most, start + limit, limit + x.shape)))
    shape = tuple(steps(b - a, step) for a, b, step in zip(start, limit, stride, strict=True))
    return Tensor(shape, x.dtype, lambda i: x.at(map(lambda a, k, s: a + k * s, start, i, stride)))


def padded(x: Tensor, value: Term, low: Shape, step: Shape, index: Shape) -> Term:
    places = [i - before for i, before in zip(index, low, strict=True)]
    is_inside = both(*map(within, places, step, x.shape))
    return cases([(is_inside, x.at(map(quotient, places, step)))], value)


def pad(site: Site, x: Tensor, value: Tensor, low: Shape, high: Shape, interior: Shape) -> Tensor:
    need_scalar(site, value, x)
    need_lengths(site, x.rank, low, high, interior)
    need_at_least(site, 0, interior)
    step = tuple(gap + 1 for gap in interior)
    shape = tuple(map(lambda a, n, s, b: a + dilated(n, s) + b, low, x.shape, step, high))
    need_at_least(site, 0, shape)
    return Tensor(shape, x.dtype, lambda i: padded(x, value.at(()), low, step, i))


def concatenate(site: Site, *xs: Tensor, axis: int) -> Tensor:
    first = xs[0]
    need_axes(site, (axis,), first.rank)
    need_lengths(site, first.rank, *(x.shape for x in xs))
    for x in xs:
        site.need.same(replaced(first.shape, axis), replaced(x.shape, axis))
        site.need.same(first.dtype, x.dtype)
    *starts, total = itertools.accumulate((x.shape[axis] for x in xs), initial=0)

    def element(index: Shape) -> Term:
        places = zip(xs, (index[axis] - start for start in starts), strict=True)
        return cases(
            (within(i, 1, x.shape[axis]), x.at(replaced(index, axis, i))) for x, i in places
        )

    return Tensor(replaced(first.shape, axis, total), first.dtype, element)


LAYOUT: dict[str, Callable[..., Tensor]] = {
    "iota": iota,
    "transpose": transpose,
    "broadcast": broadcast,
    "reshape": reshape,
    "reverse": reverse,
    "slice": slice_,
    "pad": pad,
    "concatenate": concatenate,
}
