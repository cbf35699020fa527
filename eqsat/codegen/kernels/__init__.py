"""A planned kernel (a `Job`) in, LLVM functions and how to call them (`Launch`es) out.

Start with `emit_kernel` below, which picks the generator, then `pointwise.py`, the simplest one,
`reduction.py` and `gemm/`. `catalog.py` emits equal kernels once; `band.py` runs several by blocks.
"""

from __future__ import annotations

from collections.abc import Collection

from eqsat.codegen.kernels import boxes
from eqsat.codegen.kernels.fold import emit_fold
from eqsat.codegen.kernels.gemm.kernel import emit_gemm
from eqsat.codegen.kernels.pointwise import emit_whole
from eqsat.codegen.kernels.reduction import emit_reduction
from eqsat.codegen.kernels.scatter import emit_scatter
from eqsat.codegen.kernels.top_k import emit_top_k
from eqsat.codegen.nests.frame import Job, Launch
from eqsat.codegen.schedule.fusion import gemm_shape, updated_operands


def emit_kernel(job: Job, in_place: Collection[int] = ()) -> list[Launch]:
    """Emits a kernel. `in_place` are the results of an update that need no copy of the operand."""
    root, copied = job.root, (p for p in range(updated_operands(job.root)) if p not in in_place)
    copies = [launch for part in copied for launch in emit_whole(job, root.operands[part], part)]
    match root.op:
        case "concatenate":
            return boxes.emit_concatenate(job)
        case "pad" if job.kernel.anchor is None:
            return boxes.emit_pad(job)
        case "dynamic_update_slice":
            return copies + boxes.emit_update(job)
        case "scatter_with":
            return copies + emit_scatter(job)
        case "reduce_with" | "cumulate":
            return [emit_fold(job)]
        case "top_k":
            return [emit_top_k(job)]
        case "small_matrices":  # this and the next are imported late, since few programs have them
            from eqsat.codegen.kernels.small_matrices import emit_small_matrices

            return [emit_small_matrices(job)]
        case "fourier":
            from eqsat.codegen.kernels.fourier import emit_fourier

            return [emit_fourier(job)]
        case "lapack":
            from eqsat.codegen.kernels.lapack import emit_lapack

            return copies + emit_lapack(job)
        case "sort" | "long_sort":
            from eqsat.codegen.kernels.sort import emit_long_sort, emit_sort

            return [emit_sort(job)] if root.op == "sort" else emit_long_sort(job)
    if job.kernel.anchor is None:
        return emit_whole(job, job.kernel.root)
    anchor = job.region.nodes[job.kernel.anchor]
    if shape := gemm_shape(anchor, job.region.operand_types(anchor)):
        margins = boxes.emit_margins(job) if root.op == "pad" else []
        return [*margins, emit_gemm(job, anchor, shape)]
    return [emit_reduction(job, anchor)]
