"""Starts and owns the process's one thread pool, whose code is in `pool.ll`."""

from __future__ import annotations

import ctypes
import os
import threading
from functools import cache
from importlib.resources import files
from typing import Protocol

from eqsat.errors import Error
from eqsat.ir.types import Array
from eqsat.runtime import jit
from eqsat.runtime.binary import PARALLEL_FOR
from eqsat.runtime.memory import aligned_bytes
from eqsat.runtime.threads.quota import cpu_quota

MAX_THREADS = 1024
MOST_BORROWED = 64  # threads; pool.ll numbers them within the alignment of the pool

_RELAX = """
declare void @{name}({parameter})
define internal void @relax() alwaysinline {{
  call void @{name}({argument})
  ret void
}}"""
_X86_PAUSE = _RELAX.format(name="llvm.x86.sse2.pause", parameter="", argument="")
_ARM_BARRIER = _RELAX.format(name="llvm.aarch64.isb", parameter="i32", argument="i32 15")


def available_threads() -> int:
    affinity = getattr(os, "sched_getaffinity", None)  # macOS has none
    cores = len(affinity(0)) if affinity else os.cpu_count() or 1
    return min(MAX_THREADS, cores, cpu_quota() or cores)


def thread_count(threads: object, most: int = MAX_THREADS) -> int:
    """`threads`, or else EQSAT_THREADS, or else one for each usable core, up to `most`."""
    name = "threads"
    if threads is None:
        name, text = "EQSAT_THREADS", os.environ.get("EQSAT_THREADS", "").strip()
        is_number = text.isdecimal() and len(text) < 10
        threads = int(text) if is_number else text or min(most, available_threads())
    if type(threads) is not int or not 1 <= threads <= MAX_THREADS:
        raise Error(f"{name} must be an integer from 1 to {MAX_THREADS}, got {threads!r}")
    return threads


class Lender(Protocol):
    """Another library's threads."""

    pool: int  # the address of a pool that borrows them

    def can_lend(self, threads: int) -> bool: ...


class Pool:
    def __init__(self) -> None:
        target = jit.host_target()
        source = (files(__package__) / "pool.ll").read_text(encoding="utf-8")
        source += _X86_PAUSE if target.is_x86 else _ARM_BARRIER
        exports = ["initialize", "add_worker", "borrow_from", "pool_bytes", PARALLEL_FOR]
        self._library = jit.load(jit.compile_modules([source], target), exports)
        self._state = self._new_state()
        self.address: int = self._state.ctypes.data
        self.parallel_for: int = self._library[PARALLEL_FOR]
        self._reset()
        os.register_at_fork(after_in_child=self._reset)  # a child has none of the workers

    def _new_state(self) -> Array:
        return aligned_bytes(ctypes.c_int64.from_address(self._library["pool_bytes"]).value)

    def borrowing(self, lender: int) -> int:
        """The address of a second pool, which runs its jobs by calling `lender`."""
        address: int = jit.immortal(self._new_state()).ctypes.data
        jit.procedure(self._library["initialize"])(address)
        pointers = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p)
        pointers(self._library["borrow_from"])(address, lender)
        return address

    def _reset(self) -> None:
        self._threads = 1
        self._lock = threading.Lock()
        jit.procedure(self._library["initialize"])(self.address)

    def grow_to(self, threads: int) -> None:
        if self._threads < threads:
            with self._lock:
                while self._threads < threads:
                    jit.procedure(self._library["add_worker"])(self.address)
                    self._threads += 1


@cache
def shared_pool() -> Pool:
    return jit.immortal(Pool())  # workers never end
