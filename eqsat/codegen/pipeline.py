"""The backend's passes, from a region to loaded machine code."""

from __future__ import annotations

from collections.abc import Callable

from eqsat.codegen.llvm.assembler import Assembly
from eqsat.codegen.lowering import lower
from eqsat.codegen.packing import with_packed_weights
from eqsat.codegen.program import Program, emit_program
from eqsat.ir.graph import Region
from eqsat.ir.types import any_rank
from eqsat.progress import report_progress
from eqsat.runtime import jit
from eqsat.runtime.binary import LAPACK_PREFIX, Binary
from eqsat.runtime.executable import Executable
from eqsat.runtime.target import Target
from eqsat.runtime.threads.pool import available_threads, thread_count

_MOST_COMPILING_THREADS = 8
_MODULES_PER_THREAD = 3  # for load balance: a module's size says little about its compile time
_FEWEST_REPORTED_OPS = 200  # a cost model may compile many small programs within another stage


@any_rank()
def generate(
    region: Region,
    target: Target,
    threads: int,
    profile: bool = False,
    progress: Callable[[float], None] = lambda _: None,
) -> Program:
    """The LLVM IR of a region. The passes, in order:

    1. Lowering lays convolutions out with their features last, while it can still tell them. It
       decomposes to the core ops and then splits complex tensors into real ones, since a
       decomposition may make complex values. It ends with CSE and dead-code elimination.
    2. Weight packing follows, so that it sees the GEMMs that convolutions have become. It is the
       first pass that depends on the target; the cost model runs the others without it.
    3. Fusion decides which values are stored. It needs the final graph, packed views included.
    4. Band scheduling orders the kernels that fusion made, and tiles neighbours together.
    5. Memory planning needs that order, for liveness and for updates in place.
    6. Emission writes each distinct kernel, and the entry point that calls them.

    Steps 3 to 6 run once for each region, loop bodies and branches included.
    """
    lowered = lower(region)
    packed = with_packed_weights(lowered, target)
    return emit_program(packed, target, threads, profile, progress)


def build(region: Region, target: Target, threads: int, profile: bool = False) -> Binary:
    """Generates LLVM IR and compiles it, on up to `threads` threads."""

    def report(share: float) -> None:
        if region.op_count >= _FEWEST_REPORTED_OPS:
            report_progress("compiling", share)

    report(0.0)
    program = generate(region, target, threads, profile, lambda share: report(min(share, 1) / 2))
    threads = min(threads, available_threads(), _MOST_COMPILING_THREADS)
    modules = program.assembly.modules(_MODULES_PER_THREAD * threads if threads > 1 else 1)
    code = jit.compile_modules(modules, target, threads, lambda share: report((1 + share) / 2))
    report(1.0)
    return Binary(
        tuple(code),
        program.entry,
        region.parameters,
        region.result_types,
        program.constants,
        program.arena_bytes,
        program.threads,
        program.is_long,
        program.timed,
        lapack=_lapack_routines(program.assembly),
        donors=program.donors,
    )


def compile_region(
    region: Region, threads: int | None = None, target: Target | None = None, profile: bool = False
) -> Executable:
    """Compiles and loads `region` for this processor, or for a `target` with fewer features."""
    return Executable(build(region, target or jit.host_target(), thread_count(threads), profile))


def _lapack_routines(assembly: Assembly) -> tuple[str, ...]:
    names = (name for name in assembly.declarations if name.startswith(LAPACK_PREFIX))
    return tuple(sorted(name.removeprefix(LAPACK_PREFIX) for name in names))
