"""Ops that slide a window over a tensor."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from eqsat.errors import Error
from eqsat.ir.axes import inverse, is_permutation, pick
from eqsat.ir.ops.contraction import COMBINERS, PRECISION, check_combiner, check_init
from eqsat.ir.ops.definition import Op, check_lengths, element_type, integer, integers, one_of
from eqsat.ir.ops.layout import dilated
from eqsat.ir.types import DType, Ints, TensorType


@dataclass(frozen=True)
class Sliding:
    """The tensor is dilated and then padded, and the window visits each place where it fits."""

    window: Ints
    stride: Ints
    low: Ints
    high: Ints
    base_dilation: Ints
    window_dilation: Ints

    @staticmethod
    def of(attrs: Mapping[str, Any], window: Ints | None = None) -> Sliding:
        """A convolution gives its `window`. Dilations that an op does not have are 1."""
        window = attrs["window"] if window is None else window
        ones = (1,) * len(window)
        dilations = attrs.get("base_dilation", ones), attrs.get("window_dilation", ones)
        return Sliding(window, attrs["stride"], attrs["low"], attrs["high"], *dilations)

    def with_more_axes(self, before: int, after: int) -> Sliding:
        """For a tensor with more axes, along which the window takes each element as it is."""
        lists = ((old, (int(name not in ("low", "high")),)) for name, old in vars(self).items())
        return Sliding(*(plain * before + old + plain * after for old, plain in lists))

    def padded(self, shape: Ints) -> Ints:
        axes = zip(shape, self.base_dilation, self.low, self.high, strict=True)
        return tuple(low + dilated(extent, step) + high for extent, step, low, high in axes)

    def places(self, shape: Ints) -> Ints:
        """How many there are along each axis. Checks the attributes too."""
        check_lengths(len(shape), **vars(self))
        for name in ("window", "stride", "base_dilation", "window_dilation"):
            if any(value < 1 for value in getattr(self, name)):
                raise Error(f"{name} {list(getattr(self, name))} must be positive")
        spans = map(dilated, self.window, self.window_dilation)
        axes = zip(self.padded(shape), spans, self.stride, strict=True)
        return tuple(len(range(0, extent - span + 1, stride)) for extent, span, stride in axes)


def _reduce_window(x: TensorType, init: TensorType, combiner: str, **attrs: Any) -> TensorType:
    """The padding and the holes of a dilation hold the initial value."""
    check_init(x, init)
    check_combiner(combiner, x.dtype)
    return x.with_shape(Sliding.of(attrs).places(x.shape))


def _convolution(
    lhs: TensorType,
    rhs: TensorType,
    lhs_axes: Ints,
    rhs_axes: Ints,
    result_axes: Ints,
    feature_groups: int,
    batch_groups: int,
    dtype: DType | None,
    **attrs: Any,
) -> TensorType:
    """The lists of axes say where each tensor has which.

    They are (batch, feature, *spatial) for the left operand and the result, and (output feature,
    input feature, *spatial) for the right. Operands are converted to `dtype`, if there is one.
    """
    for axes in (lhs_axes, rhs_axes, result_axes):
        if not (len(axes) == lhs.rank == rhs.rank >= 2 and is_permutation(axes)):
            raise Error(f"the dimension numbers do not fit {lhs} and {rhs}")
    if dtype is None and lhs.dtype is not rhs.dtype:
        raise Error(f"element types differ: {lhs.dtype} and {rhs.dtype}")
    batch, features, *space = pick(lhs.shape, lhs_axes)
    outputs, inputs, *window = pick(rhs.shape, rhs_axes)
    if min(feature_groups, batch_groups) != 1:
        raise Error("group counts must be positive, and one of them must be 1")
    if features != inputs * feature_groups:
        raise Error(f"{features} features are not {feature_groups} groups of {inputs}")
    if batch % batch_groups or outputs % (feature_groups * batch_groups):
        raise Error(f"the groups do not divide a batch of {batch} and {outputs} output features")
    places = Sliding.of(attrs, tuple(window)).places(tuple(space))
    shape = pick((batch // batch_groups, outputs, *places), inverse(result_axes))
    return TensorType(shape, dtype or lhs.dtype)


PLACEMENT = integers("stride"), integers("low"), integers("high")
_DILATIONS = integers("base_dilation"), integers("window_dilation")
SLIDING = (integers("window"), *PLACEMENT, *_DILATIONS)

OPS = [
    Op(
        "reduce_window",
        "stablehlo.reduce_window",
        2,
        _reduce_window,
        (*SLIDING, one_of("combiner", COMBINERS)),
    ),
    Op(
        "convolution",
        "stablehlo.convolution",
        2,
        _convolution,
        (
            *map(integers, ("lhs_axes", "rhs_axes", "result_axes")),
            *PLACEMENT,
            *_DILATIONS,
            integer("feature_groups"),
            integer("batch_groups"),
            element_type("dtype", optional=True),
            PRECISION,
        ),
    ),
]
