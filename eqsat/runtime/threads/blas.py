"""Lets a program run on the threads of SciPy's OpenBLAS while those are awake.

After a threaded call they spin for 0.1 s without yielding, and take half of each core from any
other pool. Asleep, they are left so, since they would spin again after the program.
"""

from __future__ import annotations

import ctypes
import math
import sys
import threading
import time
from functools import cache
from pathlib import Path

from eqsat.runtime.lapack import blas_library, thread_controls
from eqsat.runtime.threads.pool import MOST_BORROWED, shared_pool

_SECONDS_BETWEEN_LOOKS = 0.002  # a look takes some 20 µs
_JOB = ctypes.CFUNCTYPE(None, ctypes.c_void_p)


class BlasThreads:
    def __init__(self, library: ctypes.CDLL, count: int) -> None:
        self._run = library.gotoblas_pthread
        self._count = count
        self.pool = shared_pool().borrowing(ctypes.cast(self._run, ctypes.c_void_p).value or 0)
        self._status: Path | None = None
        self._is_awake, self._looked = False, -math.inf

    def can_lend(self, threads: int) -> bool:
        # Another thread could raise the library's setting. A task's call of BLAS would then wait
        # for the very thread that it runs on.
        if threads > self._count or threading.active_count() > 1:
            return False
        if (now := time.monotonic()) > self._looked + _SECONDS_BETWEEN_LOOKS:
            self._is_awake, self._looked = self._first_is_running(), now
        return self._is_awake

    def _first_is_running(self) -> bool:
        self._status = self._status or self._status_of_first()
        try:
            return self._status.read_bytes().rpartition(b") ")[2].startswith(b"R")
        except OSError:
            self._status = None  # a fork replaces the threads
            return False

    def _status_of_first(self) -> Path:
        caller, ids = threading.get_native_id(), set[int]()
        self._run(2, _JOB(lambda _: ids.add(threading.get_native_id())), ctypes.c_void_p(1), 0)
        return Path(f"/proc/self/task/{max(ids - {caller}, default=0)}/stat")


@cache
def blas_threads() -> BlasThreads | None:
    """None unless the library is an OpenBLAS with threads of its own, and Linux shows them."""
    library, controls = blas_library(), thread_controls()
    if not (controls and hasattr(library, "gotoblas_pthread") and sys.platform == "linux"):
        return None
    count = min(controls[0](), MOST_BORROWED)
    return BlasThreads(library, count) if count > 1 and Path("/proc/self/task").is_dir() else None
