"""Turns a band into the entry point's steps: serial kernel calls, or jobs for the thread pool."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache, partial

from eqsat.codegen.entry import ARENA, Address, EntryStep, SharedJob
from eqsat.codegen.kernels.band import emit_band
from eqsat.codegen.kernels.catalog import Catalog
from eqsat.codegen.llvm.assembler import INDEX, Assembly, Function
from eqsat.codegen.machine import SHORTEST_TASK
from eqsat.codegen.nests.frame import Launch
from eqsat.codegen.schedule.arena import Arena, padded
from eqsat.codegen.schedule.bands import Band
from eqsat.codegen.schedule.memory import Layout
from eqsat.ir.ops import VIEWS
from eqsat.ir.types import parts_of

_TASKS_PER_THREAD = 4  # so that a thread that starts late or runs slowly holds up little


class Dispatcher:
    def __init__(self, assembly: Assembly, arena: Arena, threads: int, profile: bool) -> None:
        self.is_parallel = False
        self.work = 0.0  # the estimated time of the kernels so far
        self.timed: list[str] = []
        self._assembly = assembly
        self._arena = arena
        self._threads = threads
        self._profile = profile
        self._catalog = Catalog(assembly)
        self._task = cache(partial(_define_task, assembly))

    def steps(
        self, layout: Layout, band: Band, place: Callable[[int, int], Address]
    ) -> list[EntryStep]:
        """The steps that run `band`. `place(value, part)` gives the address of a stored value."""
        region = layout.region
        kernels = [self._catalog.find(region, layout.kernels[value]) for value in band.values]
        work = sum(kernel.template.time for kernel in kernels)
        self.work += work
        most = _TASKS_PER_THREAD * self._threads if self._threads > 1 else 1
        tasks = max(1, min(most, int(work / SHORTEST_TASK)))
        if len(kernels) > 1:
            kept = [value for value in band.values if not layout.is_transient(value)]
            outputs = [(place(value, 0), 0) for value in kept]
            launches = [emit_band(self._assembly, region, band, kernels, kept, tasks)]
        else:
            (root,), types = band.values, parts_of(region.nodes[band.values[0]].type)
            outputs = [(place(root, part), type.dtype.bytes) for part, type in enumerate(types)]
            emit = partial(kernels[0].launches, tasks, self._threads)
            launches = emit(in_place=layout.in_place(root)) if types[0].size else []
        steps = []
        for launch in launches:
            buffers = [place(value, 0) for value in launch.inputs]
            buffers += (output.moved(launch.offset * size) for output, size in outputs)
            steps.append(self._launch(launch, buffers, tasks > 1))
        return self._with_clocks(steps, _describe(layout, band)) if self._profile else steps

    def _launch(
        self, launch: Launch, buffers: Sequence[Address], is_worth_sharing: bool
    ) -> EntryStep:
        function, tasks = launch.function, launch.tasks
        threads = min(self._threads, tasks) if is_worth_sharing else 1
        stride, scratch = padded(launch.scratch_bytes), ARENA
        if stride:
            block = self._arena.allocate(threads * stride)
            self._arena.free(block)
            scratch = ARENA.moved(block.start)
        every = [*buffers, scratch]
        if threads == 1:
            return EntryStep(
                lambda entry: entry.run_in_turn(function, every, tasks), len(every) + 1
            )
        self.is_parallel = True
        job = SharedJob(self._task(len(buffers)), function, stride, tasks, threads)
        return EntryStep(lambda entry: entry.share_out(job, every), len(every) + 5)

    def _with_clocks(self, steps: list[EntryStep], label: str) -> list[EntryStep]:
        counter = len(self.timed)
        self.timed.append(label)
        return [
            EntryStep(lambda entry: entry.clock(counter, stops=False)),
            *steps,
            EntryStep(lambda entry: entry.clock(counter, stops=True)),
        ]


def _define_task(assembly: Assembly, buffers: int) -> str:
    """Defines the `task(context, task, thread)` by which the pool calls any kernel of this arity.

    `Entry.share_out` fills the context.
    """
    function = Function(assembly)
    context = function.pointer_parameter()
    task, thread = function.index_parameter(), function.index_parameter()
    kernel, *pointers, scratch = map(context.load_pointer, range(buffers + 3))
    scratch_stride = (context.to(INDEX) + (buffers + 3)).load()
    function.call(kernel, [*pointers, scratch + thread * scratch_stride, task])
    return assembly.define(function, "task")


def _describe(layout: Layout, band: Band) -> str:
    nodes = layout.region.nodes
    fused = sorted({value for root in band.values for value in layout.kernels[root].fused})
    ops = [nodes[value].op for value in fused if nodes[value].operands]
    counts = Counter([op for op in ops if op not in VIEWS] or ops or ["fill"])
    names = (f"{op} x{number}" if number > 1 else op for op, number in counts.items())
    return f"{nodes[band.values[-1]].type}: {', '.join(names)}"
