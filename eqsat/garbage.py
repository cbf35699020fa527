"""Keeps Python's cycle collector out of the way of a build."""

from __future__ import annotations

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_THRESHOLD = 200_000


@contextmanager
def rare_collections() -> Iterator[None]:
    """A program is many small objects and few cycles. Each full collection would scan them all,
    and those of JAX or PyTorch too."""
    before = gc.get_threshold()
    # If it is already high or off, whoever set that also undoes it.
    is_ours = 0 < before[0] < _THRESHOLD
    if is_ours:
        gc.set_threshold(_THRESHOLD, *before[1:])
    try:
        yield
    finally:
        if is_ours:
            gc.set_threshold(*before)
