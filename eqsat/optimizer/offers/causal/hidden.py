"""An abstract interpretation that finds what a matrix holds above one of its diagonals.

Example: `i >= j` is false above diagonal 0. So `select(i >= j, s, -inf)` is -inf there, and stays
so when a row's maximum is subtracted. Its `exp` is 0 there.
"""

from __future__ import annotations

import math
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from eqsat.ir.graph import Node, Region
from eqsat.ir.types import DType, Kind
from eqsat.optimizer.offers.causal.places import Place, operand_places

_DEEPEST = 48
_NEGLIGIBLE = -1e30  # a finite score that stands for -inf
_LARGEST_SHIFT = 1 << 24  # of a position, so that sums of a few cannot wrap around in 32 bits
_ORDERS = {"GE": (False, 0), "GT": (False, -1), "LT": (True, 0), "LE": (True, -1)}


class Fill(Enum):
    FALSE = auto()
    TRUE = auto()
    LOWEST = auto()  # -inf, or NaN throughout a row
    ZERO = auto()  # or NaN throughout a row


class Hidden(NamedTuple):
    """Element (i, j) is `fill` wherever j > i + offset."""

    fill: Fill
    offset: int
    is_exact: bool = True  # or else true only of finite scores
    is_sharp: bool = False  # of a mask: it is the opposite everywhere else


class _Affine(NamedTuple):
    """row * i + column * j + shift"""

    row: int
    column: int
    shift: int


class HiddenParts:
    def __init__(self, region: Region) -> None:
        self._region = region
        self._found: dict[Place, Hidden | None] = {}
        self._forms: dict[Place, _Affine | None] = {}

    def of(self, place: Place, depth: int = 0) -> Hidden | None:
        if place not in self._found:
            is_matrix = place.row is not None and place.column is not None
            self._found[place] = (
                self._new(place, depth + 1) if is_matrix and depth < _DEEPEST else None
            )
        return self._found[place]

    def _new(self, place: Place, depth: int) -> Hidden | None:
        node = self._region.nodes[place.value]
        if node.op == "constant":
            return _of_constant(node, place)
        if not (operands := operand_places(self._region, place)):
            return None
        if node.op == "compare":
            return self._of_comparison(node, operands, depth)
        first, *others = found = [self.of(each, depth) for each in operands]
        match node.op, first and first.fill:
            case "transpose" | "broadcast" | "reshape", _:
                return first
            case "convert", Fill.LOWEST | Fill.ZERO if node.tensor.dtype.is_float:
                return first
            case "not", Fill.FALSE | Fill.TRUE if first:
                return first._replace(fill=Fill.TRUE if first.fill is Fill.FALSE else Fill.FALSE)
            case "and" | "or", _:
                decisive = Fill.FALSE if node.op == "and" else Fill.TRUE
                mask = next((x for x in found if x and x.fill is decisive), None)
                return mask and mask._replace(is_sharp=False)
            case "select", Fill.FALSE | Fill.TRUE if first:
                return _filled(first, self._splat(operands[2 if first.fill is Fill.FALSE else 1]))
            case "exp", Fill.LOWEST if first:
                return first._replace(fill=Fill.ZERO)
            case ("subtract", Fill.LOWEST) | ("multiply" | "divide", Fill.ZERO):
                return first if self._is_by_row(operands[1], depth) else None
            case "add", _:
                mask = next((x for x in (first, *others) if x and x.fill is Fill.LOWEST), None)
                return mask and mask._replace(is_exact=False)
        return None

    def _is_by_row(self, place: Place, depth: int) -> bool:
        if place.column is None or self._splat(place) is not None:
            return True
        operands = operand_places(self._region, place) if depth < _DEEPEST else None
        return (
            operands is not None and len(operands) == 1 and self._is_by_row(operands[0], depth + 1)
        )

    def _splat(self, place: Place) -> float | None:
        node = self._region.nodes[place.value]
        while node.op in ("broadcast", "reshape"):
            node = self._region.nodes[node.operands[0]]
        is_splat = node.op == "constant" and node.attrs["value"].is_splat
        return float(node.attrs["value"].data) if is_splat and node.tensor.dtype.is_float else None

    def _of_comparison(self, node: Node, operands: list[Place], depth: int) -> Hidden | None:
        a, b = (self._affine(each, depth) for each in operands)
        if not (a and b) or (direction := node.attrs["direction"]) not in _ORDERS:
            return None
        row, column, shift = (x - y for x, y in zip(a, b, strict=True))
        if (row, column) not in ((1, -1), (-1, 1)):
            return None
        if row < 0:
            direction = {"G": "L", "L": "G"}[direction[0]] + direction[1]
        is_true, step = _ORDERS[direction]  # of i - j + shift with 0
        return Hidden(Fill.TRUE if is_true else Fill.FALSE, row * shift + step, is_sharp=True)

    def _affine(self, place: Place, depth: int) -> _Affine | None:
        if place not in self._forms:
            form = self._new_affine(place, depth + 1) if depth < _DEEPEST else None
            is_small = form and max(abs(form.row), abs(form.column)) <= 1
            self._forms[place] = (
                form if form and is_small and abs(form.shift) < _LARGEST_SHIFT else None
            )
        return self._forms[place]

    def _new_affine(self, place: Place, depth: int) -> _Affine | None:
        node = self._region.nodes[place.value]
        if node.tensor.dtype not in (DType.i32, DType.i64):
            return None
        if node.op == "iota":
            axis = node.attrs["axis"]
            return (
                _Affine(axis == place.row, axis == place.column, 0) if axis in place[1:] else None
            )
        if node.op == "constant":
            return _affine_constant(node, place)
        if node.op not in ("add", "subtract", "convert", "transpose", "broadcast", "reshape"):
            return None
        forms = [self._affine(each, depth) for each in operand_places(self._region, place) or ()]
        if len(forms) == 2 and forms[0] and forms[1]:
            sign = 1 if node.op == "add" else -1
            return _Affine(*(x + sign * y for x, y in zip(forms[0], forms[1], strict=True)))
        return forms[0] if len(forms) == 1 else None


