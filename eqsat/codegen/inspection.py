"""What a user can see of native code: its text, and the time of each kernel."""

from __future__ import annotations

from collections.abc import Sequence

from eqsat.codegen.pipeline import compile_region, generate
from eqsat.ir.graph import Region
from eqsat.ir.types import Array
from eqsat.runtime import jit
from eqsat.runtime.executable import kernel_times
from eqsat.runtime.threads.pool import thread_count
from eqsat.runtime.timing import fastest_call

_PROFILED_SECONDS = 0.3


def generated_code(region: Region, threads: int | None, language: str) -> str:
    llvm = generate(region, jit.host_target(), thread_count(threads)).llvm
    return f"{llvm}\n" if language == "llvm" else jit.compile_to_text(llvm, jit.host_target())


def profile(region: Region, threads: int | None, arguments: Sequence[Array]) -> str:
    """Each kernel's time in the fastest of many calls, the slowest kernel first."""
    executable = compile_region(region, threads, profile=True)
    calls: list[list[tuple[str, int, float]]] = []

    def call() -> None:
        executable(*arguments)
        calls.append(kernel_times(executable))

    fastest_call(call, _PROFILED_SECONDS)
    rows = min(calls, key=lambda rows: sum(seconds for *_, seconds in rows))
    total = sum(seconds for *_, seconds in rows) or 1.0
    lines = (
        f"{seconds * 1e6:12,.1f} {seconds / total:6.1%} {runs:6,}  {label}"
        for label, runs, seconds in sorted(rows, key=lambda row: -row[2])
    )
    return "\n".join([f"{'us':>12} {'share':>6} {'runs':>6}  kernel", *lines])
