"""Products and determinants of matrices."""

from __future__ import annotations

from eqsat.errors import Error
from eqsat.frontends.onnx.ops.operands import Table
from eqsat.ir.building.einsum import einsum, matmul
from eqsat.ir.building.linear_algebra import determinant
from eqsat.ir.building.tensor import Tensor
from eqsat.ir.types import DType


def _scaled(x: Tensor, factor: float) -> Tensor:
    if factor == 1:
        return x
    if not (x.dtype.is_float or factor.is_integer()):
        raise Error(f"cannot scale {x.dtype} by {factor}")
    return x * x.full(factor, dtype=DType.f64).convert(x.dtype)


def _gemm(
    a: Tensor,
    b: Tensor,
    c: Tensor | None = None,
    *,
    alpha: float,
    beta: float,
    transA: int,
    transB: int,
) -> Tensor:
    if len(b.shape) != 2 or not a.shape:
        raise Error(f"cannot multiply {a.type} by {b.type}")
    axes = (max(len(a.shape) - (2 if transA else 1), 0),), (1 if transB else 0,)
    dtype = a.dtype
    if alpha != 1:  # a 16-bit product may overflow before it is scaled
        a, b = a.widened(), b.widened()
    y = _scaled(a.op("dot", b, batch=((), ()), contract=axes), alpha)
    if c and beta:
        y += _scaled(c if alpha == 1 else c.widened(), beta).broadcast_to(y.shape)
    return y.convert(dtype)


OPS: Table = {
    "MatMul": matmul,
    "Gemm": _gemm,
    "Det": determinant,
    "Einsum": lambda *operands, equation: einsum(equation, operands),
}
