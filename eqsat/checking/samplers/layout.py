"""Operand samplers for elementwise and layout ops."""

from __future__ import annotations

import math

from eqsat.checking.samplers.dtypes import operand_dtypes
from eqsat.checking.samplers.op_draft import OpDraft, OperandSampler, columns
from eqsat.ir.axes import inverse, pick, squeezed
from eqsat.ir.ops import ELEMENTWISE, OPS
from eqsat.ir.ops.elementwise import DIRECTIONS
from eqsat.ir.types import DType, TensorType

_ELEMENTWISE_ATTRIBUTES = {
    "direction": DIRECTIONS,
    "order": ("partial", "partial", "partial", "total"),
    "exponent_bits": (5, 8, 11, 2),
    "mantissa_bits": (10, 7, 23, 52, 0),
}


def _elementwise(draft: OpDraft) -> list[TensorType]:
    op, result = OPS[draft.op], draft.result
    if draft.op == "select":
        return [result.with_dtype(DType.i1), result, result]
    for name in (attribute.name for attribute in op.attributes):
        draft.attribute(
            name, draft.choices.one_of(_ELEMENTWISE_ATTRIBUTES.get(name, [result.dtype]))
        )
    possible = operand_dtypes(draft.op, op.bind(draft.attributes), result.dtype)
    drawn = result.with_dtype(draft.choices.dtype(draft.dtypes.intersection(possible)))
    return [next(filter(None, draft.known), drawn)] * len(draft.known)


def _iota(draft: OpDraft) -> list[TensorType]:
    draft.attribute("shape", draft.result.shape)
    draft.attribute("axis", draft.choices.axis(draft.result.shape))
    draft.attribute("dtype", draft.result.dtype)
    return []


def _transpose(draft: OpDraft) -> list[TensorType]:
    order = draft.attribute("permutation", draft.choices.arrangement(draft.result.rank))
    return draft.shaped(pick(draft.result.shape, inverse(order)))


def _reverse(draft: OpDraft) -> list[TensorType]:
    rank = draft.result.rank
    draft.attribute("axes", draft.choices.arrangement(rank, draft.choices.below(rank + 1)))
    return [draft.result]


def _reshape(draft: OpDraft) -> list[TensorType]:
    choices, shape = draft.choices, list(draft.attribute("shape", draft.result.shape))
    if len(shape) > 1 and not draft.known[0] and choices.once_in(5):  # a matrix of blocks
        parts = [choices.one_of([n for n in (2, 3, 1) if whole % n == 0]) for whole in shape[-2:]]
        return draft.shaped(
            (*shape[:-2], parts[0], shape[-2] // parts[0], parts[1], shape[-1] // parts[1])
        )
    for _ in range(choices.one_of([0, 1, 1, 1, 2, 3])):
        at = choices.below(len(shape) + 1)
        match choices.below(5):
            case 0:
                shape.insert(at, 1)
            case 1:
                shape = list(squeezed(tuple(shape)))
            case 2:
                shape[at : at + 2] = [math.prod(shape[at : at + 2])]
            case 3:
                whole = math.prod(shape[at : at + 1])
                part = choices.one_of([n for n in (2, 3, 1) if whole % n == 0])
                shape[at : at + 1] = [part, whole // part]
            case _:
                shape = list(pick(shape, choices.arrangement(len(shape))))
    return [draft.known[0] or draft.shaped(shape)[0]]


def _broadcast(draft: OpDraft) -> list[TensorType]:
    choices, shape = draft.choices, draft.attribute("shape", draft.result.shape)
    rank = draft.known[0].rank if draft.known[0] else choices.below(len(shape) + 1)
    draw = choices.arrangement if choices.once_in(3) else choices.subset
    axes = draft.attribute("axes", draw(len(shape), rank))
    extents = [1 if choices.once_in(5) else shape[axis] for axis in axes]
    return [draft.known[0] or draft.shaped(extents)[0]]


def _slice(draft: OpDraft) -> list[TensorType]:
    choices, known, ranges = draft.choices, draft.known_shape(0), []
    is_strided = choices.once_in(3)
    for axis, extent in enumerate(draft.result.shape):
        step = choices.step(1, 2, 3) if is_strided else 1
        span = extent and (extent - 1) * step + 1 + choices.below(step)
        before, after = (choices.margin(0, 0, 0, 1, 2, 3) for _ in range(2))
        if known:
            before = choices.below(known[axis] - span + 1)
        ranges.append((before, before + span, step, after))
    *proposals, spare = columns(ranges, 4)
    _, limit, _ = map(draft.attribute, ("start", "limit", "stride"), proposals)
    return draft.shaped(known or [end + more for end, more in zip(limit, spare, strict=True)])


def _pad(draft: OpDraft) -> list[TensorType]:
    choices, known, rows = draft.choices, draft.known_shape(0), []
    is_odd = choices.once_in(3)
    for axis, extent in enumerate(draft.result.shape):
        gap = choices.step(0, 1, 2) if is_odd else 0
        inner = known[axis] if known else max(0, extent - choices.step(0, 0, 1, 1, 2, 3))
        edges = extent - (inner and (inner - 1) * (gap + 1) + 1)
        low = choices.one_of([0, 1, -1, 2]) if is_odd else choices.below(edges + 1)
        rows.append((low, edges - low, gap))
    settled = map(draft.attribute, ("low", "high", "interior"), columns(rows, 3))
    axes = zip(draft.result.shape, *settled, strict=True)
    return draft.shaped([(n - low - high + gap) // (gap + 1) for n, low, high, gap in axes], ())


def _concatenate(draft: OpDraft) -> list[TensorType]:
    shape, number = draft.result.shape, len(draft.known)
    axis = draft.attribute("axis", draft.choices.below(len(shape)))
    least = int(shape[axis] >= number and not draft.choices.once_in(8))
    extents = [type.shape[axis] if type else least for type in draft.known]
    free = [at for at, type in enumerate(draft.known) if not type]
    for _ in range(min(8, shape[axis] - sum(extents))):
        extents[draft.choices.one_of(free)] += 1
    extents[-1] += shape[axis] - sum(extents)
    return draft.shaped(*((*shape[:axis], extent, *shape[axis + 1 :]) for extent in extents))


def _reinterpret(draft: OpDraft) -> list[TensorType]:
    shape, dtype = draft.result.shape, draft.choices.dtype()
    bits = draft.attribute("dtype", draft.result.dtype).bits
    return [TensorType(shape[:-1] if dtype.bits > bits else (*shape, bits // dtype.bits), dtype)]


SAMPLERS: dict[str, OperandSampler] = {
    **dict.fromkeys(ELEMENTWISE, _elementwise),
    "iota": _iota,
    "transpose": _transpose,
    "reverse": _reverse,
    "reshape": _reshape,
    "broadcast": _broadcast,
    "slice": _slice,
    "pad": _pad,
    "concatenate": _concatenate,
    "reinterpret": _reinterpret,
}
