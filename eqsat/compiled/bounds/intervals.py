"""Interval analysis of integers, enough to show that constants and loop counters are in range."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from eqsat.ir.ancestry import ancestors
from eqsat.ir.graph import Node
from eqsat.ir.ops import VIEWS
from eqsat.ir.types import DType, Kind, TensorType

_CHOOSING = VIEWS | {"concatenate", "pad", "convert"}  # each element is that of an operand


class Interval(NamedTuple):
    """Both ends are included."""

    low: int
    high: int

    @staticmethod
    def around(*numbers: int) -> Interval:
        return Interval(min(numbers), max(numbers))

    def is_within(self, other: Interval) -> bool:
        return other.low <= self.low and self.high <= other.high


def fitted(interval: Interval | None, dtype: DType) -> Interval:
    """An exact result's interval, or the whole type if it is unknown or may wrap around."""
    limits = None if dtype is DType.i1 else np.iinfo(dtype.numpy)
    whole = Interval(int(limits.min), int(limits.max)) if limits else Interval(0, 1)
    return interval if interval and interval.is_within(whole) else whole


class Intervals:
    """For each value of a growing list of nodes, bounds on its elements. None unless integer."""

    def __init__(self, nodes: Sequence[Node], parameters: Mapping[int, Interval | None]) -> None:
        self._nodes = nodes
        self._known = dict(parameters)

    def __getitem__(self, value: int) -> Interval | None:
        if not _is_integer(self._nodes[value]):
            return None
        for each in ancestors(self._nodes, [value], self._known):
            node = self._nodes[each]
            self._known[each] = self._of(node) if _is_integer(node) else None
        return self._known[value]

    def _of(self, node: Node) -> Interval:
        operands = [x for x in map(self._known.get, node.operands) if x]
        is_known = len(operands) == len(node.operands) and node.tensor.size
        return fitted(_exact(node, operands) if is_known else None, node.tensor.dtype)


def _is_integer(node: Node) -> bool:
    return isinstance(node.type, TensorType) and node.type.dtype.kind in Kind.BITS


def _exact(node: Node, operands: Sequence[Interval]) -> Interval | None:
    match node.op, operands:
        case "constant", _:
            data = node.attrs["value"].data
            return Interval(int(data.min()), int(data.max()))
        case "iota", _:
            return Interval(0, node.tensor.shape[node.attrs["axis"]] - 1)
        case op, _ if op in _CHOOSING:
            return Interval.around(*(end for x in operands for end in x))
        case "gather" | "dynamic_slice", [x, *_]:
            return x
        case "add", [x, y]:
            return Interval(x.low + y.low, x.high + y.high)
        case "subtract", [x, y]:
            return Interval(x.low - y.high, x.high - y.low)
        case "multiply", [x, y]:
            return Interval.around(*(a * b for a in x for b in y))
        case "minimum", [x, y]:
            return Interval(min(x.low, y.low), min(x.high, y.high))
        case "maximum", [x, y]:
            return Interval(max(x.low, y.low), max(x.high, y.high))
        case "compare", [x, y] if node.attrs["direction"] == "LT" and x.low >= y.high:
            return Interval(0, 0)
        case "select", [condition, x, y]:
            return Interval.around(*x, *y) if condition.high else y
    return None
