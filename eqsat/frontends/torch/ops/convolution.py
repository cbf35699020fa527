"""Convolutions and their gradients. Tensors are (batch, channel, *spatial).

A convolution is bilinear in its input and its kernel, so it has two adjoints. The transposed
convolution and every gradient is one of those three.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from eqsat.frontends.torch.ops.operands import Result, Table, for_each_axis
from eqsat.ir.axes import other_axes
from eqsat.ir.building.reductions import total
from eqsat.ir.building.tensor import Tensor
from eqsat.ir.ops.layout import dilated
from eqsat.ir.types import Ints


@dataclass(frozen=True)
class _Convolution:
    stride: Ints
    padding: Ints
    dilation: Ints
    groups: int

    @staticmethod
    def of(x: Tensor, stride: Ints, padding: Ints, dilation: Ints, groups: int) -> _Convolution:
        stride, padding, dilation = (
            for_each_axis(each, len(x.shape) - 2) for each in (stride, padding, dilation)
        )
        return _Convolution(stride, padding, dilation, groups)

    def forward(self, x: Tensor, kernel: Tensor) -> Tensor:
        return self._op(x, kernel, stride=self.stride, low=self.padding, high=self.padding)

    def input_adjoint(self, y: Tensor, kernel: Tensor, shape: Ints) -> Tensor:
        """`y`, spread out by the stride, under the mirrored kernel with its channels swapped."""
        outputs, inputs, *window = kernel.shape
        kernel = kernel.reshape(self.groups, outputs // self.groups, inputs, *window)
        kernel = kernel.swap_axes(1, 2).reshape(shape[1], outputs // self.groups, *window)
        spans = zip(map(dilated, window, self.dilation), self.padding, strict=True)
        return self._op(
            y,
            kernel.reverse(range(2, len(shape))),
            low=tuple(span - 1 - padding for span, padding in spans),
            high=self._beyond(shape[2:], y),
            base_dilation=self.stride,
        )

    def kernel_adjoint(self, x: Tensor, y: Tensor, shape: Ints) -> Tensor:
        """`x` under `y` as a window, with the batch as the channels."""
        swapped = (1, 0, *range(2, len(shape)))
        rests = zip(
            map(dilated, shape[2:], self.dilation), self._beyond(x.shape[2:], y), strict=True
        )
        return self._op(
            x,
            y,
            **dict.fromkeys(("lhs_axes", "rhs_axes", "result_axes"), swapped),
            stride=self.dilation,
            window_dilation=self.stride,
            low=self.padding,
            high=tuple(span - 1 - beyond for span, beyond in rests),
            feature_groups=1,
            batch_groups=self.groups,
        )

    def _beyond(self, space: Ints, y: Tensor) -> Ints:
        """How many elements of the input follow the start of the last window."""
        axes = zip(space, self.padding, map(dilated, y.shape[2:], self.stride), strict=True)
        return tuple(extent + padding - covered for extent, padding, covered in axes)

    def _op(self, x: Tensor, kernel: Tensor, **attributes: Any) -> Tensor:
        ones, axes = (1,) * len(self.stride), tuple(range(len(x.shape)))
        defaults = {
            **dict.fromkeys(("lhs_axes", "rhs_axes", "result_axes"), axes),
            **dict.fromkeys(("stride", "base_dilation"), ones),
            "window_dilation": self.dilation,
            "feature_groups": self.groups,
            "batch_groups": 1,
        }
        return x.op("convolution", kernel, **defaults | attributes)


def _forward(
    result: Result,
    x: Tensor,
    kernel: Tensor,
    bias: Tensor | None,
    stride: Ints,
    padding: Ints,
    dilation: Ints,
    transposed: bool,
    output_padding: Ints,
    groups: int,
) -> Tensor:
    op = _Convolution.of(x, stride, padding, dilation, groups)
    y = op.input_adjoint(x, kernel, result.shape) if transposed else op.forward(x, kernel)
    return y + bias.broadcast(y.shape, [1]) if bias else y


def _backward(
    result: Result,
    gradient: Tensor,
    x: Tensor,
    kernel: Tensor,
    bias_sizes: Ints | None,
    stride: Ints,
    padding: Ints,
    dilation: Ints,
    transposed: bool,
    output_padding: Ints,
    groups: int,
    output_mask: tuple[bool, ...],
) -> list[Tensor]:
    op = _Convolution.of(x, stride, padding, dilation, groups)
    of_bias = total(gradient, other_axes(len(x.shape), [1]))
    if transposed:
        return [op.forward(gradient, kernel), op.kernel_adjoint(gradient, x, kernel.shape), of_bias]
    of_input = op.input_adjoint(gradient, kernel, x.shape)
    return [of_input, op.kernel_adjoint(x, gradient, kernel.shape), of_bias]


OPS: Table = {"convolution": _forward, "convolution_backward": _backward}
