"""Kernels for small matrices, with one matrix of the batch in each vector lane.

The algorithms select where scalar code would branch. Start with `lanes.py`.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from eqsat.codegen.kernels.small_matrices import elimination, jacobi, reflections
from eqsat.codegen.kernels.small_matrices.lanes import Lanes
from eqsat.codegen.nests.frame import Job, Launch

_ROUTINES: dict[str, Callable[[Lanes], None]] = {
    "cholesky": elimination.cholesky,
    "triangular_solve": elimination.triangular_solve,
    "lu": elimination.lu,
    "householder": reflections.householder,
    "householder_product": reflections.householder_product,
    "eigh": partial(jacobi.eigh, has_vectors=True),
    "eigvalsh": partial(jacobi.eigh, has_vectors=False),
    "svd": partial(jacobi.svd, has_vectors=True),
    "svdvals": partial(jacobi.svd, has_vectors=False),
}


def emit_small_matrices(job: Job) -> Launch:
    routine = job.root.attrs["routine"]
    # Rotations wait for their square roots, so unrolling gains them little.
    lanes = Lanes(job, most_unrolled=16 if routine.startswith(("eig", "svd")) else 36)
    with lanes.each_group():
        _ROUTINES[routine](lanes)
    return lanes.frame.launch(routine, lanes.tasks)
