"""A GEMM's epilogue: the fused consumers, applied to each strip of C as soon as it is finished."""

from __future__ import annotations

from eqsat.codegen.kernels.gemm.blocking import Blocking
from eqsat.codegen.kernels.gemm.symmetry import Squares
from eqsat.codegen.llvm.values import Value, vector_of
from eqsat.codegen.nests.formula import Formula
from eqsat.codegen.nests.frame import Frame, Job, Point
from eqsat.codegen.nests.index import Index, flatten, unflatten
from eqsat.codegen.nests.loops import Bounds
from eqsat.ir.types import DType


def emit_epilogue(
    job: Job, plan: Blocking, squares: Squares | None, dtype: DType, c_stride: int
) -> str:
    """Defines a kernel function that takes a strip of C as scratch, and then the strip's number."""
    epilogue = _Epilogue(job, plan, dtype, c_stride)
    frame = epilogue.frame
    strip, (point, _, columns) = frame.index_parameter(), plan.block(frame)
    epilogue.finish(point, strip, squares.computed_panels(strip, columns) if squares else columns)
    if squares:
        epilogue.mirror(point, strip, squares.mirrored_panels(strip, columns))
    return frame.assembly.define(frame, "epilogue")


class _Epilogue:
    def __init__(self, job: Job, plan: Blocking, dtype: DType, c_stride: int) -> None:
        self.frame = Frame(job)
        self.frame.merges_freely = True
        self._plan, self._c, self._c_stride = plan, self.frame.scratch.to(dtype), c_stride
        axes = plan.batch, plan.strips.axis, plan.panels.axis
        element = flatten(list(map(Index.of, axes)), [axis.extent for axis in axes])
        is_padded = job.root.op == "pad"
        value = job.root.operands[0] if is_padded else job.kernel.root
        position = unflatten(element, job.region.nodes[value].tensor.shape)
        self._formula, self._output = Formula(job.region, job.kernel), element
        self._formula.add_result(value, position)
        if is_padded:
            shifted = [at + low for at, low in zip(position, job.root.attrs["low"], strict=True)]
            self._output = flatten(shifted, job.root.tensor.shape)

    def finish(self, point: Point, strip: Value, columns: Bounds) -> None:
        frame, strips, panels = self.frame, self._plan.strips, self._plan.panels
        first = strip * strips.width
        with frame.loop(first, (first + strips.width).intrinsic("umin", strips.axis.extent)) as row:
            in_row = point.at(strips.axis, frame.counter(row, strips.axis.extent))
            c = self._c + (row - first) * self._c_stride
            for panel, lanes in panels.each(frame, columns):
                product = (c + (frame.offset(panel) - columns[0]) * panels.width).load(lanes)
                self._store(in_row.at(panels.axis, panel * panels.width, lanes), product)

    def mirror(self, point: Point, strip: Value, columns: Bounds) -> None:
        """Finishes these panels of a strip once more, as columns of a symmetric C."""
        frame, strips, panels = self.frame, self._plan.strips, self._plan.panels
        m, start, stop = strips.axis, columns[0] * panels.width, columns[1] * panels.width
        top = frame.counter(strip, strips.steps) * strips.width
        height = (frame.index(m.extent) - frame.offset(top)).intrinsic("umin", strips.width)
        for lanes in sorted({strips.width, strips.last_width}):
            with frame.when(height.equals(lanes)), frame.loop(start, stop) as column:
                c = self._c + (column - start)
                product = vector_of([(c + row * self._c_stride).load() for row in range(lanes)])
                here = point.at(m, frame.counter(column, m.extent)).at(panels.axis, top, lanes)
                self._store(here, product)

    def _store(self, point: Point, product: Value) -> None:
        (value,) = self.frame.evaluate(self._formula, point, product)
        self.frame.store(self.frame.outputs[0], self._output, point, value)
