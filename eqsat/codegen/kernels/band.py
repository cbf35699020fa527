"""Emits a band: one function that runs several kernels on a block, and then on the next."""

from __future__ import annotations

from collections.abc import Sequence

from eqsat.codegen.kernels.catalog import Instance
from eqsat.codegen.llvm.assembler import Assembly, Function
from eqsat.codegen.nests.frame import Launch
from eqsat.codegen.nests.index import Var
from eqsat.codegen.nests.loops import Loop, ceil_div
from eqsat.codegen.schedule.arena import Arena, Block
from eqsat.ir.graph import Region


def emit_band(
    assembly: Assembly,
    region: Region,
    kernels: Sequence[Instance],
    kept: Sequence[int],
    blocks: int,
    tasks: int,
) -> Launch:
    """Emits the loop over blocks. `kept` are outputs; other results get one block of scratch."""
    roots = {kernel.root for kernel in kernels}
    last_reader = {value: kernel.root for kernel in kernels for value in kernel.inputs}
    inputs = [value for value in last_reader if value not in roots]
    function, arena = Function(assembly, is_kernel=True), Arena()
    pointers = {value: function.pointer_parameter() for value in (*inputs, *kept)}
    scratch, task = function.pointer_parameter(), function.index_parameter()
    transient: dict[int, Block] = {}
    share = ceil_div(blocks, tasks)
    with function.loop(*Loop(Var("block", blocks)).piece(task, share)) as block:
        for kernel in kernels:
            if kernel.root not in pointers:
                size = region.nodes[kernel.root].tensor.bytes // blocks
                transient[kernel.root] = arena.allocate(size)
                # Where the whole tensor would begin, so that kernels index it as any other.
                pointers[kernel.root] = scratch + (-(block * size) + transient[kernel.root].start)
            (launch,) = kernel.launches(blocks=blocks)
            own = arena.allocate(launch.scratch_bytes)
            buffers = [pointers[value] for value in (*launch.inputs, kernel.root)]
            each = launch.tasks // blocks
            buffers.append(scratch + own.start)
            if each == 1:
                function.call(launch.function, [*buffers, block])
            else:
                with function.loop(block * each, block * each + each) as part:
                    function.call(launch.function, [*buffers, part])
            arena.free(own)
            for value in kernel.inputs:
                if value in transient and last_reader[value] == kernel.root:
                    arena.free(transient[value])
    return Launch(assembly.define(function, "band"), inputs, ceil_div(blocks, share), arena.size)
