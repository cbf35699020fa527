"""The FFT kernel, with one transform of the batch in each vector lane.

A group of transforms is read into scratch memory, transformed there in place, and written out in
natural order. Only the reading has fused ops. The rest is calls of functions that a program's
transforms share: `passes.py` has the arithmetic, and `transfers.py` the copies. The radices and
tables come from `lowering/fourier/plan.py`.
"""

from __future__ import annotations

from eqsat.codegen.kernels.fourier import passes
from eqsat.codegen.kernels.fourier.passes import Elements
from eqsat.codegen.kernels.fourier.transfers import Transfers
from eqsat.codegen.kernels.small_matrices.numbers import Number
from eqsat.codegen.llvm.values import constant
from eqsat.codegen.lowering.fourier import plan
from eqsat.codegen.nests.frame import Frame, Job, Launch

_TASKS_PER_SHARE = 4  # groups are few and long, so finer tasks balance the load


def emit_fourier(job: Job) -> Launch:
    """The operands are the parts of an [outer, length, batch] tensor, and the plan's two tables."""
    frame, kind = Frame(job), job.root.attrs["routine"]
    factors, places = (frame.inputs[job.kernel.inputs.index(x)] for x in job.root.operands[-2:])
    transfers, length = Transfers(job, frame, places), job.root.attrs["options"]["length"]
    radices, own_factors = plan.radices_of(length), factors + 2 * plan.pass_entries(length)

    def transform(data: Elements) -> None:
        if kind == "IRFFT":
            passes.join_halves(frame, data, length, own_factors)
        elif kind.endswith("CHIRP"):
            with frame.loop(transfers.results, length) as j:
                (data + j).set(Number((constant(frame, factors.dtype, 0).splat(data.lanes),) * 2))
            passes.decimate(frame, data, radices, factors)
            passes.filter_spectrum(frame, data, length, own_factors, places)
            data += length
        passes.decimate(frame, data, radices, factors, is_halved=kind == "HALF")
        if kind == "RFFT":
            passes.split_halves(frame, data, length, own_factors, places)
        elif kind == "HALF":
            with (
                frame.loop(0, transfers.results) as k,
                frame.when(k % radices[0] > radices[0] // 2),
            ):
                mirrored = data + passes.place_of(places, k)
                mirrored.set(mirrored.get().conjugate())

    tasks = min(job.tasks * _TASKS_PER_SHARE if job.tasks > 1 else 1, transfers.groups)
    start, stop = ((frame.task + n) * transfers.groups // tasks for n in (0, 1))
    with frame.loop(start, stop) as number:
        group = transfers.group(number)
        transfers.read(group)
        for data, _ in transfers.each_vector(group):
            transform(Elements(data, transfers.lanes))
        transfers.write(group)
    return frame.launch("fourier", tasks, transfers.scratch_bytes)
