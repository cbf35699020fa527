"""Lowers the ops of linear algebra to kernels: our own for small matrices, and else LAPACK's."""

from __future__ import annotations

import math
from typing import Any

from eqsat.codegen.lowering.matrices import large, small
from eqsat.ir.building.matrices.expansions import expanded
from eqsat.ir.building.tensor import Tensor

# The largest extents that our own kernels take. A batch fills the lanes of their vectors.
_FULL_BATCH = 4
_LARGEST_ALONE, _LARGEST_IN_BATCH = 12, 32
_LARGEST_FOR_JACOBI = 8
# Jacobi's vectors differ in sign from LAPACK's, which is worth it only for many matrices.
_FEWEST_FOR_JACOBI_VECTORS = 16


def decompose(op: str, *operands: Tensor, **attrs: Any) -> list[Tensor]:
    a = operands[0]
    is_small = _is_small(op, a)
    if op == "qr" and not (is_small or a.dtype.is_half) and a.type.size:
        return large.qr(a, **attrs)  # which keeps the blocks of reflectors between its two steps
    if (results := expanded(op, *operands, **attrs)) is not None:
        return results
    return (small.LOWERINGS if is_small else large.LOWERINGS)[op](*operands, **attrs)


def _is_small(op: str, a: Tensor) -> bool:
    count, extent = math.prod(a.shape[:-2]), max(a.shape[-2:])
    match op:
        case "eigh" | "svd":
            return extent <= _LARGEST_FOR_JACOBI and count >= _FEWEST_FOR_JACOBI_VECTORS
        case "eigvalsh" | "svdvals":
            return extent <= (_LARGEST_FOR_JACOBI if count >= _FULL_BATCH else 3)
    return extent <= (_LARGEST_IN_BATCH if count >= _FULL_BATCH else _LARGEST_ALONE)
