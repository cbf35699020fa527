"""The strides of a loop nest's accesses, propagated through views, for the time estimate."""

from __future__ import annotations

from functools import lru_cache
from typing import TypeAlias

from eqsat.ir.axes import pick
from eqsat.ir.graph import Node
from eqsat.ir.types import Ints

Strides: TypeAlias = Ints  # for each loop, the elements from one trip to the next

_IRREGULAR = -2


@lru_cache(maxsize=1024)
def row_major(shape: Ints) -> Strides:
    """The strides of a row-major tensor. An axis of one element has stride 0."""
    strides, stride = [], 1
    for extent in reversed(shape):
        strides.append(stride if extent > 1 else 0)
        stride *= extent
    return tuple(reversed(strides))


def operand_strides(node: Node, position: int, source: Ints, strides: Strides) -> Strides:
    """The strides in an operand of shape `source`, from those in the result."""
    if node.op == "reshape":
        return strides
    moves = _axis_moves(node, position, source)
    # The outermost axis that a loop moves along is the first whose stride is no larger than its.
    axes = [
        (own, move) for own, move in zip(row_major(node.tensor.shape), moves, strict=True) if own
    ]

    def moved(stride: int) -> int:
        for own, move in axes:
            if own <= stride:
                return stride // own * move if stride % own == 0 else _IRREGULAR
        return stride

    return tuple(map(moved, strides))


def _axis_moves(node: Node, position: int, source: Ints) -> Strides:
    """For each axis of the result, how far one step along it moves in the operand."""
    rank, attrs, within = node.tensor.rank, node.attrs, row_major(source)
    match node.op:
        case "transpose":
            return pick(within, attrs["permutation"])
        case "broadcast":
            placed = dict(zip(attrs["axes"], within, strict=True))
            return tuple(placed.get(axis, 0) for axis in range(rank))
        case "slice":
            return tuple(
                step * stride for step, stride in zip(attrs["stride"], within, strict=True)
            )
        case "windows":
            steps = dict(zip(attrs["axes"], attrs["stride"], strict=True))
            places = (steps.get(axis, 1) * stride for axis, stride in enumerate(within))
            spans = zip(attrs["axes"], attrs["dilation"], strict=True)
            return (*places, *(dilation * within[axis] for axis, dilation in spans))
        case "gather":
            # The indices choose where a window starts, so only its own axes are regular.
            dropped = attrs["collapsed"] + attrs["batch"][0]
            kept = [stride for axis, stride in enumerate(within) if axis not in dropped]
            window = dict(zip(attrs["window"], [0] * rank if position else kept, strict=False))
            return tuple(window.get(axis, _IRREGULAR) for axis in range(rank))
    return within if len(source) == rank else (0,) * rank
