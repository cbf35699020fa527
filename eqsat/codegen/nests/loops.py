"""Loop nests: coalescing axes, choosing one to vectorize, and partitioning a nest into tasks.

Example: for a + b on f32[10, 10], every access is at 10 i + j, so `merge_axes` leaves one loop of
100 elements. With 8 lanes and an unroll factor of 2, `vectorize` covers it in six steps of 16 and a
remainder of 4. Asked for two pieces, `Partition` gives three steps to each, which makes three.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from eqsat.codegen.llvm.values import Value
from eqsat.codegen.nests.formula import Compute, Formula, Position
from eqsat.codegen.nests.frame import Frame, Point
from eqsat.codegen.nests.index import Index, Var, block_number, unflatten
from eqsat.ir.types import Ints
from eqsat.runtime.target import Target

Bounds = tuple[Value, Value]

EXPONENTIALS = frozenset(["exp", "expm1", "logistic", "tanh"])

_MOST_UNROLLED_STEPS = 64
_STEPS_OF_LONG_OPS = {
    **dict.fromkeys(["log", "log2", "log1p", "erf", "sin", "cos"], 12),
    **dict.fromkeys(["tan", "erfc", "erf_inv", "power", "complex_function"], 24),
    **dict.fromkeys(["lgamma", "digamma", "polygamma", "zeta", "bessel_i1e"], 64),
}


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)


@dataclass(frozen=True)
class Loop:
    """Covers an axis in steps of `width` elements. The last step may be narrower."""

    axis: Var
    width: int = 1
    makes_rows: bool = False  # its elements are the rows of a tile, and not lanes
    is_unrolled: bool = False

    @property
    def steps(self) -> int:
        return ceil_div(self.axis.extent, self.width)

    @property
    def last_width(self) -> int:
        return self.axis.extent - (self.steps - 1) * self.width

    def each(self, frame: Frame, bounds: Bounds | None = None) -> Iterator[tuple[Index, int]]:
        """Yields a step's number and width: in the main loop, and again for the remainder."""
        whole, rest = divmod(self.axis.extent, self.width)
        if bounds is None and (whole == 1 or self.is_unrolled):
            yield from ((Index(step), self.width) for step in range(whole))
        elif whole:
            start, stop = bounds or (frame.index(0), frame.index(whole))
            with frame.loop(start, stop.intrinsic("umin", whole) if bounds and rest else stop) as i:
                yield frame.counter(i, whole), self.width
        if rest and bounds:
            with frame.when(bounds[1] > whole):
                yield Index(whole), rest
        elif rest:
            yield Index(whole), rest

    def piece(self, number: Value, steps: int) -> Bounds:
        start = number * steps
        return start, (start + steps).intrinsic("umin", self.steps)


def points(
    frame: Frame, loops: Sequence[Loop], point: Point, bounds: Sequence[Bounds] = ()
) -> Iterator[Point]:
    """Emits the nest, and yields inside it. `bounds` restricts the outermost loops."""
    if not loops:
        yield point
        return
    for step, width in loops[0].each(frame, bounds[0] if bounds else None):
        inner = (point.with_rows if loops[0].makes_rows else point.at)(
            loops[0].axis, step * loops[0].width, width
        )
        yield from points(frame, loops[1:], inner, bounds[1:])