def _filled(mask: Hidden, number: float | None) -> Hidden | None:
    """What a select makes of a mask. A finite fill counts only if each row has a visible key."""
    if number == -math.inf:
        return Hidden(Fill.LOWEST, mask.offset)
    if number is not None and number <= _NEGLIGIBLE and mask.is_sharp and mask.offset >= 0:
        return Hidden(Fill.LOWEST, mask.offset, is_exact=False)
    return None


def _affine_constant(node: Node, place: Place) -> _Affine | None:
    data = node.attrs["value"].data
    shift = int(data.flat[0])
    if data.size == 1:
        return _Affine(0, 0, shift)
    for axis, form in ((place.row, _Affine(1, 0, shift)), (place.column, _Affine(0, 1, shift))):
        if axis is not None and data.shape[axis] == data.size:
            return form if np.array_equal(data.ravel() - shift, np.arange(data.size)) else None
    return None


def _of_constant(node: Node, place: Place) -> Hidden | None:
    """A mask of booleans, or one that is to be added to the scores."""
    literal, dtype = node.attrs["value"], node.tensor.dtype
    if literal.is_splat or dtype.kind in Kind.INTEGER or dtype.is_complex:
        return None
    assert place.row is not None and place.column is not None
    matrices = np.moveaxis(literal.data, (place.row, place.column), (-2, -1))
    corner, (rows, columns) = matrices[..., 0, -1].flat[0], matrices.shape[-2:]
    if dtype.is_float and not float(corner) <= _NEGLIGIBLE:
        return None
    differs = (matrices != corner).reshape(-1, rows, columns)
    seen = differs.any(0)
    lasts = np.where(seen.any(1), columns - 1 - seen[:, ::-1].argmax(1), -columns)
    offset = int((lasts - np.arange(rows)).max())
    is_sharp = bool((differs == np.tri(rows, columns, offset, bool)).all())
    if dtype.is_float:
        is_sharp = is_sharp and not matrices[..., 0].any()
        return _filled(Hidden(Fill.FALSE, offset, is_sharp=is_sharp), float(corner))
    return Hidden(Fill.TRUE if corner else Fill.FALSE, offset, is_sharp=is_sharp)
