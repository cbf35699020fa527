"""A dot's `algorithm`: the formats to which it rounds its operands, and in which it sums."""

from __future__ import annotations

import re
from dataclasses import dataclass

from eqsat.ir.types import DType

TF32 = {"exponent_bits": 8, "mantissa_bits": 10}

_FIELD = re.compile(r"(\w+)\s*=\s*(\w+)")
_TYPES = {str(dtype): dtype for dtype in DType if dtype.is_float}
# By the number of products: how many parts an operand has, and the largest i + j of two parts.
_SPLITS = {"1": (1, 0), "3": (2, 1), "4": (2, 2), "6": (3, 2), "9": (3, 4)}


@dataclass(frozen=True)
class DotAlgorithm:
    """Part 0 of an operand is its rounded value, and each later part is the rounded rest."""

    formats: tuple[DType | None, DType | None]  # of the left and the right parts; None is tf32
    accumulation: DType
    parts: int
    products: tuple[tuple[int, int], ...]  # of which two parts, the smallest first

    @staticmethod
    def parse(text: str) -> DotAlgorithm | None:
        """From MLIR's text for it. None if eqsat cannot follow it."""
        fields = dict(_FIELD.findall(text))
        left, right = (fields.get(f"{side}_precision_type", "") for side in ("lhs", "rhs"))
        accumulation = _TYPES.get(fields.get("accumulation_type", ""))
        split = _SPLITS.get(fields.get("num_primitive_operations", ""))
        if not (accumulation and split and {left, right} <= {*_TYPES, "tf32"}):
            return None
        parts, reach = split
        if {fields.get(f"{side}_component_count") for side in ("lhs", "rhs")} - {"1", str(parts)}:
            return None
        pairs = [(i, j) for i in range(parts) for j in range(parts) if i + j <= reach]
        products = tuple(sorted(pairs, key=sum, reverse=True))
        return DotAlgorithm((_TYPES.get(left), _TYPES.get(right)), accumulation, parts, products)
