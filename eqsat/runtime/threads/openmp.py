"""Lets a program run on the OpenMP threads of the library that calls it.

After a parallel region those spin for some milliseconds, and take half of each core from any other
pool. So where eager ops and compiled ones alternate, both should have the same threads.
A forked process has its own: GNU's runtime would wait there for the threads of the parent.
"""

from __future__ import annotations

import ctypes
import os
import sys
from collections.abc import Callable
from functools import cache
from importlib.resources import files
from pathlib import Path

from eqsat.runtime import jit
from eqsat.runtime.threads.pool import MOST_BORROWED, shared_pool

_IMPORTS = "GOMP_parallel", "omp_get_thread_num"
_FORKED_WITHOUT_EXEC = 0x40  # Linux's PF_FORKNOEXEC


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
        return threads == self._team_size() <= MOST_BORROWED and os.getpid() == self._process


@cache
def openmp_threads(path: str, team_size: Callable[[], int]) -> OpenMpThreads | None:
    """Those of the loaded library at `path`, or None if they cannot be borrowed."""
    if _may_be_forked():
        return None
    library = ctypes.CDLL(path)
    if not all(hasattr(library, name) for name in _IMPORTS):
        return None
    return jit.immortal(OpenMpThreads(library, team_size))


def _may_be_forked() -> bool:
    """The kernel is asked, since the fork may have come before eqsat was imported."""
    if sys.platform != "linux":
        return False
    try:
        flags = Path("/proc/self/stat").read_bytes().rpartition(b") ")[2].split()[6]
    except OSError:
        return True
    return bool(int(flags) & _FORKED_WITHOUT_EXEC)
