"""Triangular solves and products with reflectors. Threads share out the right-hand sides."""

from __future__ import annotations

from eqsat.codegen.kernels.lapack.calls import LapackFrame, at_most
from eqsat.codegen.kernels.lapack.panels import panel_at
from eqsat.codegen.nests.frame import Job, Launch
from eqsat.codegen.nests.loops import ceil_div
from eqsat.ir.types import parts_of

_FEWEST_SIDES = 16  # for each piece, which reads all of the matrix
_BEST_SIDES = 192


def _cut(job: Job, frame: LapackFrame, sides: int) -> tuple[int, int]:
    """The width and the number of the pieces of each matrix's right-hand sides."""
    threads = min(job.threads, job.tasks)
    wanted = ceil_div(threads, frame.count) * max(1, min(4, sides // (threads * _BEST_SIDES)))
    width = min(sides, max(_FEWEST_SIDES, ceil_div(sides, 8 * wanted) * 8))
    return width, ceil_div(sides, width)


def triangular_solve(
    job: Job, side: str, triangle: str, operation: str, diagonal: str
) -> list[Launch]:
    frame = LapackFrame(job)
    order, sides = (frame.rows, frame.columns)[:: 1 if side == "L" else -1]
    width, pieces = _cut(job, frame, sides)
    with frame.each_piece(pieces) as (matrix, number):
        a, b, piece = (
            frame.operand(1, matrix),
            frame.result(0, matrix),
            panel_at(number, width, sides),
        )
        options = side, triangle, operation, diagonal
        if sides == 1 and (side == "L" or operation != "C"):
            on_left = operation if side == "L" else {"N": "T", "T": "N"}[operation]
            frame.lapack("trsv", triangle, on_left, diagonal, order, a, b.start, 1)
        elif side == "L":
            frame.lapack("trsm", *options, order, piece.width, 1.0, a, b.at(0, piece.start))
        else:
            frame.lapack("trsm", *options, piece.width, order, 1.0, a, b.at(piece.start, 0))
    return [frame.launch("triangular_solve", frame.tasks_for(frame.count * pieces))]


def block_reflectors(job: Job) -> list[Launch]:
    """The T of each block I - V T Vᴴ, from reflectors and their scales."""
    frame = LapackFrame(job)
    reflectors, block = parts_of(job.root.type)[0].shape[-2:]
    block //= frame.parts
    pieces = ceil_div(reflectors, block)
    with frame.each_piece(pieces) as (matrix, number):
        start, width = panel_at(number, block, reflectors)
        v, scales = frame.operand(0, matrix).at(start, start), frame.operand(1, matrix)
        rows, t = frame.index(frame.rows) - start, frame.result(0, matrix).at(0, start)
        frame.lapack("larft", "F", "C", rows, width, v, scales.address(start), t)
    return [frame.launch("block_reflectors", frame.tasks_for(frame.count * pieces))]


def reflect(job: Job, is_identity: bool) -> list[Launch]:
    """c = Q c. No reflector after the jth changes column j of an identity matrix."""
    frame = LapackFrame(job)
    width, pieces = _cut(job, frame, frame.columns)
    if is_identity and frame.columns > 2 * _BEST_SIDES:
        width = min(width, _BEST_SIDES // 2)
        pieces = ceil_div(frame.columns, width)
    with frame.each_piece(pieces) as (matrix, number):
        # The first and the last in turn, since the work grows with the column.
        number = (number % 2).equals(0).select(number.like(pieces - 1) - number // 2, number // 2)
        v, t = frame.operand(1, matrix), frame.operand(2, matrix)
        piece = panel_at(number, width, frame.columns)
        reflectors = at_most(piece.end, t.columns) if is_identity else frame.index(t.columns)
        sizes = frame.rows, piece.width, reflectors, at_most(reflectors, t.rows)
        c = frame.result(0, matrix).at(0, piece.start)
        frame.lapack("gemqrt", "L", "N", *sizes, v, t, c, frame.scratch, frame.status)
    scratch_bytes = width * t.rows * frame.parts * frame.dtype.bytes
    return [frame.launch("reflect", frame.tasks_for(frame.count * pieces), scratch_bytes)]
