"""Operand samplers for reductions, contractions and the other ops that accumulate."""

from __future__ import annotations

from eqsat.checking.samplers.op_draft import OpDraft, OperandSampler, columns, placed
from eqsat.ir.axes import other_axes, pick
from eqsat.ir.ops.contraction import COMBINERS
from eqsat.ir.ops.layout import dilated
from eqsat.ir.types import DType, Ints, TensorType

_COMBINERS = ("add", "add", "add", "maximum", *COMBINERS)
_PLACEMENT = ("stride", "low", "high", "base_dilation", "window_dilation")


def _reduce(draft: OpDraft) -> list[TensorType]:
    choices, kept, known = draft.choices, draft.result.shape, draft.known_shape(0)
    number = len(known) - len(kept) if known else choices.few(1, 1, 1, 2, 2, 0, 3)
    draw = choices.arrangement if choices.once_in(4) else choices.subset
    axes = draft.attribute("axes", draw(len(kept) + number, number))
    draft.attribute("combiner", choices.one_of(_COMBINERS))
    others = other_axes(len(kept) + len(axes), axes)
    return draft.shaped(known or placed((others, kept), (axes, choices.shape(len(axes)))), ())


def _factors(draft: OpDraft, *shapes: Ints) -> list[TensorType]:
    """The operand types of a product, whose element type may be narrower than the result's."""
    result = draft.result.dtype
    narrower = [dtype for dtype in DType if dtype.kind is result.kind and dtype.bits < result.bits]
    is_widening = draft.attribute("dtype", result if draft.choices.once_in(8) else None)
    dtype = draft.choices.dtype(narrower) if narrower and is_widening else result
    draft.attribute("precision", "HIGHEST" if draft.choices.once_in(8) else "DEFAULT")
    pairs = zip(draft.known, shapes, strict=True)
    return [known or TensorType(shape, dtype) for known, shape in pairs]


def _dot(draft: OpDraft) -> list[TensorType]:
    choices, shape, (lhs, rhs) = draft.choices, draft.result.shape, draft.known

    def length(name: str, *options: int) -> int:
        drawn = choices.few(*options)
        return len(draft.dictated(name)[0]) if draft.dictated(name) else drawn

    batched, summed = (
        min(len(shape), length("batch", 0, 0, 1, 1, 2)),
        length("contract", 1, 1, 1, 0, 2),
    )
    rows = choices.below(len(shape) - batched + 1)
    if lhs or rhs:
        rows = (
            lhs.rank - batched - summed if lhs else len(shape) + summed - (rhs.rank if rhs else 0)
        )
    frees = shape[batched : batched + rows], shape[batched + rows :]
    orders = [choices.arrangement(batched + summed + len(free)) for free in frees]
    batch = draft.attribute("batch", tuple(order[:batched] for order in orders))
    contract = draft.attribute("contract", tuple(order[batched:][:summed] for order in orders))
    inner = choices.shape(summed)
    for known, axes in zip(draft.known, contract, strict=True):
        inner = pick(known.shape, axes) if known else inner
    shapes = (
        placed((b, shape[:batched]), (c, inner), (other_axes(len(b + c + free), b + c), free))
        for b, c, free in zip(batch, contract, frees, strict=True)
    )
    return _factors(draft, *shapes)


def _slid_over(draft: OpDraft, places: Ints, window: Ints) -> Ints:
    """The operand extents at which `window` has this many `places`. Draws padding and strides."""
    choices, rows = draft.choices, []
    is_dilated = choices.once_in(4)
    for _ in places:
        dilations = [choices.step(1, 2) if is_dilated else 1 for _ in range(2)]
        padding = [choices.step(0, 0, 0, 1, 1, -1) for _ in range(2)]
        rows.append((choices.step(1, 1, 2), *padding, *dilations))
    settled = map(draft.attribute, _PLACEMENT, columns(rows, len(_PLACEMENT)))
    extents = []
    for n, size, stride, low, high, base, dilation in zip(places, window, *settled, strict=True):
        span = (n - 1) * stride + dilated(size, dilation) + choices.below(stride)
        extents.append((span - low - high + base - 1) // base)
    return tuple(extents)


def _reduce_window(draft: OpDraft) -> list[TensorType]:
    window = draft.attribute("window", draft.choices.window(draft.result.rank))
    draft.attribute("combiner", draft.choices.one_of(_COMBINERS))
    return draft.shaped(_slid_over(draft, draft.result.shape, window), ())


def _convolution(draft: OpDraft) -> list[TensorType]:
    choices, kernel = draft.choices, draft.known_shape(1)
    lhs_axes, rhs_axes, result_axes = (
        draft.attribute(name, choices.arrangement(draft.result.rank))
        for name in ("lhs_axes", "rhs_axes", "result_axes")
    )
    batch, outputs, *places = pick(draft.result.shape, result_axes)
    groups = choices.one_of([1, 1, 1, 2, max(1, outputs)])
    by_batch = draft.attribute("batch_groups", groups if choices.once_in(3) else 1)
    by_feature = draft.attribute("feature_groups", groups if by_batch == 1 else 1)
    drawn = (outputs, choices.extent(), *choices.window(len(places)))
    _, inputs, *window = pick(kernel, rhs_axes) if kernel else drawn
    space = _slid_over(draft, tuple(places), tuple(window))
    lhs = placed((lhs_axes, (batch * by_batch, inputs * by_feature, *space)))
    return _factors(draft, lhs, placed((rhs_axes, (outputs, inputs, *window))))


def _fft(draft: OpDraft) -> list[TensorType]:
    result, choices = draft.result, draft.choices
    kinds = ["FFT", "IFFT", "RFFT"] if result.dtype.is_complex else ["IRFFT"]
    kind, (*others, last) = draft.attribute("kind", choices.one_of(kinds)), result.shape
    signal = (*others, 2 * last - 1 - choices.below(2)) if kind == "RFFT" else result.shape
    draft.attribute("length", signal[-1 - choices.below(3) :])
    if kind == "IRFFT":
        return [TensorType((*others, last and last // 2 + 1), result.dtype.complex)]
    return [TensorType(signal, result.dtype.real if kind == "RFFT" else result.dtype)]


def _top_k(draft: OpDraft) -> list[TensorType]:
    *rows, k = draft.result.shape
    length = draft.attribute("k", k) + draft.choices.margin(0, 1, 2)
    dtype = draft.choices.dtype() if draft.part else draft.result.dtype
    return [draft.known[0] or TensorType((*rows, length), dtype)]


SAMPLERS: dict[str, OperandSampler] = {
    "reduce": _reduce,
    "dot": _dot,
    "reduce_window": _reduce_window,
    "convolution": _convolution,
    "fft": _fft,
    "top_k": _top_k,
}
