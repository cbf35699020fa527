"""The named convolutions and poolings, whose names spell out their layouts."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from functools import partial

from eqsat.errors import Error
from eqsat.frontends.linalg.nests.accumulators import accumulated, is_neutral, unrounded
from eqsat.frontends.linalg.nests.structured import describe, take_operands
from eqsat.frontends.linalg.scalars.signless import cast
from eqsat.frontends.linalg.splats import uniform
from eqsat.ir.building.reductions import identity, reduce_window
from eqsat.ir.building.slicing import sliced
from eqsat.ir.building.tensor import Tensor
from eqsat.ir.ops.layout import dilated
from eqsat.ir.types import DType, Ints
from eqsat.mlir.read.op_context import OpContext, Reader
from eqsat.mlir.syntax import attributes as read
from eqsat.mlir.syntax.tree import Typed

# The other letters are n for the batch, g for groups, and c and f for the features in and out.
_SPACE = "dhw"


def _steps(site: OpContext, name: str, rank: int) -> Ints:
    """They are written as a vector or as a tensor, in which one number may stand for all."""
    if (given := site.take(name, default=None)) is None:
        return (1,) * rank
    if isinstance(given, Typed):
        given = Typed(given.value, given.type.update(value=re.sub("^vector", "tensor", given.type)))
    if len(steps := read.integers(given)) != rank or min(steps) < 1:
        raise Error(f"{name} must be {rank} positive numbers, got {list(steps)}")
    return steps


def _operands(site: OpContext, layouts: Sequence[str]) -> tuple[Tensor, Tensor, Tensor, Ints, Ints]:
    """The part of the image that is read, the window, the output, strides and dilations."""
    image, window, out = operands = take_operands(site, 2)
    site.take_regions()  # the generic form spells out what the name says
    if out.dtype is DType.i1:
        raise Error("is not supported on i1")
    sizes: list[dict[str, int]] = []
    for at, (x, layout) in enumerate(zip(operands, layouts, strict=True)):
        if len(x.shape) != len(layout):
            raise Error(f"{describe(site, at)} must have rank {len(layout)}")
        sizes.append(dict(zip(layout, x.shape, strict=True)))
        for other in range(at):
            if any(sizes[other].get(k, v) != v for k, v in sizes[at].items() if k not in _SPACE):
                pair = f"{describe(site, other)} and {describe(site, at)}"
                raise Error(f"{pair} differ in their batch or their features")
    space = [letter for letter in _SPACE if letter in layouts[0]]
    strides, dilations = (_steps(site, name, len(space)) for name in ("strides", "dilations"))
    for letter, stride, dilation in zip(space, strides, dilations, strict=True):
        needed = dilated(sizes[2][letter], stride) + dilated(sizes[1][letter], dilation) - 1
        if needed > sizes[0][letter]:
            raise Error(f"{describe(site, 0)} is too small to give {describe(site, 2)}")
        sizes[0][letter] = max(0, needed)
    image = sliced(image, list(map(range, sizes[0].values())))
    return cast(image, out.dtype), window, out, strides, dilations


def _arranged(x: Tensor, layout: str, groups: Sequence[str]) -> Tensor:
    """With one axis for each group of letters. A letter that it lacks has size 1."""
    sizes = dict(zip(layout, x.shape, strict=True))
    x = x.transpose(layout.index(letter) for letter in "".join(groups) if letter in layout)
    return x.reshape(*(_size(group, sizes) for group in groups))


def _size(letters: str, sizes: Mapping[str, int]) -> int:
    return math.prod(sizes.get(letter, 1) for letter in letters)


def _convolution(layouts: Sequence[str], site: OpContext) -> int:
    image, kernel, out, strides, dilations = _operands(site, layouts)
    if not out.type.size or not kernel.type.size:
        return out.value
    space = [letter for letter in _SPACE if letter in layouts[0]]
    sizes, axes = dict(zip(layouts[2], out.shape, strict=True)), tuple(range(len(space) + 2))
    result = _arranged(image, layouts[0], ["n", "gc", *space]).op(
        "convolution",
        _arranged(cast(kernel, out.dtype), layouts[1], ["gf", "c", *space]),
        **dict.fromkeys(["lhs_axes", "rhs_axes", "result_axes"], axes),
        **dict.fromkeys(["low", "high"], (0,) * len(space)),
        base_dilation=(1,) * len(space),
        stride=strides,
        window_dilation=dilations,
        feature_groups=sizes.get("g", 1),
        batch_groups=1,
    )
    order = "".join(letter for letter in f"ngf{_SPACE}" if letter in sizes)
    result = _arranged(result.reshape(*map(sizes.__getitem__, order)), order, layouts[2])
    return (result if is_neutral("add", uniform(out) or out) else out + result).value


def _pooling(layout: str, combiner: str, site: OpContext) -> int:
    space = "".join(letter for letter in _SPACE if letter in layout)
    image, window, out, strides, dilations = _operands(site, [layout, space, layout])
    if not out.type.size or not window.type.size:
        return out.value

    def by_axis(values: Ints) -> Ints:
        return tuple(values[space.index(letter)] if letter in space else 1 for letter in layout)

    pool = partial(
        reduce_window,
        combiner,
        window=by_axis(window.shape),
        stride=by_axis(strides),
        window_dilation=by_axis(dilations),
    )
    if is_neutral(combiner, start := uniform(out) or out):
        return pool(image, start).value
    image = unrounded(combiner, image)
    return accumulated(combiner, out, pool(image, identity(combiner, image))).value


def _layouts(name: str) -> list[str]:
    """Of the image, the kernel and the output."""
    *_, image, kernel = name.split("_")
    if not name.startswith("depthwise"):
        return [image, kernel, image.replace("c", "f")]
    image, kernel = image.replace("c", "g"), kernel.replace("c", "g").replace("m", "f")
    return [image, kernel, image + "f" * ("f" in kernel)]


_CONVOLUTIONS = """
conv_1d_ncw_fcw conv_1d_nwc_wcf conv_2d_nchw_fchw conv_2d_nhwc_fhwc conv_2d_nhwc_hwcf
conv_2d_ngchw_fgchw conv_2d_ngchw_gfchw conv_2d_nhwgc_gfhwc conv_3d_ncdhw_fcdhw conv_3d_ndhwc_dhwcf
depthwise_conv_1d_ncw_cw depthwise_conv_1d_nwc_wc depthwise_conv_1d_nwc_wcm
depthwise_conv_2d_nchw_chw depthwise_conv_2d_nhwc_hwc depthwise_conv_2d_nhwc_hwcm
depthwise_conv_3d_ncdhw_cdhw depthwise_conv_3d_ndhwc_dhwc depthwise_conv_3d_ndhwc_dhwcm
"""
_POOLINGS = {"sum": "add", "max": "maximum", "min": "minimum"}
_OPS: dict[str, Reader] = {
    **{name: partial(_convolution, _layouts(name)) for name in _CONVOLUTIONS.split()},
    **{f"conv_{rank}d": partial(_convolution, [_SPACE[-rank:]] * 3) for rank in (1, 2, 3)},
    **{
        f"pooling_{layout}_{name}": partial(_pooling, layout, combiner)
        for layout in ("ncw", "nwc", "nchw", "nhwc", "ndhwc")
        for name, combiner in _POOLINGS.items()
        if name != "min" or layout.endswith("c")
    },
}
READERS = {f"linalg.{name}": reader for name, reader in _OPS.items()}