class Partition:
    """Cuts a nest into about `wanted` pieces, along as few of its outer loops as will do."""

    def __init__(self, loops: Sequence[Loop], wanted: int) -> None:
        self._cuts: list[tuple[Loop, int]] = []
        self.pieces = 1
        for loop in loops:
            if self.pieces >= wanted:
                break
            steps = max(1, loop.steps // ceil_div(wanted, self.pieces))
            self._cuts.append((loop, steps))
            self.pieces *= ceil_div(loop.steps, steps)

    def bounds(self, piece: Value) -> list[Bounds]:
        bounds = []
        for loop, steps in reversed(self._cuts):
            count = ceil_div(loop.steps, steps)
            bounds.append(loop.piece(piece % count, steps))
            piece //= count
        return bounds[::-1]


def axis_variables(prefix: str, shape: Ints) -> list[Var]:
    return [Var(f"{prefix}{number}", extent) for number, extent in enumerate(shape)]


def block_axes(shape: Ints, blocks: int) -> tuple[list[Var], Position]:
    """The axes within one of the blocks of a tensor, and the position in the whole."""
    extents, rest = [], blocks
    for extent in shape:
        extents.append(extent // math.gcd(extent, rest))
        rest //= math.gcd(extent, rest)
    axes = axis_variables("i", tuple(extents))
    corner = unflatten(
        Index.of(block_number(blocks)), [n // part for n, part in zip(shape, extents, strict=True)]
    )
    return axes, tuple(
        at * axis.extent + Index.of(axis) for at, axis in zip(corner, axes, strict=True)
    )


def merge_axes(axes: Sequence[Var], indices: Sequence[Index]) -> tuple[list[Var], dict[Var, Index]]:
    """Loop coalescing: joins adjacent axes that every index walks as one.

    Returns the new axes, and the substitution for the old ones.
    """

    def continues(outer: Var, inner: Var, index: Index) -> bool:
        stride = index.stride(inner)
        return stride is not None and index.stride(outer) == stride * inner.extent

    runs: list[list[Var]] = []
    for axis in (axis for axis in axes if axis.extent > 1):
        if runs and all(continues(runs[-1][-1], axis, index) for index in indices):
            runs[-1].append(axis)
        else:
            runs.append([axis])
    merged = [Var(run[-1].name, math.prod(axis.extent for axis in run)) for run in runs]
    renaming = {axis: Index() for run in runs for axis in run}
    return merged, renaming | {
        run[-1]: Index.of(new) for run, new in zip(runs, merged, strict=True)
    }


def _code_size(formula: Formula) -> int:
    """The length of a formula in simple steps. A long op hides latency with no unrolling."""
    ops = (step.op for step in formula.steps if isinstance(step, Compute))
    return len(formula.steps) + sum(_STEPS_OF_LONG_OPS.get(op, 0) for op in ops)


def vectorize(
    axes: Sequence[Var], formula: Formula, stores: Sequence[Index], target: Target, unroll: int
) -> list[Loop]:
    """A loop for each axis, vectorized along the one where that is cheapest for an element."""
    register = min(target.lanes(step.dtype) for step in formula.steps)
    while unroll > 1 and unroll * _code_size(formula) > _MOST_UNROLLED_STEPS:
        unroll //= 2
    size = _code_size(formula)
    accesses = [
        *((False, index) for index in formula.indices),
        *((True, index) for index in stores),
    ]

    def step_cost(axis: Var, start: Index, lanes: int) -> float:
        # An odd vector is loaded and stored in several parts.
        registers = lanes // register + (lanes % register).bit_count()
        cost = 1.0 + registers * size
        for is_store, index in accesses if lanes > 1 else ():
            if (stride := index.stride(axis)) is None:
                point = Point().at(axis, start, lanes)
                stride = index.substitute(point.binding).stride(point.lane)
            if stride == 2 and not is_store:  # two loads and a shuffle
                cost += 2 * registers
            elif stride is None or abs(stride) > 1:
                cost += (1.5 if is_store else 1) * lanes * (4 if stride is None else 2)
        return cost

    def cost(loop: Loop) -> float:
        whole, rest = divmod(loop.axis.extent, loop.width)
        total = whole * step_cost(loop.axis, Index.of(Var("step", whole)) * loop.width, loop.width)
        if rest:
            total += step_cost(loop.axis, Index(whole * loop.width), rest)
        return total / loop.axis.extent

    widths = [1 << power for power in range((register * unroll).bit_length())]
    candidates = dict.fromkeys(
        Loop(axis, min(width, axis.extent)) for axis in reversed(axes) for width in widths
    )
    best = min(candidates, key=cost, default=None)
    return [best if best and best.axis == axis else Loop(axis) for axis in axes]
