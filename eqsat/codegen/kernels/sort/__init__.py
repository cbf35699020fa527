"""Stable sorts: by radix if the comparator has a key and rows are long, and else by merging.

Each pass moves a row from one of two copies to the other. `emit_sort` gives whole rows to each
thread. `emit_long_sort` shares one row, so each of its passes is a launch of its own.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from eqsat.codegen.kernels.pointwise import emit_whole
from eqsat.codegen.kernels.sort.merge import merge_runs
from eqsat.codegen.kernels.sort.radix import RADIX, count_digits, distribute, first_places
from eqsat.codegen.llvm.assembler import INDEX
from eqsat.codegen.llvm.pointers import Pointer
from eqsat.codegen.llvm.values import Value
from eqsat.codegen.nests.formula import Formula
from eqsat.codegen.nests.frame import Frame, Job, Launch, Point
from eqsat.codegen.nests.index import Index, flatten
from eqsat.codegen.nests.loops import Bounds, Loop, Partition, axis_variables, ceil_div, points
from eqsat.codegen.schedule.arena import padded
from eqsat.ir.sort_keys import SortKey, sort_key
from eqsat.ir.types import parts_of

_SHORTEST_PER_DIGIT = 24  # in a shorter row, the tables of counts cost more than merging does


def emit_sort(job: Job) -> Launch:
    region, kernel, node = job.region, job.kernel, job.root
    shape, (comparator,) = region.nodes[node.operands[0]].tensor.shape, node.attrs.regions
    axes = axis_variables("i", shape)
    position, elements = tuple(map(Index.of, axes)), Formula(region, kernel)
    for operand in node.operands:
        elements.add_result(operand, position)
    along = axes.pop(node.attrs["axis"])
    length, key = along.extent, sort_key(comparator)
    key = key if key and length >= _SHORTEST_PER_DIGIT * key.bytes else None
    passes = key.bytes if key else (length - 1).bit_length()

    frame, rows = Frame(job), []
    digits, scratch_bytes = frame.scratch, padded(length) if key else 0
    for output in frame.outputs:
        rows.append((frame.scratch + scratch_bytes).to(output.dtype))
        scratch_bytes += padded(2 * length * output.dtype.bytes)
    whole = frame.index(0), frame.index(length)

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
            if key:
                counts = frame.allocate(f"[{RADIX} x i64]").to(INDEX)
                count_digits(frame, key, level, sources, whole, digits, counts)
                places = first_places(frame, counts, 1, frame.index(0))
                distribute(frame, sources, targets, whole, digits, places)
            else:
                merge_runs(frame, comparator, level, sources, targets, whole)
        for here in points(frame, [Loop(along)], point):
            for row, output in zip(rows, frame.outputs, strict=True):
                element = frame.load(row, Index.of(along) + passes % 2 * length, here)
                frame.store(output, flatten(position, shape), here, element)
    return frame.launch("sort", partition.pieces, scratch_bytes)


def emit_long_sort(job: Job) -> list[Launch]:
    """The results are the sorted operands, their second copies, the digits and their counts."""
    operands, length = job.root.operands, parts_of(job.root.type)[0].size
    key = sort_key(job.root.attrs.regions[0])
    passes = key.bytes if key else (length - 1).bit_length()
    first = passes % 2 * len(operands)  # so that the last pass ends in the first copies
    loads = [each for n, x in enumerate(operands) for each in emit_whole(job, x, first + n)]
    job = replace(job, kernel=job.kernel.part(job.region, []))
    sort = _radix_passes(job, key, length) if key else _merge_passes(job, passes, length)
    return [*loads, *sort]


def _copy(frame: Frame, count: int, passes_left: Value) -> Sequence[Pointer]:
    """The copy of the `count` operands that is current with so many passes to go."""
    pairs = zip(frame.outputs[:count], frame.outputs[count:], strict=False)
    return [first.unless((passes_left & 1) > 0, second) for first, second in pairs]


def _piece(frame: Frame, size: int, length: int) -> Bounds:
    start = frame.task * size
    return start, (start + size).intrinsic("umin", length)


def _radix_passes(job: Job, key: SortKey, length: int) -> Iterator[Launch]:
    size = ceil_div(length, min(job.tasks, parts_of(job.root.type)[-1].size // RADIX))
    pieces, count = ceil_div(length, size), len(job.root.operands)
    for level in range(key.bytes):
        frame = Frame(job)
        *_, digits, counts = frame.outputs
        sources, piece = (
            _copy(frame, count, frame.index(key.bytes - level)),
            _piece(frame, size, length),
        )
        own = counts + frame.task * RADIX
        count_digits(frame, key, frame.index(level), sources, piece, digits, own)
        yield frame.launch("count_digits", pieces)

        frame, parity = Frame(job), (key.bytes - level) % 2
        *_, digits, counts = frame.outputs
        sources, targets = (_copy(frame, count, frame.index(left)) for left in (parity, 1 - parity))
        places = first_places(frame, counts, pieces, frame.task)
        distribute(frame, sources, targets, _piece(frame, size, length), digits, places)
        yield frame.launch("distribute", pieces)


def _merge_passes(job: Job, passes: int, length: int) -> Iterator[Launch]:
    """Each task first sorts a piece. Then there is a task for each two runs that are left."""
    local, count = max(1, passes - (job.tasks - 1).bit_length()), len(job.root.operands)
    for start, stop in [(0, local), *((level, level + 1) for level in range(local, passes))]:
        frame = Frame(job)
        with frame.loop(start, stop) as level:
            sources, targets = (_copy(frame, count, level + passes + n) for n in range(2))
            piece = _piece(frame, 1 << stop, length)
            merge_runs(frame, job.root.attrs.regions[0], level, sources, targets, piece)
        yield frame.launch("merge", ceil_div(length, 1 << stop))
