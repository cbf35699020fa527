"""Reads a transposed operand in square tiles, which are transposed in registers."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

from eqsat.codegen.llvm.values import Value
from eqsat.codegen.nests.formula import Formula, Load
from eqsat.codegen.nests.frame import Frame, Point
from eqsat.codegen.nests.index import Index, Var
from eqsat.codegen.nests.loops import Loop
from eqsat.runtime.target import Target

_SMALLEST_TILE = 4


def _crosses(step: object, across: Var, along: Var) -> bool:
    """Whether `step` is a load that is contiguous in `across` and strided in `along`."""
    if not isinstance(step, Load) or step.guard is not None or step.index.depends_on_data:
        return False
    return step.index.stride(across) == 1 and step.index.stride(along) not in (0, 1, None)


def tiled_loops(axes: Sequence[Var], formula: Formula, target: Target) -> list[Loop]:
    """Loops whose last two make tiles, or none if no operand gains from that."""
    register = min(target.lanes(step.dtype) for step in formula.steps)
    for across in axes[:-1]:
        side = _side(register, across, axes[-1])
        if side >= _SMALLEST_TILE and any(
            _crosses(step, across, axes[-1]) for step in formula.steps
        ):
            outer = [Loop(axis) for axis in axes[:-1] if axis != across]
            return [*outer, Loop(across, side, makes_rows=True), Loop(axes[-1], side)]
    return []


def tiled_reduction(
    kept: Sequence[Var], reduced: Sequence[Var], formula: Formula, target: Target
) -> list[Loop]:
    """Tiled loops for a reduction that has a strided load along every axis, or no loops.

    The rows of a tile are terms of the same results.
    """
    lanes = min(target.lanes(step.dtype) for step in formula.steps)
    loads = [step for step in formula.steps if isinstance(step, Load)]
    axes = [axis for axis in (*kept, *reduced) if axis.extent >= _SMALLEST_TILE]
    strided = {axis: [x for x in loads if x.index.stride(axis) not in (0, 1)] for axis in axes}
    if lanes < _SMALLEST_TILE or not all(strided.values()):
        return []
    for along, across in product(reversed(axes), repeat=2):
        is_transposable = all(_crosses(load, across, along) for load in strided[along])
        if is_transposable and across in reduced and along.extent >= lanes:
            rows = Loop(across, _side(lanes, across), makes_rows=True)
            tile = {along: Loop(along, lanes), across: rows}
            return [tile.get(axis, Loop(axis)) for axis in (*kept, *reduced)]
    return []


def _side(lanes: int, *axes: Var) -> int:
    return min(lanes, 1 << min(axis.extent for axis in axes).bit_length() - 1)


def transposed(vectors: list[Value]) -> list[Value]:
    """The transpose of n vectors of n lanes: first within blocks of 128 bits, which is cheaper."""
    n = len(vectors)
    block = min(n, 16 // vectors[0].dtype.bytes)
    groups = [_shuffled(vectors[start : start + block], 1) for start in range(0, n, block)]
    columns = [_shuffled(list(column), block) for column in zip(*groups, strict=True)]
    return [vector for row in zip(*columns, strict=True) for vector in row]


def _shuffled(vectors: list[Value], unit: int) -> list[Value]:
    """Transposes each square of units, of `unit` lanes each, by perfect shuffles."""
    half, lanes = len(vectors) // 2, vectors[0].lanes

    def source(lane: int, start: int) -> int:
        place = lane // unit % len(vectors)
        return lane + (start + place // 2 - place) * unit + place % 2 * lanes

    for _ in range(half.bit_length()):
        vectors = [
            a.mixed(b, [source(lane, start) for lane in range(lanes)])
            for a, b in zip(vectors[:half], vectors[half:], strict=True)
            for start in (0, half)
        ]
    return vectors


def row_points(frame: Frame, formula: Formula, tile: Point) -> Iterator[Point]:
    """Yields each row of `tile`, after staging its transposed loads. One row yields itself."""
    if tile.rows == 1:
        yield tile
        return
    rows, staged = tile.rows, {}
    is_square = rows.bit_count() == 1 and tile.lanes % rows == 0
    for number, step in enumerate(formula.steps if is_square else ()):
        if not isinstance(step, Load):
            continue
        index = step.index.substitute(tile.binding)
        if not _crosses(replace(step, index=index), tile.row, tile.lane):
            continue
        corner = index.substitute({tile.row: Index(), tile.lane: Index()})
        first, stride = (
            frame.inputs[step.input].to(step.dtype) + frame.offset(corner),
            index.stride(tile.lane) or 0,
        )
        staged[number] = frame.allocate(
            f"[{rows * tile.lanes * step.dtype.bytes} x i8], align 64"
        ).to(step.dtype)
        with frame.loop(0, tile.lanes // rows) as square:
            source, target = first + square * (rows * stride), staged[number] + square * rows
            columns = [(source + lane * stride).load(rows) for lane in range(rows)]
            for row, vector in enumerate(transposed(columns)):
                (target + row * tile.lanes).store(vector)
    with frame.loop(0, rows) as current:
        point = tile.pinned(tile.row, frame.counter(current, rows))
        yield replace(point, staged={n: p + current * tile.lanes for n, p in staged.items()})
