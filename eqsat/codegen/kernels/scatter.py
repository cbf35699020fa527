"""Scatter, into results that hold the old elements. It is serial, to keep the updates in order."""

from __future__ import annotations

from dataclasses import replace

from eqsat.codegen.llvm.assembler import INDEX
from eqsat.codegen.llvm.values import Value, constant
from eqsat.codegen.math.formats import convert
from eqsat.codegen.nests.body import apply_body, takes_vectors
from eqsat.codegen.nests.formula import Formula, indexed_positions
from eqsat.codegen.nests.frame import Frame, Job, Launch, Point
from eqsat.codegen.nests.index import Index, flatten
from eqsat.codegen.nests.loops import Loop, axis_variables, points
from eqsat.ir.ops.indexing import Indexing
from eqsat.ir.types import DType


def emit_scatter(job: Job) -> list[Launch]:
    region, node = job.region, job.root
    (body,), numbers = node.attrs.regions, Indexing.of(node.attrs)
    indices, *updates = node.operands[len(body.results) :]
    shape, slices = (region.nodes[value].tensor.shape for value in (node.operands[0], updates[0]))
    if 0 in slices:
        return []
    kernel = job.kernel.part(region, [indices, *updates])
    axes = axis_variables("i", slices)
    position = tuple(map(Index.of, axes))
    offsets, entries = indexed_positions(
        numbers, position, len(shape), region.nodes[indices].tensor.rank
    )
    starts, news = Formula(region, kernel), Formula(region, kernel)
    for entry in entries:
        starts.add_result(indices, entry)
    for update in updates:
        news.add_result(update, position)

    loops = list(map(Loop, axes))
    # Lanes within one window never collide.
    along = dict(zip(numbers.window, numbers.spanned(len(shape)), strict=True)).get(len(axes) - 1)
    if takes_vectors(body) and along is not None:
        lanes = min(job.assembly.target.lanes(step.dtype) for step in news.steps)
        loops[-1] = Loop(axes[-1], min(lanes, slices[-1]))
    frame = Frame(replace(job, kernel=kernel))

    def apply_if_inside(point: Point) -> Value:
        """Applies the update if all lanes are in bounds, and returns whether they were."""
        place, inside = list(offsets), constant(frame, DType.i1, True)
        for axis, start in zip(numbers.index_map, frame.evaluate(starts, point), strict=True):
            # A negative sum wraps to a large one. Only an unsigned start could wrap back in.
            wide = convert(start, INDEX)
            wide = wide if start.dtype.is_signed else wide.intrinsic("umin", shape[axis])
            offset = offsets[axis].substitute(point.binding)
            first = wide + frame.offset(offset.substitute({point.lane: Index()}))
            lane = Index.of(point.lane) * (axis == along)
            inside &= first < shape[axis] - lane.largest
            place[axis] = frame.counter(first, shape[axis] - lane.largest) + lane
        with frame.when(inside):
            output = flatten(place, shape)
            olds = [frame.load(pointer, output, point) for pointer in frame.outputs]
            results = apply_body(frame, body, olds + frame.evaluate(news, point))
            for pointer, result in zip(frame.outputs, results, strict=True):
                frame.store(pointer, output, point, result)
        return inside

    for point in points(frame, loops, Point()):
        inside = apply_if_inside(point)
        if point.lanes > 1 and along in numbers.index_map:  # a part of it may be in bounds
            with frame.when(~inside), frame.loop(0, point.lanes) as lane:
                apply_if_inside(point.pinned(point.lane, frame.counter(lane, point.lanes)))
    return [frame.launch("scatter", 1)]
