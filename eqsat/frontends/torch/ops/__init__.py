"""ATen's ops as IR, one topic a file. Nothing here imports PyTorch.

A translator takes the `Result` that PyTorch inferred, and then the op's arguments in the order of
its schema. What it returns is rounded and reshaped to that result. It raises `Error` for arguments
that it does not cover, and the op is then left to PyTorch. Start at `operands.py`.
"""

from __future__ import annotations

from eqsat.frontends.torch.ops import (
    attention,
    convolution,
    elementwise,
    indexing,
    layout,
    normalization,
    pooling,
    products,
    reductions,
)
from eqsat.frontends.torch.ops.operands import Table

# The other ops have special cases for empty tensors, and leave those to PyTorch.
ON_EMPTY_TENSORS: Table = elementwise.OPS | layout.OPS
OPS: Table = {
    **ON_EMPTY_TENSORS,
    **attention.OPS,
    **convolution.OPS,
    **indexing.OPS,
    **normalization.OPS,
    **pooling.OPS,
    **products.OPS,
    **reductions.OPS,
}
