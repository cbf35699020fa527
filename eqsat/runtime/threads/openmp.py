"""Lets a program run on the OpenMP threads of the library that calls it.

After a parallel region those spin for some milliseconds, and take half of each core from any other
pool. So where eager ops and compiled ones alternate, both should have the same threads.
"""

from __future__ import annotations

import ctypes
import os
from collections.abc import Callable
from functools import cache
from importlib.resources import files

from eqsat.runtime import jit
from eqsat.runtime.threads.pool import MOST_BORROWED, shared_pool

_IMPORTS = "GOMP_parallel", "omp_get_thread_num"


class OpenMpThreads:
    def __init__(self, library: ctypes.CDLL, team_size: Callable[[], int]) -> None:
        source = (files(__package__) / "openmp.ll").read_text(encoding="utf-8")
        imports = {
            name: ctypes.cast(library[name], ctypes.c_void_p).value or 0 for name in _IMPORTS
        }
        objects = jit.compile_modules([source], jit.host_target())
        self._code = jit.load(objects, ["run_on_team"], imports)
        self.pool = shared_pool().borrowing(self._code["run_on_team"])
        self._team_size, self._process = team_size, os.getpid()

    def can_lend(self, threads: int) -> bool:
        # After a fork, GNU's runtime would wait for the threads of the parent.
        return threads == self._team_size() <= MOST_BORROWED and os.getpid() == self._process


@cache
def openmp_threads(path: str, team_size: Callable[[], int]) -> OpenMpThreads | None:
    """Those of the loaded library at `path`, or None if it does not use OpenMP."""
    library = ctypes.CDLL(path)
    if not all(hasattr(library, name) for name in _IMPORTS):
        return None
    return jit.immortal(OpenMpThreads(library, team_size))
