"""One generator for each kind of loop nest."""

from __future__ import annotations

from eqsat.codegen.assembler import Assembly
from eqsat.codegen.estimate import kernel_time
from eqsat.codegen.frame import Launch
from eqsat.codegen.kernels.gemm import emit_gemm
from eqsat.codegen.kernels.pointwise import emit_pointwise
from eqsat.codegen.kernels.reduction import emit_reduction
from eqsat.codegen.plan import Kernel, is_gemm
from eqsat.ir.graph import Region
from eqsat.ir.ops.contraction import DotShape

_SHORTEST_TASK = 3000.0  # nanoseconds; handing a task to a spinning thread takes a few hundred
_TASKS_PER_THREAD = 4  # so that a thread that starts late or runs slowly holds up little


def emit_kernel(assembly: Assembly, region: Region, kernel: Kernel, threads: int) -> Launch:
    most = _TASKS_PER_THREAD * threads if threads > 1 else 1
    tasks = max(1, min(most, int(kernel_time(region, kernel) / _SHORTEST_TASK)))
    if kernel.anchor is None:
        return emit_pointwise(assembly, region, kernel, tasks)
    anchor = region.nodes[kernel.anchor]
    if anchor.op == "dot":
        lhs, rhs = (region.nodes[operand].tensor for operand in anchor.operands)
        shape = DotShape.of(lhs, rhs, anchor.attrs)
        if is_gemm(shape, anchor.tensor.dtype):
            return emit_gemm(assembly, region, kernel, anchor, shape, tasks)
    return emit_reduction(assembly, region, kernel, anchor, tasks)
