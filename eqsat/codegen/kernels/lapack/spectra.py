"""Eigenvalues and singular values by LAPACK's divide-and-conquer drivers, one call a matrix.

Work space is planned when compiling: the drivers' documented minimum, and room for their blocks.
"""

from __future__ import annotations

from eqsat.codegen.kernels.lapack.calls import LapackFrame, Matrix
from eqsat.codegen.llvm.pointers import Pointer
from eqsat.codegen.nests.frame import Job, Launch
from eqsat.codegen.schedule.arena import padded

_BLOCK = 64  # the largest that LAPACK uses
# The library's threads spin long after a call, so it gets them only for one that is longer still.
_FEWEST_STEPS_FOR_THREADS = 1e8


def _library_threads(job: Job, frame: LapackFrame) -> int:
    is_long = frame.count == 1 and job.root.attrs["steps"] >= _FEWEST_STEPS_FOR_THREADS
    return job.threads if is_long else 1


def _work_space(
    frame: LapackFrame, numbers: int, reals: int, integers: int
) -> tuple[list[Pointer], int]:
    """An array of each kind, and the bytes of all three."""
    sizes = numbers * frame.parts * frame.dtype.bytes, reals * frame.dtype.bytes, 4 * integers
    arrays, total = [], 0
    for size in sizes:
        arrays.append(frame.scratch + total)
        total += padded(size)
    return arrays, total


def _for_blocks(extent: int) -> int:
    return _BLOCK * (extent + _BLOCK + 1)


def eigh(job: Job, lower: bool, job_letter: str) -> list[Launch]:
    frame = LapackFrame(job)
    n = frame.rows
    square = n * n if job_letter == "V" else 0
    reals, integers = (1 + 5 * n + 2 * square) * frame.is_complex, 3 + 5 * n
    numbers = 1 + 6 * n + (1 if frame.is_complex else 2) * square + _for_blocks(n)
    (work, real_work, integer_work), scratch_bytes = _work_space(frame, numbers, reals, integers)
    with frame.each_piece(threads=_library_threads(job, frame)) as (matrix, _):
        a, values = frame.result(0, matrix), frame.result(1, matrix, is_real=True)
        frame.lapack(
            "heevd" if frame.is_complex else "syevd",
            *(job_letter, "L" if lower else "U", n, a, values.start, work, numbers),
            *([real_work, reals] if frame.is_complex else []),
            *(integer_work, integers, frame.result(2, matrix).start),
        )
    return [frame.launch("eigh", frame.tasks_for(frame.count), scratch_bytes)]


def svd(job: Job, full: bool | None = None) -> list[Launch]:
    """Without vectors if `full` is None."""
    frame = LapackFrame(job)
    short, long = sorted((frame.rows, frame.columns))
    square = 0 if full is None else short * short
    reals = (7 * short + 5 * square + (2 * short * long if square else 0)) * frame.is_complex
    numbers = (
        10 * short + long + (1 if frame.is_complex else 4) * square + _for_blocks(short + long)
    )
    (work, real_work, integer_work), scratch_bytes = _work_space(frame, numbers, reals, 8 * short)
    with frame.each_piece(threads=_library_threads(job, frame)) as (matrix, _):
        a, values = frame.result(0, matrix), frame.result(1, matrix, is_real=True)
        if full is None:
            letter, vectors = "N", [Matrix(work, 1, 1, frame.parts)] * 2
        else:
            letter, vectors = "A" if full else "S", [frame.result(n, matrix) for n in (2, 3)]
        frame.lapack(
            "gesdd",
            *(letter, frame.rows, frame.columns, a, values.start, *vectors, work, numbers),
            *([real_work] if frame.is_complex else []),
            *(integer_work, frame.result(len(frame.outputs) - 1, matrix).start),
        )
    return [frame.launch("svd", frame.tasks_for(frame.count), scratch_bytes)]
