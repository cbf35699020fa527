"""Scatter, into results that hold the old elements.

The updates of one element apply in order, so no two tasks may touch the same element. Tasks either
take parts of a leading axis along which updates cannot collide, or each owns a range of the result
and skips the windows that fall outside it.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace

from eqsat.codegen.llvm.assembler import INDEX
from eqsat.codegen.llvm.values import Value, constant
from eqsat.codegen.math.formats import convert
from eqsat.codegen.nests.body import apply_body, takes_vectors
from eqsat.codegen.nests.formula import Formula, indexed_positions
from eqsat.codegen.nests.frame import Frame, Job, Launch, Point
from eqsat.codegen.nests.index import Index, flatten
from eqsat.codegen.nests.loops import Loop, Partition, axis_variables, ceil_div, points
from eqsat.ir.axes import other_axes
from eqsat.ir.ops.indexing import Indexing
from eqsat.ir.types import DType

_SMALLEST_OWNED_WINDOW = 128  # bytes; a smaller one takes no longer to apply than to skip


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
    frame = Frame(replace(job, kernel=kernel), streams=True)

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

    separate = _separate_axes(numbers, len(shape), len(slices), region.nodes[indices].tensor.rank)
    leading = next((a for a, n in enumerate(slices) if n > 1 and a not in separate), len(slices))
    partition = Partition(loops[:leading], job.tasks)
    depth = 1 + max(other_axes(len(slices), numbers.window), default=-1)  # of the loops that pick
    window_bytes = math.prod(slices[depth:]) * frame.outputs[0].dtype.bytes
    indexed = (axis for axis in numbers.index_map if axis in numbers.collapsed)
    owned = max(indexed, key=shape.__getitem__, default=None)
    owners = 1 if owned is None else min(job.threads, job.tasks, shape[owned])
    owners = owners if owners > partition.pieces and window_bytes >= _SMALLEST_OWNED_WINDOW else 0

    def own_points() -> Iterator[Point]:
        if owned is None or not owners:
            yield from points(frame, loops, Point(), partition.bounds(frame.task))
            return
        share = ceil_div(shape[owned], owners)
        for window in points(frame, loops[:depth], Point()):
            start = frame.evaluate(starts, window)[numbers.index_map.index(owned)]
            with frame.when(convert(start, INDEX) - frame.task * share < share):
                yield from points(frame, loops[depth:], window)

    for point in own_points():
        inside = apply_if_inside(point)
        if point.lanes > 1 and along in numbers.index_map:  # a part of it may be in bounds
            with frame.when(~inside), frame.loop(0, point.lanes) as lane:
                apply_if_inside(point.pinned(point.lane, frame.counter(lane, point.lanes)))
    return [frame.launch("scatter", owners or partition.pieces)]


def _separate_axes(numbers: Indexing, rank: int, updates_rank: int, indices_rank: int) -> set[int]:
    """The axes of the updates that are axes of the result too, whatever the indices are."""
    picks = zip(
        other_axes(updates_rank, numbers.window), numbers.picking(indices_rank), strict=True
    )
    spans = zip(numbers.window, numbers.spanned(rank), strict=True)
    batch = {axis for axis, followed in picks if followed in numbers.batch[1]}
    return batch | {axis for axis, spanned in spans if spanned not in numbers.index_map}
