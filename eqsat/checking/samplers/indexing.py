"""Fillers for the ops that take indices."""

from __future__ import annotations

from eqsat.checking.samplers.op_draft import OpDraft, OperandSampler, placed
from eqsat.ir.axes import other_axes, pick
from eqsat.ir.ops.contraction import COMBINERS
from eqsat.ir.ops.indexing import Indexing
from eqsat.ir.types import DType, Ints, TensorType


def _index_type(site: OpDraft, shape: Ints) -> TensorType:
    return TensorType(shape, site.choices.one_of([DType.i32, DType.i32, DType.i64, DType.ui8]))


def _starts(site: OpDraft, first: int) -> list[TensorType]:
    known = site.known[first:]
    return [next(filter(None, known), _index_type(site, ()))] * len(known)


def _larger(site: OpDraft, shape: Ints) -> Ints:
    return tuple(extent + site.choices.one_of([0, 0, 1, 3]) for extent in shape)


def _smaller(site: OpDraft, shape: Ints) -> Ints:
    return tuple(max(0, extent - site.choices.one_of([0, 0, 1, 2])) for extent in shape)


def _dynamic_slice(site: OpDraft) -> list[TensorType]:
    shape = _larger(site, site.attribute("sizes", site.result.shape))
    return [*site.shaped(site.known_shape(0) or shape), *_starts(site, 1)]


def _dynamic_update_slice(site: OpDraft) -> list[TensorType]:
    update = site.known_shape(1) or _smaller(site, site.result.shape)
    return [site.result, *site.shaped(update), *_starts(site, 2)]


def _numbers(site: OpDraft, rank: int, spanned: int, picking: Ints) -> tuple[Indexing, TensorType]:
    """For an operand of this rank, and indices that pick slices in the shape `picking`."""
    choices, order = site.choices, site.choices.arrangement(rank, rank - spanned)
    paired = min(len(order), len(picking), choices.once_in(4))
    collapsed = site.attribute("collapsed", tuple(sorted(order[paired:])))
    ours = order[:paired]
    free = other_axes(rank, ours)
    indexed = pick(free, choices.arrangement(len(free), choices.below(len(free) + 1)))
    index_map = site.attribute("index_map", indexed if choices.once_in(2) else collapsed)
    at = site.attribute("index_axis", len(picking) - choices.one_of([0, 0, 0, 1, 2]))
    is_implied = len(index_map) == 1 and at == len(picking) and choices.once_in(3)
    shape = picking if is_implied else (*picking[:at], len(index_map), *picking[at:])
    theirs = pick(other_axes(len(shape), [at]), choices.arrangement(len(picking), paired))
    site.attribute("batch", (ours, theirs))
    return Indexing.of(site.attributes), _index_type(site, shape)


def _gather(site: OpDraft) -> list[TensorType]:
    choices, shape = site.choices, site.result.shape
    window = site.attribute("window", choices.subset(len(shape), choices.below(len(shape) + 1)))
    rank = site.known[0].rank if site.known[0] else len(window) + choices.one_of([1, 1, 0, 2])
    numbers, indices = _numbers(
        site, rank, len(window), pick(shape, other_axes(len(shape), window))
    )
    spanned, (ours, theirs) = numbers.spanned(rank), numbers.batch
    dropped = other_axes(rank, spanned)
    site.attribute("sizes", placed((spanned, pick(shape, window)), (dropped, [1] * len(dropped))))
    operand = placed(
        (spanned, _larger(site, pick(shape, window))),
        (numbers.collapsed, _larger(site, choices.shape(len(numbers.collapsed)))),
        (ours, pick(indices.shape, theirs)),
    )
    return [*site.shaped(site.known_shape(0) or operand), site.known[1] or indices]


def _scatter(site: OpDraft) -> list[TensorType]:
    choices, x = site.choices, site.result
    picking, spanned = choices.shape(choices.one_of([0, 1, 1, 2])), choices.below(x.rank + 1)
    window = site.attribute("window", choices.subset(len(picking) + spanned, spanned))
    numbers, indices = _numbers(site, x.rank, len(window), picking)
    site.attribute("combiner", choices.one_of(["replace", "replace", "add", *COMBINERS]))
    indices = site.known[1] or indices
    extents = _smaller(site, pick(x.shape, numbers.spanned(x.rank)))
    return [x, indices, x.with_shape(numbers.shape(indices.shape, extents))]


SAMPLERS: dict[str, OperandSampler] = {
    "dynamic_slice": _dynamic_slice,
    "dynamic_update_slice": _dynamic_update_slice,
    "gather": _gather,
    "scatter": _scatter,
}
