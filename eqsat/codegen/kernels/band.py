"""Emits a band: one function that runs several kernels on a block, and then on the next."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import groupby

from eqsat.codegen.kernels.catalog import Instance
from eqsat.codegen.llvm.assembler import Assembly, Function
from eqsat.codegen.llvm.values import Value
from eqsat.codegen.nests.frame import Launch
from eqsat.codegen.nests.index import Var
from eqsat.codegen.nests.loops import Loop, ceil_div
from eqsat.codegen.schedule.arena import Arena, Block
from eqsat.codegen.schedule.bands import Band
from eqsat.ir.graph import Region


def emit_band(
    assembly: Assembly,
    region: Region,
    band: Band,
    kernels: Sequence[Instance],
    kept: Sequence[int],
    tasks: int,
) -> Launch:
    """Emits the loop over blocks. `kept` are outputs; other results get scratch for a step."""
    emitter = _BandEmitter(assembly, region, band, kernels, kept)
    function, steps = emitter.function, band.blocks
    if band.gemms:
        steps = band.blocks // band.rows * ceil_div(band.rows, band.rows_at_once)
    share = ceil_div(steps, tasks)
    with function.loop(*Loop(Var("block", steps)).piece(emitter.task, share)) as step:
        if band.gemms:
            emitter.run_on_rows(kernels, step, steps)
        else:
            emitter.run_on_block(kernels, step)
    name = assembly.define(function, "band")
    return Launch(name, emitter.inputs, ceil_div(steps, share), emitter.arena.size)


class _BandEmitter:
    def __init__(
        self,
        assembly: Assembly,
        region: Region,
        band: Band,
        kernels: Sequence[Instance],
        kept: Sequence[int],
    ) -> None:
        self._region, self._band = region, band
        self._last_reader = {value: kernel.root for kernel in kernels for value in kernel.inputs}
        self.inputs = [value for value in self._last_reader if value not in band.values]
        function = self.function = Function(assembly, is_kernel=True)
        self.arena = Arena()
        self._pointers = {value: function.pointer_parameter() for value in (*self.inputs, *kept)}
        self._scratch, self.task = function.pointer_parameter(), function.index_parameter()

    def run_on_block(self, kernels: Sequence[Instance], block: Value) -> None:
        transient: dict[int, Block] = {}
        for kernel in kernels:
            transient |= self._place([kernel.root], block, 1)
            for launch in kernel.launches(blocks=self._band.blocks):
                self._call(launch, kernel.root, block, self._band.blocks)
            self._release(transient, [kernel.root])

    def run_on_rows(self, kernels: Sequence[Instance], step: Value, steps: int) -> None:
        """A block is a row. A GEMM takes several at once, and the kernels between take one."""
        band = self._band
        for_each_matrix = ceil_div(band.rows, band.rows_at_once)
        top = step // for_each_matrix * band.rows
        first = top + step % for_each_matrix * band.rows_at_once
        stop = (first + band.rows_at_once).intrinsic("umin", top + band.rows)
        transient: dict[int, Block] = {}
        for gemm, group in groupby(kernels, lambda x: x.root if x.root in band.gemms else None):
            stage = list(group)
            roots = [kernel.root for kernel in stage]
            outliving = (root for root in roots if self._last_reader.get(root) not in roots)
            transient |= self._place(outliving, first, band.rows_at_once)
            if gemm is None:
                with self.function.loop(first, stop) as row:
                    self.run_on_block(stage, row)
            else:
                (launch,) = stage[0].launches(rows=band.rows_at_once)
                self._call(launch, gemm, step, steps)
            self._release(transient, roots)

    def _place(self, values: Iterable[int], first: Value, count: int) -> dict[int, Block]:
        """Gives scratch for `count` blocks to those of `values` that have no place yet."""
        placed = {}
        for value in values:
            if value not in self._pointers:
                size = self._region.nodes[value].tensor.bytes // self._band.blocks
                placed[value] = self.arena.allocate(count * size)
                # Where the whole tensor would begin, so that kernels index it as any other.
                self._pointers[value] = self._scratch + (-(first * size) + placed[value].start)
        return placed

    def _release(self, transient: dict[int, Block], readers: Sequence[int]) -> None:
        for value in [x for x in transient if self._last_reader.get(x) in readers]:
            self.arena.free(transient.pop(value))

    def _call(self, launch: Launch, root: int, step: Value, steps: int) -> None:
        """Calls the tasks of a kernel that belong to one of `steps`."""
        own, each = self.arena.allocate(launch.scratch_bytes), launch.tasks // steps
        buffers = [self._pointers[value] for value in launch.inputs]
        size = self._region.nodes[root].tensor.dtype.bytes
        buffers.append(self._pointers[root] + launch.offset * size)
        buffers.append(self._scratch + own.start)
        if each == 1:
            self.function.call(launch.function, [*buffers, step])
        else:
            with self.function.loop(step * each, step * each + each) as part:
                self.function.call(launch.function, [*buffers, part])
        self.arena.free(own)
