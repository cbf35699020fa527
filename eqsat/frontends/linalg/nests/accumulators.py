"""How the `outs` of a reduction enter its result.

linalg combines them once, but StableHLO may use the init of a reduce any number of times. So a
reduce starts from the identity, and one elementwise op then combines its result with `outs`.
"""

from __future__ import annotations

from eqsat.ir.building.tensor import Tensor
from eqsat.ir.ops.contraction import identity_of


def is_neutral(combiner: str, outs: Tensor) -> bool:
    """Whether it is a constant scalar that may serve as the init: the identity, or either zero."""
    if outs.shape or not outs.literal:
        return False
    return bool(outs.literal.data == identity_of(combiner, outs.dtype).data)


def unrounded(combiner: str, x: Tensor) -> Tensor:
    """A 16-bit sum or product stays in f32 until `outs` have entered, so that it rounds once."""
    return x.widened() if combiner in ("add", "multiply") else x


def accumulated(combiner: str, outs: Tensor, reduced: Tensor) -> Tensor:
    return outs.convert(reduced.dtype).op(combiner, reduced).convert(outs.dtype)
