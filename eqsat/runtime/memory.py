"""Aligned allocation for arenas and packed weights."""

from __future__ import annotations

import ctypes
import os
from functools import cache

import numpy as np

from eqsat.ir.types import Array

ALIGNMENT = 64


@cache
def physical_memory() -> int:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def aligned_bytes(size: int) -> Array:
    """At least `size` aligned bytes, allocated by NumPy, which asks the system for huge pages."""
    memory = np.empty(size + ALIGNMENT, np.uint8)
    address = ctypes.addressof(ctypes.c_char.from_buffer(memory.data))  # `.ctypes` is slower
    return memory[-address % ALIGNMENT :]
