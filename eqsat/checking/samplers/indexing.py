"""Operand samplers for the ops that take indices."""

from __future__ import annotations

from eqsat.checking.samplers.op_draft import OpDraft, OperandSampler, placed
from eqsat.ir.axes import other_axes, pick
from eqsat.ir.ops.contraction import COMBINERS
from eqsat.ir.ops.indexing import Indexing
from eqsat.ir.types import DType, Ints, Kind, TensorType

_INDEX_DTYPES = (*[DType.i32] * 6, *(dtype for dtype in DType if dtype.kind in Kind.INTEGER))


def _index_type(draft: OpDraft, shape: Ints) -> TensorType:
    return TensorType(shape, draft.choices.dtype(weighted=_INDEX_DTYPES))


def _starts(draft: OpDraft, first: int) -> list[TensorType]:
    known = draft.known[first:]
    return [next(filter(None, known), _index_type(draft, ()))] * len(known)


def _larger(draft: OpDraft, shape: Ints) -> Ints:
    return tuple(extent + draft.choices.margin(0, 0, 1, 3) for extent in shape)


def _smaller(draft: OpDraft, shape: Ints) -> Ints:
    return tuple(max(0, extent - draft.choices.step(0, 0, 1, 2)) for extent in shape)


def _dynamic_slice(draft: OpDraft) -> list[TensorType]:
    shape = _larger(draft, draft.attribute("sizes", draft.result.shape))
    return [*draft.shaped(draft.known_shape(0) or shape), *_starts(draft, 1)]


def _dynamic_update_slice(draft: OpDraft) -> list[TensorType]:
    update = draft.known_shape(1) or _smaller(draft, draft.result.shape)
    return [draft.result, *draft.shaped(update), *_starts(draft, 2)]


def _dimension_numbers(
    draft: OpDraft, rank: int, spanned: int, picking: Ints
) -> tuple[Indexing, TensorType]:
    """Dimension numbers and an index type, for an operand of `rank` and a batch shape `picking`."""
    choices, order = draft.choices, draft.choices.arrangement(rank, rank - spanned)
    paired = min(len(order), len(picking), choices.once_in(4))
    collapsed = draft.attribute("collapsed", tuple(sorted(order[paired:])))
    ours = order[:paired]
    free = other_axes(rank, ours)
    indexed = pick(free, choices.arrangement(len(free), choices.below(len(free) + 1)))
    index_map = draft.attribute("index_map", indexed if choices.once_in(2) else collapsed)
    at = draft.attribute("index_axis", len(picking) - choices.one_of([0, 0, 0, 1, 2]))
    is_implied = len(index_map) == 1 and at == len(picking) and choices.once_in(3)
    shape = picking if is_implied else (*picking[:at], len(index_map), *picking[at:])
    theirs = pick(other_axes(len(shape), [at]), choices.arrangement(len(picking), paired))
    draft.attribute("batch", (ours, theirs))
    return Indexing.of(draft.attributes), _index_type(draft, shape)


def _gather(draft: OpDraft) -> list[TensorType]:
    choices, shape = draft.choices, draft.result.shape
    window = draft.attribute("window", choices.subset(len(shape), choices.below(len(shape) + 1)))
    rank = draft.known[0].rank if draft.known[0] else len(window) + choices.one_of([1, 1, 0, 2])
    numbers, indices = _dimension_numbers(
        draft, rank, len(window), pick(shape, other_axes(len(shape), window))
    )
    spanned, (ours, theirs) = numbers.spanned(rank), numbers.batch
    dropped = other_axes(rank, spanned)
    draft.attribute("sizes", placed((spanned, pick(shape, window)), (dropped, [1] * len(dropped))))
    operand = placed(
        (spanned, _larger(draft, pick(shape, window))),
        (numbers.collapsed, _larger(draft, choices.shape(len(numbers.collapsed)))),
        (ours, pick(indices.shape, theirs)),
    )
    return [*draft.shaped(draft.known_shape(0) or operand), draft.known[1] or indices]


def _scatter(draft: OpDraft) -> list[TensorType]:
    choices, x = draft.choices, draft.result
    picking, spanned = choices.shape(choices.one_of([0, 1, 1, 2])), choices.below(x.rank + 1)
    window = draft.attribute("window", choices.subset(len(picking) + spanned, spanned))
    numbers, indices = _dimension_numbers(draft, x.rank, len(window), picking)
    draft.attribute("combiner", choices.one_of(["replace", "replace", "add", *COMBINERS]))
    indices = draft.known[1] or indices
    extents = _smaller(draft, pick(x.shape, numbers.spanned(x.rank)))
    return [x, indices, x.with_shape(numbers.shape(indices.shape, extents))]


SAMPLERS: dict[str, OperandSampler] = {
    "dynamic_slice": _dynamic_slice,
    "dynamic_update_slice": _dynamic_update_slice,
    "gather": _gather,
    "scatter": _scatter,
}
