"""Fillers for the ops that accumulate."""

from __future__ import annotations

from eqsat.checking.samplers.op_draft import OpDraft, OperandSampler, columns, placed
from eqsat.ir.axes import other_axes, pick
from eqsat.ir.ops.contraction import COMBINERS
from eqsat.ir.ops.layout import dilated
from eqsat.ir.types import DType, Ints, TensorType

_COMBINERS = ("add", "add", "add", "maximum", *COMBINERS)
_PLACEMENT = ("stride", "low", "high", "base_dilation", "window_dilation")


def _reduce(site: OpDraft) -> list[TensorType]:
    choices, kept, known = site.choices, site.result.shape, site.known_shape(0)
    number = len(known) - len(kept) if known else choices.one_of([1, 1, 1, 2, 2, 0, 3])
    draw = choices.arrangement if choices.once_in(4) else choices.subset
    axes = site.attribute("axes", draw(len(kept) + number, number))
    site.attribute("combiner", choices.one_of(_COMBINERS))
    others = other_axes(len(kept) + len(axes), axes)
    return site.shaped(known or placed((others, kept), (axes, choices.shape(len(axes)))), ())


def _factors(site: OpDraft, *shapes: Ints) -> list[TensorType]:
    """A product may have a wider type than its factors."""
    result = site.result.dtype
    narrower = [dtype for dtype in DType if dtype.kind is result.kind and dtype.bits < result.bits]
    is_widening = site.attribute("dtype", result if site.choices.once_in(8) else None)
    dtype = site.choices.dtype(narrower) if narrower and is_widening else result
    site.attribute("precision", "HIGHEST" if site.choices.once_in(8) else "DEFAULT")
    pairs = zip(site.known, shapes, strict=True)
    return [known or TensorType(shape, dtype) for known, shape in pairs]


def _dot(site: OpDraft) -> list[TensorType]:
    choices, shape, (lhs, rhs) = site.choices, site.result.shape, site.known

    def length(name: str, *options: int) -> int:
        drawn = choices.one_of(options)
        return len(site.dictated(name)[0]) if site.dictated(name) else drawn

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
    batch = site.attribute("batch", tuple(order[:batched] for order in orders))
    contract = site.attribute("contract", tuple(order[batched:][:summed] for order in orders))
    inner = choices.shape(summed)
    for known, axes in zip(site.known, contract, strict=True):
        inner = pick(known.shape, axes) if known else inner
    shapes = (
        placed((b, shape[:batched]), (c, inner), (other_axes(len(b + c + free), b + c), free))
        for b, c, free in zip(batch, contract, frees, strict=True)
    )
    return _factors(site, *shapes)


def _slid_over(site: OpDraft, places: Ints, window: Ints) -> Ints:
    """The extents over which the window has this many places."""
    choices, rows = site.choices, []
    is_dilated = choices.once_in(4)
    for _ in places:
        dilations = [1 + choices.below(1 + is_dilated) for _ in range(2)]
        padding = [choices.one_of([0, 0, 0, 1, 1, -1]) for _ in range(2)]
        rows.append((choices.one_of([1, 1, 2]), *padding, *dilations))
    settled = map(site.attribute, _PLACEMENT, columns(rows, len(_PLACEMENT)))
    extents = []
    for n, size, stride, low, high, base, dilation in zip(places, window, *settled, strict=True):
        span = (n - 1) * stride + dilated(size, dilation) + choices.below(stride)
        extents.append((span - low - high + base - 1) // base)
    return tuple(extents)


def _window(site: OpDraft, rank: int) -> Ints:
    return tuple(site.choices.one_of([1, 1, 2, 3]) for _ in range(rank))


def _reduce_window(site: OpDraft) -> list[TensorType]:
    window = site.attribute("window", _window(site, site.result.rank))
    site.attribute("combiner", site.choices.one_of(_COMBINERS))
    return site.shaped(_slid_over(site, site.result.shape, window), ())


def _convolution(site: OpDraft) -> list[TensorType]:
    choices, kernel = site.choices, site.known_shape(1)
    lhs_axes, rhs_axes, result_axes = (
        site.attribute(name, choices.arrangement(site.result.rank))
        for name in ("lhs_axes", "rhs_axes", "result_axes")
    )
    batch, outputs, *places = pick(site.result.shape, result_axes)
    groups = choices.one_of([1, 1, 1, 2, max(1, outputs)])
    by_batch = site.attribute("batch_groups", groups if choices.once_in(3) else 1)
    by_feature = site.attribute("feature_groups", groups if by_batch == 1 else 1)
    drawn = (outputs, choices.extent(), *_window(site, len(places)))
    _, inputs, *window = pick(kernel, rhs_axes) if kernel else drawn
    space = _slid_over(site, tuple(places), tuple(window))
    lhs = placed((lhs_axes, (batch * by_batch, inputs * by_feature, *space)))
    return _factors(site, lhs, placed((rhs_axes, (outputs, inputs, *window))))


def _fft(site: OpDraft) -> list[TensorType]:
    result, choices = site.result, site.choices
    kinds = ["FFT", "IFFT", "RFFT"] if result.dtype.is_complex else ["IRFFT"]
    kind, (*others, last) = site.attribute("kind", choices.one_of(kinds)), result.shape
    signal = (*others, 2 * last - 1 - choices.below(2)) if kind == "RFFT" else result.shape
    site.attribute("length", signal[-1 - choices.below(3) :])
    if kind == "IRFFT":
        return [TensorType((*others, last and last // 2 + 1), result.dtype.complex)]
    return [TensorType(signal, result.dtype.real if kind == "RFFT" else result.dtype)]


def _cholesky(site: OpDraft) -> list[TensorType]:
    site.attribute("lower", site.choices.once_in(2))
    return [site.result]


def _triangular_solve(site: OpDraft) -> list[TensorType]:
    choices, shape = site.choices, site.result.shape
    left, *_ = [site.attribute(n, choices.once_in(2)) for n in ("left", "lower", "unit_diagonal")]
    site.attribute("transpose", choices.one_of(["NO_TRANSPOSE", "TRANSPOSE", "ADJOINT"]))
    side = shape[-2 if left else -1]
    return site.shaped((*shape[:-2], side, side), shape)


SAMPLERS: dict[str, OperandSampler] = {
    "reduce": _reduce,
    "dot": _dot,
    "reduce_window": _reduce_window,
    "convolution": _convolution,
    "fft": _fft,
    "cholesky": _cholesky,
    "triangular_solve": _triangular_solve,
}
