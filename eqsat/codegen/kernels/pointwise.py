"""Kernels in which each element of the result is a formula of its own."""

from __future__ import annotations

from eqsat.codegen.assembler import Assembly
from eqsat.codegen.formula import root_formula
from eqsat.codegen.frame import Frame, Launch, Point
from eqsat.codegen.index import Index, flatten
from eqsat.codegen.loops import Partition, axis_variables, merge_axes, points, vectorize
from eqsat.codegen.plan import Kernel
from eqsat.ir.graph import Region

_UNROLL = 2  # two independent chains hide most of a polynomial's latency


def emit_pointwise(assembly: Assembly, region: Region, kernel: Kernel, tasks: int) -> Launch:
    shape = region.nodes[kernel.root].tensor.shape
    axes = axis_variables("i", shape)
    output = flatten([Index.of(axis) for axis in axes], shape)
    formula = root_formula(region, kernel, output)
    axes, renaming = merge_axes(axes, [output, *formula.indices])
    formula.rename(renaming)
    output = output.substitute(renaming)

    loops = vectorize(axes, formula, [output], assembly.target, _UNROLL)
    partition = Partition(loops, tasks)
    frame = Frame(assembly, region, kernel)
    for point in points(frame, loops, Point(), partition.bounds(frame.task)):
        frame.store(frame.output, output, point, *frame.evaluate(formula, point))
    return Launch(assembly.define(frame, "pointwise"), partition.pieces)
