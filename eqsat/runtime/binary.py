"""What the code generator hands to the runtime: object code, and all that a call of it needs."""

from __future__ import annotations

from dataclasses import dataclass

from eqsat.ir.literal import Literal
from eqsat.ir.types import TensorType

# The runtime's functions that generated code may call.
PARALLEL_FOR = "eqsat_parallel_for"  # see threads/pool.ll
CALL_BACK = "eqsat_call_back"  # see call.ll
CHECK_SIGNALS, TICK = "eqsat_check_signals", "eqsat_tick"  # see call.ll; the second is a variable
ENTER_LAPACK, LEAVE_LAPACK = "eqsat_enter_lapack", "eqsat_leave_lapack"  # see lapack.ll
LAPACK_PREFIX = "eqsat_lapack_"  # before the name of a routine of BLAS or LAPACK


@dataclass(frozen=True)
class Binary:
    """A compiled program. Its `entry(buffers, fixed)` takes two tables of pointers.

    `buffers` has one call's arena, arguments and results. `fixed` has the thread pool, the
    profile's counters and the constants.
    """

    objects: tuple[bytes, ...]
    entry: str
    parameters: tuple[TensorType, ...]
    results: tuple[TensorType, ...]
    constants: tuple[Literal, ...]
    arena_bytes: int
    threads: int  # 1 if no kernel runs in parallel
    is_long: bool  # whether a call is worth releasing the GIL for
    timed: tuple[str, ...]  # the label of each profile counter, a pair of runs and nanoseconds
    lapack: tuple[str, ...] = ()  # the routines that the code calls, such as "dgetrf"
    donors: tuple[tuple[int, int], ...] = ()  # the parameters and results that may be one array
