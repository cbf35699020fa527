"""Which of its ops PyTorch rewrites into simpler ones before eqsat sees the graph."""

from __future__ import annotations

from functools import cache
from typing import Any

import torch
from torch._decomp import core_aten_decompositions, get_decompositions

from eqsat.frontends.torch.fast_paths import FAST_PATHS
from eqsat.frontends.torch.ops import OPS

# PyTorch has decompositions of these too, though it does not use them to reach core ATen.
_ALSO = """_adaptive_avg_pool2d _native_batch_norm_legit _native_batch_norm_legit_functional addmv
    native_batch_norm upsample_bilinear2d upsample_nearest2d"""


def name_of(op: Any) -> str:
    """The key of an op in `OPS`."""
    return str(op).removeprefix("aten.").removesuffix(".default")


@cache
def decompositions() -> dict[Any, Any]:
    also = get_decompositions([getattr(torch.ops.aten, name) for name in _ALSO.split()])
    table = {**dict(core_aten_decompositions().items()), **also, **FAST_PATHS}
    whole = {*OPS, "bernoulli", "bernoulli.p"}  # those must draw the numbers that PyTorch would
    return {op: rewrite for op, rewrite in table.items() if name_of(op) not in whole}
