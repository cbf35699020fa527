"""Products of matrices."""

from __future__ import annotations

from eqsat.errors import Error
from eqsat.frontends.torch.ops.operands import Result, Table, named
from eqsat.ir.building.tensor import Tensor


def _product(result: Result, a: Tensor, b: Tensor, widened: bool = False) -> Tensor:
    if a.dtype is not b.dtype:
        raise Error(f"element types differ: {a.dtype} and {b.dtype}")
    batch = tuple(range(len(a.shape) - 2))
    contract = (len(batch) + 1,), (len(batch),)
    dtype = {"dtype": a.dtype.accumulator} if widened and a.dtype.is_half else {}
    return a.op("dot", b, batch=(batch, batch), contract=contract, **dtype)


def _add_product(
    result: Result, bias: Tensor, a: Tensor, b: Tensor, *, beta: float, alpha: float
) -> Tensor:
    """With `beta=0`, not even a NaN of the bias is read."""
    if alpha == 0:
        raise Error("whether alpha=0 hides a NaN depends on PyTorch's BLAS")

    def scaled(x: Tensor, factor: float) -> Tensor:
        return x if factor == 1 else x * result.operand(factor, x.dtype)

    y = scaled(_product(result, a, b, widened=True), alpha)
    return y + scaled(result.operand(bias, y.dtype), beta) if beta else y


OPS: Table = {**named("mm bmm", _product), **named("addmm baddbmm", _add_product)}
