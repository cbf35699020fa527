"""A stored pad, concatenation or update is several loop nests, each of which fills a box."""

from __future__ import annotations

import math

from eqsat.codegen.kernels.pointwise import emit_box, emit_whole
from eqsat.codegen.nests.formula import Formula, Position
from eqsat.codegen.nests.frame import Job, Launch
from eqsat.codegen.nests.loops import ceil_div
from eqsat.ir.types import Ints


def emit_concatenate(job: Job) -> list[Launch]:
    axis, start, launches = job.root.attrs["axis"], 0, []
    shapes = [job.region.nodes[operand].tensor.shape for operand in job.root.operands]
    if [shape[axis:] for shape in shapes] == [(1,), (1,)]:  # as the parts of complex numbers are
        first, second = job.root.operands
        return emit_box(job, first, shapes[0], lambda at, _: at, partner=second)
    for operand, shape in zip(job.root.operands, shapes, strict=True):

        def target(at: Position, _: Formula, start: int = start) -> Position:
            return (*at[:axis], at[axis] + start, *at[axis + 1 :])

        launches += emit_box(job, operand, shape, target)
        start += shape[axis]
    return launches


def emit_pad(job: Job) -> list[Launch]:
    (x, padding), low, result = job.root.operands, job.root.attrs["low"], job.root.tensor
    steps = [gap + 1 for gap in job.root.attrs["interior"]]
    axes = zip(job.region.nodes[x].tensor.shape, result.shape, low, steps, strict=True)
    # The elements that negative padding does not cut off.
    kept = [
        range(max(0, ceil_div(-before, step)), min(extent, ceil_div(padded - before, step)))
        for extent, padded, before, step in axes
    ]
    shape = tuple(map(len, kept))
    if 2 * math.prod(shape) >= result.size and not any(job.root.attrs["interior"]):
        return emit_whole(job, job.kernel.root)  # rather than write most of it twice

    def source(at: Position) -> Position:
        return tuple(index + part.start for index, part in zip(at, kept, strict=True))

    def target(at: Position, _: Formula) -> Position:
        return tuple(
            i * step + before for i, step, before in zip(source(at), steps, low, strict=True)
        )

    return emit_whole(job, padding) + emit_box(job, x, shape, target, source)


def emit_margins(job: Job) -> list[Launch]:
    """Fills a pad's result around the place of its operand."""
    (x, padding), low, whole = job.root.operands, job.root.attrs["low"], job.root.tensor.shape
    inner, launches = job.region.nodes[x].tensor.shape, []
    for axis, (before, after) in enumerate(zip(low, job.root.attrs["high"], strict=True)):
        for start, extent in ((0, before), (whole[axis] - after, after)):
            corner = (*low[:axis], start, *(0,) * (len(low) - axis - 1))

            def target(at: Position, _: Formula, corner: Ints = corner) -> Position:
                return tuple(index + offset for index, offset in zip(at, corner, strict=True))

            shape = (*inner[:axis], extent, *whole[axis + 1 :])
            launches += emit_box(job, padding, shape, target, lambda _: ())
    return launches


def emit_update(job: Job) -> list[Launch]:
    """Writes a dynamic_update_slice's update into a result that holds the old elements."""
    _, update, *starts = job.root.operands
    shape = job.region.nodes[update].tensor.shape

    def target(at: Position, formula: Formula) -> Position:
        return formula.offset_by(starts, at, shape, job.root.tensor.shape)

    return emit_box(job, update, shape, target, also_reads=starts)
