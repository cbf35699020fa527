"""The `measured` cost model: the `cpu` model, with each kernel timed on this machine."""

from __future__ import annotations

import hashlib
from functools import cache, partial
from importlib.metadata import version

from eqsat.cache import cached_value
from eqsat.codegen.cost.estimate import kernel_time
from eqsat.codegen.schedule.fusion import Kernel
from eqsat.extract.models.cpu import CpuCost
from eqsat.ir.builder import Builder
from eqsat.ir.graph import Region
from eqsat.ir.signature.samples import random_arguments
from eqsat.runtime.timing import fastest_call

_FORMAT = 1  # of the cache: a file for each kernel, which holds its nanoseconds
_SHORTEST_TIMED = 2000.0  # nanoseconds; a shorter kernel is lost in the time of a call
_BURSTS = 3
_BURST_SECONDS = 0.004


class MeasuredCost(CpuCost):
    name = "measured"

    def __init__(self) -> None:
        super().__init__()
        self._times: dict[Region, float] = {}

    def kernel_cost(self, region: Region, kernel: Kernel) -> float:
        estimate = kernel_time(region, kernel)
        if estimate < _SHORTEST_TIMED:
            return estimate
        alone = _isolated(region, kernel)
        if alone not in self._times:
            key, folder = [alone.digest.encode()], f"measured-{_FORMAT}/{_machine()}"
            self._times[alone] = cached_value(key, [], partial(_kernel_time, alone), folder)
        return self._times[alone]


@cache
def _machine() -> str:
    from eqsat.runtime.jit import host_target
    from eqsat.runtime.threads.pool import available_threads

    machine = host_target(), available_threads(), version("eqsat"), version("llvmlite")
    return hashlib.blake2b(repr(machine).encode(), digest_size=10).hexdigest()


def _isolated(region: Region, kernel: Kernel) -> Region:
    """The kernel as a region, numbered canonically so that equal kernels share a timing."""
    inputs = set(kernel.inputs)
    order: dict[int, None] = {}
    stack = [kernel.root]
    while stack:
        operands = () if stack[-1] in inputs else region.nodes[stack[-1]].operands
        if pending := [operand for operand in operands if operand not in order]:
            stack.append(pending[0])
        else:
            order[stack.pop()] = None
    given = [value for value in order if value in inputs]
    builder = Builder(region.nodes[value].tensor for value in given)
    values = {value: place for place, value in enumerate(given)}
    for value in order:
        if value not in inputs:
            values[value] = builder.copy_mapped(region.nodes[value], values)
    return builder.finish(builder.results(values[kernel.root]))


def _kernel_time(region: Region) -> float:
    return max(_run_time(region) - _call_time(), _SHORTEST_TIMED / 4)


def _run_time(region: Region) -> float:

    from eqsat.codegen.pipeline import compile_region

    call = partial(compile_region(region), *random_arguments(region.parameters, seed=0))
    return 1e9 * min(fastest_call(call, _BURST_SECONDS) for _ in range(_BURSTS))


@cache
def _call_time() -> float:
    return _run_time(Builder([]).finish([]))
