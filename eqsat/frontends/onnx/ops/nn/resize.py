"""Resize and AffineGrid, whose positions and weights are worked out in advance for each axis."""

from __future__ import annotations

import math
from collections.abc import Callable
from fractions import Fraction

import numpy as np

from eqsat.errors import Error
from eqsat.frontends.onnx.ops.indexing import take
from eqsat.frontends.onnx.ops.operands import Floats, Table, axes_in, choose
from eqsat.ir.axes import pick
from eqsat.ir.building.tensor import Tensor
from eqsat.ir.types import Array, DType, Ints, Kind

_HALF = Fraction(1, 2)
_MAX_EXTENT = 1 << 20
_MAX_DENOMINATOR = 1000

# Where output element i of m lies among n input elements, at scale s. Fractions keep ties exact.
_COORDINATES: dict[str, Callable[[int, int, int, Fraction], Fraction | int]] = {
    "half_pixel": lambda i, m, n, s: (i + _HALF) / s - _HALF,
    "half_pixel_symmetric": lambda i, m, n, s: (n - m / s) / 2 + (i + _HALF) / s - _HALF,
    "pytorch_half_pixel": lambda i, m, n, s: (i + _HALF) / s - _HALF if m > 1 else 0,
    "tf_half_pixel_for_nn": lambda i, m, n, s: (i + _HALF) / s,
    "align_corners": lambda i, m, n, s: Fraction(i * (n - 1), max(m - 1, 1)),
    "asymmetric": lambda i, m, n, s: i / s,
}
_ROUNDINGS: dict[str, Callable[[Array], Array]] = {
    "round_prefer_floor": lambda at: np.ceil(at - 0.5),
    "round_prefer_ceil": lambda at: np.floor(at + 0.5),
    "floor": np.floor,
    "ceil": np.ceil,
}


def _linear(distance: Array, a: float) -> Array:
    return np.where(distance < 1, 1 - distance, 0)


def _cubic(distance: Array, a: float) -> Array:
    near = ((a + 2) * distance - (a + 3)) * distance**2 + 1
    far = a * (distance - 1) * (distance - 2) ** 2
    return np.where(distance <= 1, near, np.where(distance < 2, far, 0))


_KERNELS = {"nearest": (0, _linear), "linear": (1, _linear), "cubic": (2, _cubic)}


def _meant(scale: float) -> Fraction:
    """The simple fraction that a float32 stands for, if any. Its error would move a tie."""
    simple = Fraction(scale).limit_denominator(_MAX_DENOMINATOR)
    return simple if np.float32(simple) == np.float32(scale) else Fraction(scale)


def _targets(
    extents: Ints, scales: Floats | None, sizes: Ints | None, policy: str
) -> list[tuple[int, Fraction]]:
    """The new extent and the scale of each axis."""
    if scales and not sizes:
        pairs = zip(extents, scales, strict=True)
        return [(int(np.float32(n * scale)), _meant(scale)) for n, scale in pairs]
    if scales or not sizes:
        raise Error("needs either scales or sizes")
    ratios = [
        Fraction(1) if size == n else Fraction(size, n)
        for size, n in zip(sizes, extents, strict=True)
    ]
    policies = {"stretch": None, "not_larger": min(ratios), "not_smaller": max(ratios)}
    if common := choose("keep_aspect_ratio_policy", policy, policies):
        return [(math.floor(n * common + _HALF), common) for n in extents]
    return list(zip(sizes, ratios, strict=True))


def _resize(
    x: Tensor,
    roi: Tensor | None = None,
    scales: Floats | None = None,
    sizes: Ints | None = None,
    *,
    mode: str,
    coordinate_transformation_mode: str,
    nearest_mode: str,
    cubic_coeff_a: float,
    exclude_outside: int,
    extrapolation_value: float,
    antialias: int = 0,
    axes: Ints = (),
    keep_aspect_ratio_policy: str = "stretch",
) -> Tensor:
    """`roi` and `extrapolation_value` are for tf_crop_and_resize, which is refused."""
    locate = choose("coordinate_transformation_mode", coordinate_transformation_mode, _COORDINATES)
    radius, kernel = choose("mode", mode, _KERNELS)
    is_rounded = bool(radius) and x.dtype.kind in Kind.INTEGER
    if radius and not (x.dtype.is_float or (is_rounded and x.dtype.bits <= 32)):
        raise Error(f"cannot interpolate {x.dtype}")
    axes = axes_in(len(x.shape), axes or range(len(x.shape)))
    targets = _targets(pick(x.shape, axes), scales, sizes, keep_aspect_ratio_policy)
    y = x.convert(DType.f32 if x.dtype.bits == 8 else DType.f64) if is_rounded else x.widened()
    for axis, (size, scale) in zip(axes, targets, strict=True):
        extent = x.shape[axis]
        if scale == 1:
            continue
        if not 0 <= size <= _MAX_EXTENT:
            raise Error(f"the new extent {size} is not between 0 and {_MAX_EXTENT:,}")
        if not size:
            y = y.slice(axis, 0, 0)
            continue
        at = np.array([locate(i, size, extent, scale) for i in range(size)], float)
        if not radius:
            # No mode is the rounding of opset 10, as in ONNX Runtime.
            rounding = nearest_mode or ("ceil" if scale < 1 else "floor")
            nearest = choose("nearest_mode", rounding, _ROUNDINGS)(at)
            y = take(y, nearest.clip(0, extent - 1), axis)
            continue
        narrowing = min(float(scale), 1) if antialias else 1
        reach = math.ceil(radius / narrowing)
        taps = np.add.outer(np.arange(1 - reach, reach + 1), np.floor(at))
        weights = kernel(abs(taps - at) * narrowing, cubic_coeff_a)
        if exclude_outside:
            weights *= (taps >= 0) & (taps < extent)
        y = _blend(y, taps.clip(0, extent - 1), weights / weights.sum(0), axis)
    return (y.op("round_nearest_even") if is_rounded else y).convert(x.dtype)


def _blend(x: Tensor, taps: Array, weights: Array, axis: int) -> Tensor:
    first, *others = (
        term * term.table(row).broadcast(term.shape, [axis])
        for term, row in zip((take(x, each, axis) for each in taps), weights, strict=True)
    )
    return sum(others, first)


def _affine_grid(theta: Tensor, size: Ints, *, align_corners: int) -> Tensor:
    """theta · (x, y, z, 1) at the center of each pixel, where x runs along the last axis."""
    batch, _, *space = size
    rank, wide = len(space), theta.widened()
    if rank not in (2, 3) or theta.shape != (batch, rank, rank + 1):
        raise Error(f"a {theta.type} cannot make a grid for size {list(size)}")
    shape = (batch, *space, rank)
    *factors, grid = (wide.at(2, k).broadcast(shape, [0, rank + 1]) for k in range(rank + 1))
    for factor, axis in zip(factors, range(rank, 0, -1), strict=True):
        n = shape[axis]
        centers = np.linspace(-1, 1, n) if align_corners else (2 * np.arange(n) + 1) / n - 1
        grid += factor * wide.table(centers).broadcast(shape, [axis])
    return grid.convert(theta.dtype)


OPS: Table = {"Resize": _resize, "AffineGrid": _affine_grid}
