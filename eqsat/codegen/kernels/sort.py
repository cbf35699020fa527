"""A stable merge sort of each row, which stays in bounds whatever the comparator answers."""

from __future__ import annotations

from collections.abc import Sequence

from eqsat.codegen.llvm.assembler import INDEX, Cell
from eqsat.codegen.llvm.pointers import Pointer
from eqsat.codegen.llvm.values import Value
from eqsat.codegen.math.formats import convert
from eqsat.codegen.nests.body import apply_body
from eqsat.codegen.nests.formula import Formula
from eqsat.codegen.nests.frame import Frame, Job, Launch, Point
from eqsat.codegen.nests.index import Index, flatten
from eqsat.codegen.nests.loops import Loop, Partition, axis_variables, points
from eqsat.codegen.schedule.arena import padded
from eqsat.ir.graph import Region


def emit_sort(job: Job) -> Launch:
    region, kernel, node = job.region, job.kernel, job.root
    shape = region.nodes[node.operands[0]].tensor.shape
    axes = axis_variables("i", shape)
    position, elements = tuple(map(Index.of, axes)), Formula(region, kernel)
    for operand in node.operands:
        elements.add_result(operand, position)
    along = axes.pop(node.attrs["axis"])
    length, passes = along.extent, (along.extent - 1).bit_length()

    # Each operand has room for two copies of a row, and each pass merges one into the other.
    frame, scratch_bytes, rows = Frame(job), 0, []
    for output in frame.outputs:
        rows.append((frame.scratch + scratch_bytes).to(output.dtype))
        scratch_bytes += padded(2 * length * output.dtype.bytes)

    loops = list(map(Loop, axes))
    partition = Partition(loops, job.tasks)
    for point in points(frame, loops, Point(), partition.bounds(frame.task)):
        for here in points(frame, [Loop(along)], point):
            for row, element in zip(rows, frame.evaluate(elements, here), strict=True):
                frame.store(row, Index.of(along), here, element)
        with frame.loop(0, passes) as level:
            sources, targets = (
                [row + (half & 1) * length for row in rows] for half in (level, level + 1)
            )
            _merge_runs(
                frame, node.attrs.regions[0], sources, targets, length, level.like(1) << level
            )
        for here in points(frame, [Loop(along)], point):
            for row, output in zip(rows, frame.outputs, strict=True):
                element = frame.load(row, Index.of(along) + passes % 2 * length, here)
                frame.store(output, flatten(position, shape), here, element)
    return frame.launch("sort", partition.pieces, scratch_bytes)


def _merge_runs(
    frame: Frame,
    comparator: Region,
    sources: Sequence[Pointer],
    targets: Sequence[Pointer],
    length: int,
    run: Value,
) -> None:
    with frame.loop(0, (run * 2 + (length - 1)) // (run * 2)) as pair:
        start = pair * run * 2
        middle, end = ((start + run * runs).intrinsic("umin", length) for runs in (1, 2))
        left, right = Cell(start), Cell(middle)
        with frame.loop(start, end) as place:
            i, j = left.get(), right.get()
            heads = [
                [(x + at.intrinsic("umin", length - 1)).load() for at in (j, i)] for x in sources
            ]
            (precedes,) = apply_body(frame, comparator, [head for both in heads for head in both])
            takes_right = i.equals(middle) | (precedes & (j < end))
            for target, both in zip(targets, heads, strict=True):
                (target + place).store(takes_right.select(*both))
            left.set(i + convert(~takes_right, INDEX))
            right.set(j + convert(takes_right, INDEX))
