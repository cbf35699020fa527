"""Ops that stand for a whole algorithm. Those on floats work in f64 and round once."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from eqsat.ir.types import Array, DType, Ints
from eqsat.reference.formats import convert, total_order_key


def _double(x: Array) -> Array:
    return x.astype(np.complex128 if x.dtype.kind == "c" else np.float64)


def _fft(x: Array, kind: str, length: Ints) -> Array:
    dtype = DType.of(x).real if kind == "IRFFT" else DType.of(x).complex
    if not math.prod(length):
        last = length[-1] and length[-1] // 2 + 1 if kind == "RFFT" else length[-1]
        return np.empty((*x.shape[:-1], last), dtype.numpy)
    transform = getattr(np.fft, f"{kind.lower()}n")
    return convert(transform(_double(x), length, range(-len(length), 0)), dtype)


def _top_k(x: Array, k: int) -> list[Array]:
    key = total_order_key(x) if DType.of(x).is_float else x
    order = np.argsort(~key, kind="stable")[..., :k]
    return [np.take_along_axis(x, order, -1), order.astype(np.int32)]


NUMERICAL: dict[str, Callable[..., Any]] = {
    "fft": _fft,
    "top_k": _top_k,
}
