"""Top-k of each row by insertion. Once the list is full, most elements cost one test."""

from __future__ import annotations

from eqsat.codegen.llvm.assembler import Cell
from eqsat.codegen.llvm.pointers import Pointer
from eqsat.codegen.llvm.values import Value
from eqsat.codegen.math.formats import convert, total_order_key
from eqsat.codegen.nests.formula import Formula
from eqsat.codegen.nests.frame import Frame, Job, Launch, Point
from eqsat.codegen.nests.index import Index, flatten
from eqsat.codegen.nests.loops import Loop, Partition, axis_variables, points
from eqsat.ir.types import DType


def emit_top_k(job: Job) -> Launch:
    (operand,), k = job.root.operands, job.root.attrs["k"]
    *rows, along = axis_variables("i", job.region.nodes[operand].tensor.shape)
    element, frame = Formula(job.region, job.kernel), Frame(job, streams=True)
    element.add_result(operand, tuple(map(Index.of, (*rows, along))))
    start = flatten([Index.of(axis) for axis in rows], [axis.extent for axis in rows]) * k

    loops = list(map(Loop, rows))
    partition = Partition(loops, job.tasks)
    for row in points(frame, loops, Point(), partition.bounds(frame.task)):
        values, indices = (p + frame.offset(start.substitute(row.binding)) for p in frame.outputs)
        for point in points(frame, [Loop(along)], row):
            (x,), number = frame.evaluate(element, point), frame.offset(point.binding[along])
            _insert(frame, values, indices, k, x, number)
    return frame.launch("top_k", partition.pieces)


def _key(x: Value) -> Value:
    return total_order_key(x) if x.dtype.is_float else x


def _insert(
    frame: Frame, values: Pointer, indices: Pointer, k: int, x: Value, number: Value
) -> None:
    """An insertion-sort step: `x` starts past the list's end, and is dropped if it stays at k."""
    place = Cell(number.intrinsic("umin", k))

    def moves_up() -> Value:
        above = (values + (place.get().intrinsic("umax", 1) - 1)).load()
        return (place.get() > 0) & (_key(x) > _key(above))

    with frame.as_long_as(moves_up):
        at = place.get()
        with frame.when(at < k):
            for column in (values, indices):
                (column + at).store((column + (at - 1)).load())
        place.set(at - 1)
    with frame.when(place.get() < k):
        (values + place.get()).store(x)
        (indices + place.get()).store(convert(number, DType.i32))
