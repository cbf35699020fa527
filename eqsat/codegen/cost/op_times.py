"""Rough times of single ops, in nanoseconds on one core of the machine in machine.py."""

from __future__ import annotations

import math
from collections.abc import Sequence

from eqsat.codegen.lowering.fourier.plan import has_small_factors
from eqsat.codegen.machine import (
    CACHE_BYTES,
    GEMM_BLOCK_ROWS,
    GEMM_FMA,
    GRAM_DEPTH,
    LANES,
    LIBRARY_CALL,
    LOOP_FMA,
    PER_CACHED_BYTE,
    PER_UNCACHED_BYTE,
    SCALAR_OP,
    SIMPLE_OP,
)
from eqsat.codegen.schedule.fusion import POINTWISE, gemm_shape
from eqsat.ir.graph import Node
from eqsat.ir.ops import LINEAR_ALGEBRA
from eqsat.ir.ops.contraction import DotShape
from eqsat.ir.types import DType, Kind, TensorType, Type
from eqsat.ir.work import step_count, tensors

# A Aᵀ computes the tiles of one triangle, once it has enough of them, and mirrors those.
_GRAM_SHARE, _LEAST_GRAM_ROWS = 0.6, 144

_PAIRS_SHARE, _BYTES_SHARE = 0.6, 0.5  # of a float's time, for integers of 16 and of 8 bits

_INEXACT_OPS = {
    **dict.fromkeys(["maximum", "minimum", "clamp", "sign"], 0.06),
    **dict.fromkeys(["divide", "sqrt"], 0.15),
    **dict.fromkeys(["rsqrt", "exp", "exp2"], 0.3),
    **dict.fromkeys(["tanh", "logistic", "expm1", "log", "log2", "log1p"], 0.45),
    **dict.fromkeys(["sin", "cos", "tan", "erf", "erfc", "erf_inv"], 0.8),
    **dict.fromkeys(["power", "lgamma", "digamma"], 2.5),
    **dict.fromkeys(["asin", "acos", "atan", "sinh", "cosh", "cbrt"], LIBRARY_CALL),
    **dict.fromkeys(["asinh", "acosh", "atanh", "bessel_i1e"], LIBRARY_CALL),
    **dict.fromkeys(["atan2", "remainder"], LIBRARY_CALL),
    "complex_function": 4 * LIBRARY_CALL,
    **dict.fromkeys(["polygamma", "zeta"], 16 * LIBRARY_CALL),
}
_F64_OPS = {"erf": 1.2, "erfc": 1.2, "erf_inv": LIBRARY_CALL, "power": 2.0, "lgamma": 2.0}
_INLINE_COMPLEX = {"cabs": 0.3, "cexp": 1.1}  # for one part of the result
_INTEGER_OPS = {"divide": SCALAR_OP, "remainder": SCALAR_OP, "power": SCALAR_OP}
_STEPS = {"convolution": GEMM_FMA, "fourier": 0.02}
_BLUESTEIN = 5  # how much longer a transform takes if a large prime divides its length
_SPECTRAL = ("eigh", "eigvalsh", "svd", "svdvals")  # much of their work is bound by memory
_HALF_SPEED_ORDER = 100  # of a matrix that is factorized at half the speed of a GEMM

_LEAST_ROWS = 2  # with fewer, a register tile is bound by its loads


def memory_time(size: float) -> float:
    """The time to read or write `size` bytes."""
    cached = min(size, CACHE_BYTES)
    return cached * PER_CACHED_BYTE + (size - cached) * PER_UNCACHED_BYTE


def _width(dtype: DType) -> float:
    return max(4, dtype.bytes) / 4


def element_time(op: str, result: DType, operand: DType) -> float:
    """The time of an elementwise op or a combiner, for one element."""
    if result.is_complex and op == "exp":
        return _width(DType.complex128) * _INLINE_COMPLEX["cexp"]
    if operand.is_complex and op == "abs":
        return _width(operand.real) * _INLINE_COMPLEX["cabs"]
    table = _INEXACT_OPS if result.kind in Kind.INEXACT else _INTEGER_OPS
    table = (
        _F64_OPS if result.bytes > 4 and result.kind in Kind.INEXACT and op in _F64_OPS else table
    )
    return max(_width(result), _width(operand)) * table.get(op, SIMPLE_OP)


