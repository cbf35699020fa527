"""Sequential reductions and scans with a body of their own: `reduce_with` and `cumulate`."""

from __future__ import annotations

from eqsat.codegen.llvm.assembler import Cell
from eqsat.codegen.math.formats import convert
from eqsat.codegen.nests.body import apply_body, assign, takes_vectors
from eqsat.codegen.nests.formula import Formula, interleave
from eqsat.codegen.nests.frame import Frame, Job, Launch, Point
from eqsat.codegen.nests.index import Index, flatten
from eqsat.codegen.nests.loops import Loop, Partition, axis_variables, points, vectorize
from eqsat.ir.axes import other_axes, pick

_WORTH_GATHERING = 6  # ops of a body, for which vectors pay even if each lane is loaded on its own


def emit_fold(job: Job) -> Launch:
    region, kernel, node = job.region, job.kernel, job.root
    (body,), is_running = node.attrs.regions, node.op == "cumulate"
    xs, inits = node.operands[: len(body.results)], node.operands[len(body.results) :]
    shape = region.nodes[xs[0]].tensor.shape
    axes = (node.attrs["axis"],) if is_running else tuple(sorted(node.attrs["axes"]))
    kept = axis_variables("i", pick(shape, other_axes(len(shape), axes)))
    reduced = axis_variables("r", pick(shape, axes))
    outer = [Index.of(axis) for axis in kept]
    position = interleave(outer, axes, [Index.of(axis) for axis in reduced])
    output = flatten(position, shape) if is_running else flatten(outer, [a.extent for a in kept])

    starts, terms = Formula(region, kernel), Formula(region, kernel)
    for x, init in zip(xs, inits, strict=True):
        starts.add_result(init, tuple(outer[: region.nodes[init].tensor.rank]))
        if 0 not in shape:
            terms.add_result(x, position)
    loops = list(map(Loop, kept))
    if takes_vectors(body) and terms.results:
        loops = vectorize(kept, terms, [output] * is_running, job.assembly.target, 1)
        if kept and body.op_count >= _WORTH_GATHERING and all(loop.width == 1 for loop in loops):
            widest = max(reversed(kept), key=lambda axis: axis.extent)
            lanes = min(
                widest.extent, *(job.assembly.target.lanes(t.dtype) for t in body.parameters)
            )
            loops = [Loop(axis, max(1, lanes) if axis == widest else 1) for axis in kept]

    partition, frame = Partition(loops, job.tasks), Frame(job)

    def store(point: Point, cells: list[Cell]) -> None:
        for pointer, cell in zip(frame.outputs, cells, strict=True):
            frame.store(pointer, output, point, convert(cell.get(), pointer.dtype))

    for point in points(frame, loops, Point(), partition.bounds(frame.task)):
        cells = [Cell(start.splat(point.lanes)) for start in frame.evaluate(starts, point)]
        for inner in points(frame, list(map(Loop, reduced)), point) if terms.results else ():
            totals = [cell.get() for cell in cells]
            assign(cells, apply_body(frame, body, totals + frame.evaluate(terms, inner)))
            if is_running:
                store(inner, cells)
        if not is_running:
            store(point, cells)
    return frame.launch(node.op, partition.pieces)
