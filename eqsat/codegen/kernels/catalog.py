"""Emits each kind of kernel once, however often a program has it."""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

from eqsat.codegen.cost.estimate import kernel_time
from eqsat.codegen.kernels import emit_kernel
from eqsat.codegen.kernels.pattern import Pattern, pattern_of
from eqsat.codegen.llvm.assembler import Assembly
from eqsat.codegen.nests.frame import Job, Launch
from eqsat.codegen.schedule.fusion import Kernel
from eqsat.ir.graph import Region
from eqsat.ir.types import Ints


class _Template:
    def __init__(self, assembly: Assembly, pattern: Pattern) -> None:
        region, kernel = pattern.alone()

        def emit(tasks: int, threads: int, blocks: int, rows: int, in_place: Ints) -> list[Launch]:
            job = Job(assembly, region, kernel, tasks, threads, blocks, rows)
            return emit_kernel(job, in_place)

        self.time = kernel_time(region, kernel)
        self.emit = cache(emit)


class Instance(NamedTuple):
    """One use of a kernel template, with the program's values as its inputs."""

    template: _Template
    root: int
    inputs: list[int]

    def launches(
        self, tasks: int = 1, threads: int = 1, blocks: int = 1, rows: int = 0, in_place: Ints = ()
    ) -> list[Launch]:
        return [
            launch._replace(inputs=[self.inputs[slot] for slot in launch.inputs])
            for launch in self.template.emit(tasks, threads, blocks, rows, in_place)
        ]


class Catalog:
    def __init__(self, assembly: Assembly) -> None:
        self._template = cache(lambda pattern: _Template(assembly, pattern))

    def find(self, region: Region, kernel: Kernel) -> Instance:
        pattern, inputs = pattern_of(region, kernel)
        return Instance(self._template(pattern), kernel.root, inputs)
