"""Kernels for large matrices, which call SciPy's BLAS and LAPACK. Start with `calls.py`.

Our pool's threads share the work out, and each calls the library on one thread.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from eqsat.codegen.kernels.lapack import factorizations, solves, spectra
from eqsat.codegen.nests.frame import Job, Launch

_ROUTINES: dict[str, Callable[..., list[Launch]]] = {
    "cholesky": factorizations.cholesky,
    "lu": factorizations.lu,
    "householder": factorizations.householder,
    "triangular_solve": solves.triangular_solve,
    "block_reflectors": solves.block_reflectors,
    "reflect": solves.reflect,
    "eigh": partial(spectra.eigh, job_letter="V"),
    "eigvalsh": partial(spectra.eigh, job_letter="N"),
    "svd": spectra.svd,
    "svdvals": spectra.svd,
}


def emit_lapack(job: Job) -> list[Launch]:
    options = dict(job.root.attrs["options"])
    del options["is_complex"]
    return _ROUTINES[job.root.attrs["routine"]](job, **options)