def _matrix_step_time(op: str, operands: Sequence[TensorType]) -> float:
    """A blocked algorithm nears the speed of a GEMM as its matrices grow."""
    matrix, slowness = operands[0], 3 if op in _SPECTRAL else 1
    step = slowness * GEMM_FMA * (1 + _HALF_SPEED_ORDER / max(1, min(matrix.shape[-2:])))
    if op in ("triangular_solve", "lu_solve"):  # each element of the matrix is loaded for few uses
        step += LOOP_FMA * 2 * matrix.size / max(1, operands[-1].size) / max(1, matrix.shape[-1])
    return step * _width(matrix.dtype) * (2 if matrix.dtype.is_complex else 1)


def _fft_step_time(node: Node) -> float:
    lengths = node.attrs["length"]
    is_halved = node.attrs["kind"] in ("RFFT", "IRFFT") and lengths[-1] % 2 == 0
    slowness = 1 if all(map(has_small_factors, lengths)) else _BLUESTEIN
    return _width(node.tensor.dtype.real) * _STEPS["fourier"] * slowness / (1 + is_halved)


def step_time(node: Node, operand_types: Sequence[Type]) -> float:
    """The time of one of the steps that `step_count` counts."""
    operand = tensors(operand_types)[0].dtype
    if node.op == "complex_function" and node.attrs["function"] in _INLINE_COMPLEX:
        return _width(operand) * _INLINE_COMPLEX[node.attrs["function"]]
    if node.op == "fft":
        return _fft_step_time(node)
    if node.op in POINTWISE:
        return element_time(node.op, node.tensor.dtype, operand)
    if node.op in ("reduce", "reduce_window"):
        return element_time(node.attrs["combiner"], operand, operand)
    if node.op == "dot":
        return _width(node.tensor.dtype) * LOOP_FMA
    if node.op in LINEAR_ALGEBRA:
        return _matrix_step_time(node.op, tensors(operand_types))
    if node.op in ("lapack", "small_matrices"):  # their operands are real
        products = 4 if node.attrs["options"]["is_complex"] else 1
        routine, operands = node.attrs["routine"], tensors(operand_types)
        # BLAS updates the right-hand side, which therefore comes before the triangle.
        is_blas_solve = (node.op, routine) == ("lapack", "triangular_solve")
        return products * _matrix_step_time(
            routine, operands[::-1] if is_blas_solve else operands[:1]
        )
    if node.op in _STEPS:
        return _width(operand) * _STEPS[node.op]
    in_bodies = (
        compute_time(inner, body.operand_types(inner))
        for body in node.attrs.regions
        for inner in body.nodes
    )
    return SCALAR_OP / 2 + LANES * sum(in_bodies)


def packings(shape: DotShape) -> int:
    """How often a GEMM reads its right operand."""
    return math.ceil(shape.sizes[1] / GEMM_BLOCK_ROWS)


def gemm_time(dot: Node, shape: DotShape, operand_types: Sequence[Type]) -> float:
    """The time of a GEMM, padded to register tiles, with each tile's load and store."""
    batch, m, n, k = shape.sizes
    rows, columns = max(m, _LEAST_ROWS), math.ceil(n / (2 * LANES)) * 2 * LANES
    is_gram = dot.operands[0] == dot.operands[1] and all(
        left == right for left, right in (dot.attrs["batch"], dot.attrs["contract"])
    )
    share = _GRAM_SHARE if is_gram and k >= GRAM_DEPTH and m >= _LEAST_GRAM_ROWS else 1.0
    if not dot.tensor.dtype.is_float:
        are_bytes = all(type.dtype.bytes == 1 for type in tensors(operand_types))
        share *= _BYTES_SHARE if are_bytes else _PAIRS_SHARE
    return share * batch * rows * columns * (k + 4) * _width(dot.tensor.dtype) * GEMM_FMA


def compute_time(node: Node, operand_types: Sequence[Type]) -> float:
    """The arithmetic time of an op, given operands that are in memory in the best layout."""
    if shape := gemm_shape(node, operand_types):
        return gemm_time(node, shape, operand_types)
    steps = step_count(node, operand_types)
    if (
        node.op in ("dot", "convolution") and node.tensor.dtype is DType.i32
    ):  # most are of narrow integers
        return steps * GEMM_FMA * _PAIRS_SHARE
    return steps * step_time(node, operand_types) if steps else 0.0
