"""The FFT kernel, with one transform of the batch in each vector lane.

A group of transforms is read into scratch memory, transformed there in place, and written out in
natural order. Only the reading has fused ops. The rest is calls of functions that a program's
transforms share: `passes.py` has the arithmetic, and `transfers.py` the copies. The radices and
tables come from `lowering/fourier/plan.py`.
"""

from __future__ import annotations

import math

from eqsat.codegen.kernels.fourier import passes
from eqsat.codegen.kernels.fourier.transfers import Transfers
from eqsat.codegen.llvm.pointers import Pointer
from eqsat.codegen.nests.frame import Frame, Job, Launch


def emit_fourier(job: Job) -> Launch:
    """The operands are the parts of an [outer, length, batch] tensor, and the plan's two tables."""
    frame, kind = Frame(job), job.root.attrs["routine"]
    radices = job.root.attrs["options"]["radices"]
    twiddles, places = (frame.inputs[job.kernel.inputs.index(x)] for x in job.root.operands[-2:])
    transfers, length = Transfers(job, frame, places), math.prod(radices)
    lanes = transfers.lanes

    def transform(data: Pointer) -> None:
        if kind == "IRFFT":
            passes.join_halves(frame, data, lanes, length, twiddles)
        own = twiddles + (0 if kind == "FFT" else 2 * (length // 2 + 1))
        passes.decimate(frame, data, lanes, radices, own)
        if kind == "RFFT":
            passes.split_halves(frame, data, lanes, length, twiddles, places)

    tasks = min(job.tasks, transfers.groups)
    start, stop = ((frame.task + n) * transfers.groups // tasks for n in (0, 1))
    with frame.loop(start, stop) as number:
        group = transfers.group(number)
        transfers.read(group)
        for data, _ in transfers.each_vector(group):
            transform(data)
        transfers.write(group)
    return frame.launch("fourier", tasks, transfers.scratch_bytes)
