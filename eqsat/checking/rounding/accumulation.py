"""What can be said of a sum or product whose order is unspecified, from its operands alone."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from eqsat.checking.arguments.values import float_limits
from eqsat.checking.rounding.evaluation import ALGORITHMS, wide
from eqsat.ir.graph import Node
from eqsat.ir.types import Array, DType, Kind, parts_of


def _sizes(operands: Sequence[Array]) -> Array:
    """The finite magnitudes other than 0."""
    parts = [wide(x).reshape(-1).view(np.float64) for x in operands]
    sizes = abs(np.concatenate(parts))
    return np.asarray(sizes[np.isfinite(sizes) & (sizes > 0)])


def _factors(node: Node, operands: Sequence[Array]) -> list[Array]:
    """For each factor that a term of the accumulation can have, its possible magnitudes."""
    inexact = [x for x in operands if DType.of(x).kind in Kind.INEXACT]
    if "combiner" not in node.attrs:
        return [sizes for x in operands if (sizes := _sizes([x])).size]
    sizes = _sizes(inexact)
    if node.attrs["combiner"] == "multiply":
        return [np.array([size, 1.0]) for size in sizes]
    return [sizes] if sizes.size else []


def is_in_range(node: Node, operands: Sequence[Array]) -> bool:
    """Whether no order of accumulation can overflow, underflow or make another NaN."""
    dtype, factors = parts_of(node.type)[0].dtype, _factors(node, operands)
    is_fragile = dtype.is_complex or node.op in ALGORITHMS
    if is_fragile and not all(np.isfinite(x).all() for x in operands):
        return False
    limits, terms = float_limits(dtype), sum(x.size for x in operands)
    largest, smallest = (math.prod(float(f(sizes)) for sizes in factors) for f in (max, min))
    return float(limits.tiny) <= smallest and largest * terms <= float(limits.max)


def is_exact(node: Node, operands: Sequence[Array]) -> bool:
    """Whether every order gives the same bits: all terms are small multiples of one power of 2."""
    is_product = node.attrs.get("combiner") == "multiply"
    if is_product or node.op in ALGORITHMS or node.tensor.dtype.is_complex:
        return False
    units = float(sum(x.size for x in operands))
    for sizes in _factors(node, operands):
        fractions, exponents = np.frexp(sizes)
        digits = np.ldexp(fractions, 53).astype(np.int64)
        units *= sizes.max() / np.ldexp((digits & -digits).astype(float), exponents - 53).min()
    # The half types accumulate in f32, except in a scatter.
    dtype = DType.f32 if node.tensor.dtype.is_half and node.op != "scatter" else node.tensor.dtype
    return bool(units * float(float_limits(dtype).eps) <= 1)
