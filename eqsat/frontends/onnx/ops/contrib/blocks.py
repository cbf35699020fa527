"""Weights of 2, 4 or 8 bits that are packed in bytes, with a scale for each block of them."""

from __future__ import annotations

from eqsat.errors import Error
from eqsat.frontends.onnx.ops.contrib.definition import INT, ContribOp, Required
from eqsat.ir.building.einsum import matmul
from eqsat.ir.building.tensor import Tensor
from eqsat.ir.types import DType


def _unpacked(x: Tensor, bits: int) -> Tensor:
    """Each byte along the last axis becomes its fields, the lowest first."""
    if bits not in (2, 4, 8):
        raise Error(f"bits must be 2, 4 or 8, got {bits}")
    if bits == 8:
        return x
    *rows, length = x.shape
    fields = x.broadcast((*x.shape, 8 // bits), range(len(x.shape)))
    fields = fields >> fields.iota(len(x.shape), x.dtype) * bits & (1 << bits) - 1
    return fields.reshape(*rows, length * 8 // bits)


def _matmul(
    a: Tensor,
    b: Tensor,
    scales: Tensor,
    zeros: Tensor | None = None,
    groups: Tensor | None = None,
    bias: Tensor | None = None,
    *,
    K: int,
    N: int,
    bits: int,
    block_size: int,
    accuracy_level: int,
) -> Tensor:
    """`accuracy_level` only allows less precision than that of `a`."""
    if groups:
        raise Error("input 'g_idx' is not supported")
    blocks = -(-K // block_size)
    steps = _unpacked(b, bits).reshape(N, blocks, block_size).convert(DType.f32)
    if zeros is None:
        zeros = steps.full(1 << bits - 1, (N, blocks))
    elif not zeros.dtype.is_float:
        zeros = _unpacked(zeros.reshape(N, zeros.type.size // N), bits).slice(1, 0, blocks)
    zeros, scales = (
        x.convert(DType.f32).reshape(N, blocks).broadcast(steps.shape, [0, 1])
        for x in (zeros, scales)
    )
    weights = ((steps - zeros) * scales).reshape(N, blocks * block_size).slice(1, 0, K)
    y = matmul(a.widened(), weights.swap_axes(0, 1))
    return (y + bias.widened().broadcast_to(y.shape) if bias else y).convert(a.dtype)


OPS = {
    "MatMulNBits": ContribOp(
        _matmul,
        "A:real B:uint8 scales:real zero_points:any? g_idx:int32? bias:real?",
        K=Required(INT),
        N=Required(INT),
        bits=4,
        block_size=Required(INT),
        accuracy_level=0,
        weight_prepacked=0,
    ),
}
