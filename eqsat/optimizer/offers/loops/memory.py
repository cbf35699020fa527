"""The bound on what a batched form may store. People write `lax.map` to bound their memory."""

from __future__ import annotations

from collections.abc import Iterable

from eqsat.ir.graph import Node
from eqsat.ir.ops import VIEWS
from eqsat.ir.types import TensorType, parts_of

_ALWAYS_ALLOWED = 64 << 20  # bytes of one tensor
_BLOCK_BYTES = 4 << 20  # so that a block stays in the cache
_GROWTH = 2  # over the largest tensor that the program has there anyway


def largest_tensor(nodes: Iterable[Node]) -> int:
    """In bytes. An elementwise op counts, since not every backend would fuse it."""
    stored = [node for node in nodes if node.op not in VIEWS]
    inner = (largest_tensor(region.nodes) for node in stored for region in node.attrs.regions)
    types = (type for node in stored for type in parts_of(node.type))
    return max((*inner, *(x.bytes for x in types if isinstance(x, TensorType))), default=0)


def fits_in_memory(form: Iterable[Node], original: Iterable[Node]) -> bool:
    largest = largest_tensor(form)
    return largest <= _ALWAYS_ALLOWED or largest <= _GROWTH * largest_tensor(original)


def block_size(form: Iterable[Node], count: int) -> int:
    """How many of the `count` trips of a form that is too large to batch at a time."""
    most = count * _BLOCK_BYTES // largest_tensor(form)
    return 1 << max(most.bit_length() - 1, 0)
