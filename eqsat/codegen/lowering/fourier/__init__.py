"""Lowers a Fourier transform to `fourier` kernels, each along one axis.

A kernel takes lengths that fit the cache and have no large prime factor, and needs a batch to fill
its vector lanes. Other transforms are reduced to those. Tensors here are [outer, length, inner].
"""

from __future__ import annotations

import math
from functools import lru_cache

import numpy as np

from eqsat.codegen.lowering.fourier import plan
from eqsat.codegen.machine import FFT_LONGEST, LANES
from eqsat.ir.building.tensor import Tensor
from eqsat.ir.graph import Attrs
from eqsat.ir.literal import Literal
from eqsat.ir.types import Array, DType, Ints, TensorType

_SHORTEST_SPLIT = 64  # a shorter transform is not worth splitting for the sake of full vectors
_FEWEST_COLUMNS = 4


def fft(x: Tensor, kind: str, length: Ints) -> Tensor:
    n, is_inverse = length[-1], kind.startswith("I")
    kept = n and n // 2 + 1 if kind == "RFFT" else n
    shape, dtype = (*x.shape[:-1], kept), x.dtype.real if kind == "IRFFT" else x.dtype.complex
    if not x.type.size:
        return x.full(0, shape, dtype)
    rows = math.prod(shape[:-1])

    def along_leading_axes(x: Tensor) -> Tensor:
        inner = x.type.size // rows
        for extent in reversed(length[:-1]):
            x = x.reshape(x.type.size // (extent * inner), extent, inner)
            x = _complex(x, is_inverse, 1 / extent if is_inverse else 1)
            inner *= extent
        return x

    if kind == "IRFFT":
        return _to_real(along_leading_axes(x).reshape(rows, x.shape[-1], 1), shape)
    x = x.reshape(rows, n, 1)
    x = _from_real(x) if kind == "RFFT" else _complex(x, is_inverse, 1 / n if is_inverse else 1)
    return along_leading_axes(x).reshape(*shape)


def interleaved_transform(real: Tensor, imag: Tensor) -> Tensor | None:
    """If these are the results of one kernel, that kernel with them interleaved in one result."""
    nodes, sources = real.builder.nodes, []
    for part, x in enumerate((real, imag)):
        node = nodes[x.value]
        while node.op == "reshape":
            node = nodes[node.operands[0]]
        if node.op != "project" or node.attrs["index"] != part:
            return None
        sources.append(node.operands[0])
    kernel = nodes[sources[0]]
    if kernel.op != "fourier" or sources[0] != sources[1]:
        return None
    first, *others = real.siblings(kernel.operands)
    outputs = (real.type.with_shape((real.type.size, 2)),)
    return first.op("fourier", *others, **dict(kernel.attrs) | {"outputs": outputs})


def _fits_kernel(n: int, batch: int) -> bool:
    if n < 2 or not plan.has_small_factors(n):
        return False
    is_batched = n <= FFT_LONGEST and batch >= LANES // 2
    return is_batched or n < _SHORTEST_SPLIT or len(plan.prime_factors(n)) == 1


@lru_cache(maxsize=32)
def _tables(transform: plan.Transform, dtype: DType) -> list[Literal]:
    tables = (transform.factors().view(np.float64), dtype), (transform.places(), DType.ui32)
    return [Literal(TensorType(table.shape, dtype), table) for table, dtype in tables]


def _kernel(x: Tensor, transform: plan.Transform, scale: float) -> list[Tensor]:
    """The parts of the result. With an inner extent of 1, the lanes run along the outer axis."""
    (outer, _, inner), dtype = x.shape, x.dtype.real
    type = TensorType((outer, transform.results, inner), dtype)
    x = x.swap_axes(0, 2) if inner == 1 else x
    first, *others = (x.op("real"), x.op("imag")) if x.dtype.is_complex else (x,)
    return first.results(
        "fourier",
        *others,
        *x.siblings(map(x.builder.constant, _tables(transform, dtype))),
        routine=transform.kind,
        options=Attrs({"length": transform.length, "scale": scale, "writes_rows": inner == 1}),
        steps=outer * inner * transform.operations,
        outputs=(type,) if transform.kind == "IRFFT" else (type, type),
    )


def _complex_kernel(x: Tensor, transform: plan.Transform, scale: float = 1) -> Tensor:
    real, imag = _kernel(x, transform, scale)
    return real.op("complex", imag)


def _times(x: Tensor, factors: Array) -> Tensor:
    """The axes of `factors` are those of `x` from the second on."""
    return x * x.table(factors).broadcast(x.shape, range(1, 1 + factors.ndim))


def _complex(x: Tensor, is_inverse: bool, scale: float) -> Tensor:
    outer, n, inner = x.shape
    if n == 1:
        return x
    if 1 < inner < _FEWEST_COLUMNS:
        rows = _complex(x.swap_axes(1, 2).reshape(outer * inner, n, 1), is_inverse, scale)
        return rows.reshape(outer, inner, n).swap_axes(1, 2)
    batch = outer if inner == 1 else inner
    if _fits_kernel(n, batch):
        return _complex_kernel(x, plan.Transform("IFFT" if is_inverse else "FFT", n, n), scale)
    if not plan.has_small_factors(n) and (
        _fits_kernel(plan.padded_length(n), batch) or len(plan.prime_factors(n)) == 1
    ):
        return _bluestein(x, is_inverse, scale)
    return _four_step(x, is_inverse, scale)


def _four_step(x: Tensor, is_inverse: bool, scale: float) -> Tensor:
    """Transforms the columns of a nearly square matrix, twiddles, and transforms its rows."""
    outer, n, inner = x.shape
    height = next(f for f in range(math.isqrt(n), 1, -1) if n % f == 0)
    width = n // height
    columns = _complex(x.reshape(outer, height, width * inner), is_inverse, 1)
    twiddles = plan.roots(np.outer(np.arange(height), np.arange(width) * (-1) ** is_inverse), n)
    matrix = _times(columns.reshape(outer, height, width, inner), twiddles)
    if inner == 1:
        turned = matrix.reshape(outer, height, width).swap_axes(1, 2)
        return _complex(turned, is_inverse, scale).reshape(*x.shape)
    rows = _complex(matrix.reshape(outer * height, width, inner), is_inverse, scale)
    return _stored(rows.reshape(*matrix.shape).swap_axes(1, 2), x.shape)


def _stored(x: Tensor, shape: Ints) -> Tensor:
    """A reshape that does not fuse, since its reader would divide to find each element."""
    real, imag = (x.op(p).op("alias", shape=shape, dtype=x.dtype.real) for p in ("real", "imag"))
    return real.op("complex", imag)


def _bluestein(x: Tensor, is_inverse: bool, scale: float) -> Tensor:
    """Bluestein's algorithm: a DFT of any length as a circular convolution with a chirp."""
    outer, n, inner = x.shape
    size, chirp = plan.padded_length(n), plan.chirp(n, is_inverse)
    x = _times(x, chirp)
    if _fits_kernel(size, outer if inner == 1 else inner):
        x = _complex_kernel(x, plan.Transform("ICHIRP" if is_inverse else "CHIRP", size, n))
    else:
        spectrum = _complex(x.pad(x.full(0), (0, 0, 0), (0, size - n, 0)), False, 1)
        x = _complex(_times(spectrum, plan.chirp_response(chirp)), True, 1).slice(1, 0, n)
    return _times(x, chirp * scale)


def _from_real(x: Tensor) -> Tensor:
    """An even number of reals is transformed as half as many complex numbers."""
    rows, n, _ = x.shape
    if n % 2:
        x = x.convert(x.dtype.complex)
        if _fits_kernel(n, rows):
            return _complex_kernel(x, plan.Transform("HALF", n, n // 2 + 1))
        return _complex(x, False, 1).slice(1, 0, n // 2 + 1)
    if _fits_kernel(n // 2, rows):
        return _complex_kernel(x, plan.Transform("RFFT", n // 2, n // 2 + 1))
    pairs = _complex(x.op("alias", shape=(rows, n // 2, 1), dtype=x.dtype.complex), False, 1)
    return _mirrored(pairs.op("concatenate", pairs.slice(1, 0, 1), axis=1), False)


def _to_real(x: Tensor, shape: Ints) -> Tensor:
    rows, n, half = x.shape[0], shape[-1], shape[-1] // 2
    if n % 2 == 0 and _fits_kernel(half, rows):
        (signal,) = _kernel(x, plan.Transform("IRFFT", half, n), 1 / half)
        return signal.op("alias", shape=shape, dtype=signal.dtype)
    place = x.iota(1, DType.i32 if n < 2**31 else DType.i64)
    is_real = place.equals(0) if n % 2 else place.equals(0) | place.equals(half)
    x = x.op("real").op("complex", is_real.select(0, x.op("imag")))
    if n % 2:
        # The Hartley transform is its own inverse, and takes only a real forward transform.
        return (_hartley(_from_real(_hartley(x))) * (1 / n)).reshape(*shape)
    pairs = _complex(_mirrored(x, True).slice(1, 0, half), True, 1 / half)
    return pairs.op("alias", shape=shape, dtype=x.dtype.real)


def _hartley(x: Tensor) -> Tensor:
    """The Hartley transform of an odd number of reals, from the first half of their spectrum."""
    real, imag = x.op("real"), x.op("imag")
    upper = (real + imag).slice(1, 1, x.shape[1]).reverse([1])
    return (real - imag).op("concatenate", upper, axis=1)


def _mirrored(x: Tensor, is_inverse: bool) -> Tensor:
    count, mirror = x.shape[1], x.reverse([1]).conjugate()
    return mirror + _times(x - mirror, plan.half_weights(2 * count - 2, count, is_inverse))
