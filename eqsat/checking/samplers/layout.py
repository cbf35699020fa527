"""Fillers for the ops that work on each element, or only move elements."""

from __future__ import annotations

import math
from contextlib import suppress
from functools import cache

from eqsat.checking.samplers.op_draft import OpDraft, OperandSampler, columns
from eqsat.errors import Error
from eqsat.ir.axes import inverse, pick, squeezed
from eqsat.ir.graph import Attrs
from eqsat.ir.ops import ELEMENTWISE, OPS
from eqsat.ir.ops.elementwise import DIRECTIONS
from eqsat.ir.types import DType, TensorType

_ELEMENTWISE_ATTRIBUTES = {
    "direction": DIRECTIONS,
    "order": ("partial", "partial", "partial", "total"),
    "exponent_bits": (5, 8, 11, 2),
    "mantissa_bits": (10, 7, 23, 52, 0),
}


def _elementwise(site: OpDraft) -> list[TensorType]:
    op, result = OPS[site.op], site.result
    if site.op == "select":
        return [result.with_dtype(DType.i1), result, result]
    for name in (attribute.name for attribute in op.attributes):
        site.attribute(name, site.choices.one_of(_ELEMENTWISE_ATTRIBUTES.get(name, [result.dtype])))
    possible = _operand_dtypes(site.op, op.bind(site.attributes), result.dtype)
    drawn = result.with_dtype(site.choices.dtype(possible))
    return [next(filter(None, site.known), drawn)] * len(site.known)


@cache
def _operand_dtypes(op: str, attrs: Attrs, result: DType) -> list[DType]:
    found = []
    for dtype in DType:
        with suppress(Error):
            operands = [TensorType((), dtype)] * (OPS[op].arity or 0)
            if OPS[op].result_type(operands, attrs) == TensorType((), result):
                found.append(dtype)
    return found


def _iota(site: OpDraft) -> list[TensorType]:
    site.attribute("shape", site.result.shape)
    site.attribute("axis", site.choices.below(site.result.rank))
    site.attribute("dtype", site.result.dtype)
    return []


def _transpose(site: OpDraft) -> list[TensorType]:
    order = site.attribute("permutation", site.choices.arrangement(site.result.rank))
    return site.shaped(pick(site.result.shape, inverse(order)))


def _reverse(site: OpDraft) -> list[TensorType]:
    rank = site.result.rank
    site.attribute("axes", site.choices.arrangement(rank, site.choices.below(rank + 1)))
    return [site.result]


def _reshape(site: OpDraft) -> list[TensorType]:
    choices, shape = site.choices, list(site.attribute("shape", site.result.shape))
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
    return [site.known[0] or site.shaped(shape)[0]]


def _broadcast(site: OpDraft) -> list[TensorType]:
    choices, shape = site.choices, site.attribute("shape", site.result.shape)
    rank = site.known[0].rank if site.known[0] else choices.below(len(shape) + 1)
    draw = choices.arrangement if choices.once_in(3) else choices.subset
    axes = site.attribute("axes", draw(len(shape), rank))
    extents = [1 if choices.once_in(5) else shape[axis] for axis in axes]
    return [site.known[0] or site.shaped(extents)[0]]


def _slice(site: OpDraft) -> list[TensorType]:
    choices, known, ranges = site.choices, site.known_shape(0), []
    is_strided = choices.once_in(3)
    for axis, extent in enumerate(site.result.shape):
        step = choices.one_of([1, 2, 3]) if is_strided else 1
        span = extent and (extent - 1) * step + 1 + choices.below(step)
        before, after = (choices.one_of([0, 0, 0, 1, 2, 3]) for _ in range(2))
        if known:
            before = choices.below(known[axis] - span + 1)
        ranges.append((before, before + span, step, after))
    *proposals, spare = columns(ranges, 4)
    _, limit, _ = map(site.attribute, ("start", "limit", "stride"), proposals)
    return site.shaped(known or [end + more for end, more in zip(limit, spare, strict=True)])


def _pad(site: OpDraft) -> list[TensorType]:
    choices, known, rows = site.choices, site.known_shape(0), []
    is_odd = choices.once_in(3)
    for axis, extent in enumerate(site.result.shape):
        gap = choices.below(3) if is_odd else 0
        inner = known[axis] if known else max(0, extent - choices.one_of([0, 0, 1, 1, 2, 3]))
        edges = extent - (inner and (inner - 1) * (gap + 1) + 1)
        low = choices.one_of([0, 1, -1, 2]) if is_odd else choices.below(edges + 1)
        rows.append((low, edges - low, gap))
    settled = map(site.attribute, ("low", "high", "interior"), columns(rows, 3))
    axes = zip(site.result.shape, *settled, strict=True)
    return site.shaped([(n - low - high + gap) // (gap + 1) for n, low, high, gap in axes], ())


def _concatenate(site: OpDraft) -> list[TensorType]:
    shape, number = site.result.shape, len(site.known)
    axis = site.attribute("axis", site.choices.below(len(shape)))
    least = int(shape[axis] >= number and not site.choices.once_in(8))
    extents = [type.shape[axis] if type else least for type in site.known]
    free = [at for at, type in enumerate(site.known) if not type]
    for _ in range(min(8, shape[axis] - sum(extents))):
        extents[site.choices.one_of(free)] += 1
    extents[-1] += shape[axis] - sum(extents)
    return site.shaped(*((*shape[:axis], extent, *shape[axis + 1 :]) for extent in extents))


def _reinterpret(site: OpDraft) -> list[TensorType]:
    shape, dtype = site.result.shape, site.choices.dtype()
    bits = site.attribute("dtype", site.result.dtype).bits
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
