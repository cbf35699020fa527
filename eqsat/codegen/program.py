"""Generates a program's one entry point: kernel launches, loops, branches and memory."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from eqsat.codegen.arena import Arena, Block, padded
from eqsat.codegen.assembler import Assembly, Function
from eqsat.codegen.kernels import emit_kernel
from eqsat.codegen.plan import Kernel, plan_kernels
from eqsat.codegen.target import Target
from eqsat.codegen.values import Pointer
from eqsat.ir.graph import Node, Region
from eqsat.ir.literal import Literal
from eqsat.ir.redundancy import without_redundancy
from eqsat.ir.types import DType, parts_of

PARALLEL_FOR = "eqsat_parallel_for"  # see pool.ll


@dataclass(frozen=True)
class Program:
    """`entry` takes a table of pointers: arena, thread pool, arguments, results, constants."""

    llvm: str
    entry: str
    constants: tuple[Literal, ...]
    arena_bytes: int
    threads: int  # 1 if no kernel is worth sharing out


def generate(region: Region, target: Target, threads: int) -> Program:
    return _Generator(region, target, threads).finish()


def _shared_operands(node: Node) -> list[int]:
    """Those whose memory is also a result: a projection's source, and unchanging loop state."""
    if node.op != "while":
        return [0] if node.op == "project" else []
    return [slot for slot, result in enumerate(node.attrs.regions[1].results) if result == slot]


def _last_reads(region: Region, kernels: Mapping[int, Kernel]) -> list[int]:
    """For each value, the last node that needs its memory."""
    last = list(range(len(region.nodes)))
    for result in region.results:
        last[result] = len(region.nodes)
    for value in reversed(range(len(region.nodes))):
        node = region.nodes[value]
        for operand in kernels[value].inputs if value in kernels else node.operands:
            last[operand] = max(last[operand], value)
        for slot in _shared_operands(node):
            last[node.operands[slot]] = max(last[node.operands[slot]], last[value])
    return last


class _Generator:
    def __init__(self, region: Region, target: Target, threads: int) -> None:
        self.assembly = Assembly(target)
        self.function = Function(self.assembly)
        self.threads = threads
        self.is_parallel = False
        self.arena = Arena()
        self.constants: dict[Literal, int] = {}
        self.contexts: dict[int, Pointer] = {}
        self.table = self.function.pointer_parameter()
        arguments = len(region.parameters)
        self.first_constant = 2 + arguments + len(region.results)
        self.base, self.pool, *buffers = map(self.table.load_pointer, range(self.first_constant))
        self.region(region, buffers[:arguments], buffers[arguments:])

    def finish(self) -> Program:
        entry = self.assembly.define(self.function, "main")
        threads = self.threads if self.is_parallel else 1
        return Program(str(self.assembly), entry, tuple(self.constants), self.arena.size, threads)

    def allocate(self, size: int, owner: list[Block]) -> Pointer:
        owner.append(self.arena.allocate(size))
        return self.base + owner[-1].start

    def free(self, blocks: list[Block]) -> None:
        for block in blocks:
            self.arena.free(block)

    def region(
        self, region: Region, arguments: Sequence[Pointer], destinations: Sequence[Pointer | None]
    ) -> None:
        """Leaves each result at its destination, which no argument may overlap."""
        region = without_redundancy(region)
        kernels = plan_kernels(region)
        last_reads = _last_reads(region, kernels)
        homes = {r: home for r, home in zip(region.results, destinations, strict=True) if home}
        buffers: list[Sequence[Pointer]] = [[argument] for argument in arguments]
        expiring: defaultdict[int, list[Block]] = defaultdict(list)
        for value in range(len(arguments), len(region.nodes)):
            node, owner = region.nodes[value], expiring[last_reads[value]]
            results: Sequence[Pointer] = ()
            if value in kernels:
                results = [homes.get(value) or self.allocate(node.tensor.bytes, owner)]
                inputs = [buffers[each][0] for each in kernels[value].inputs]
                self.launch(region, kernels[value], [*inputs, *results])
            elif node.op == "constant" and not node.attrs["value"].is_splat:
                slot = self.constants.setdefault(node.attrs["value"], len(self.constants))
                results = [self.table.load_pointer(self.first_constant + slot)]
            elif node.op == "project":
                results = [buffers[node.operands[0]][node.attrs["index"]]]
            elif node.attrs.regions:
                control = self.loop if node.op == "while" else self.branch
                results = control(node, [buffers[each][0] for each in node.operands], owner)
            buffers.append(results)
            self.free(expiring.pop(value, []))
        for result, destination in zip(region.results, destinations, strict=True):
            if destination and destination is not buffers[result][0]:
                destination.copy_from(buffers[result][0], region.nodes[result].tensor.bytes)
        self.free(expiring[len(region.nodes)])

    def branch(self, node: Node, operands: list[Pointer], owner: list[Block]) -> list[Pointer]:
        results = [self.allocate(type.bytes, owner) for type in parts_of(node.type)]
        taken = operands[0].to(DType.i1).load()
        for condition, region in zip((taken, ~taken), node.attrs.regions, strict=True):
            with self.function.when(condition):
                self.region(region, operands[1:], results)
        return results

    def loop(self, node: Node, operands: list[Pointer], owner: list[Block]) -> list[Pointer]:
        """State that changes alternates between two buffers; the rest is read where it is."""
        function, (condition, body) = self.function, node.attrs.regions
        unchanged = _shared_operands(node)
        pairs: dict[int, Pointer] = {}
        for slot, type in enumerate(body.result_types):
            if slot not in unchanged:
                pairs[slot] = function.allocate("[2 x ptr]")
                first, second = (self.allocate(type.bytes, owner) for _ in range(2))
                first.copy_from(operands[slot], type.bytes)
                pairs[slot].store_pointer(0, first)
                pairs[slot].store_pointer(1, second)
        flag = self.allocate(1, owner)

        test, step, end = function.fresh("test"), function.fresh("step"), function.fresh("end")
        function.jump(test)
        function.place(test)
        current = [pairs[s].load_pointer(0) if s in pairs else p for s, p in enumerate(operands)]
        self.region(condition, current, [flag])
        function.branch(flag.to(DType.i1).load(), step, end)
        function.place(step)
        following = {slot: pair.load_pointer(1) for slot, pair in pairs.items()}
        self.region(body, current, [following.get(slot) for slot in range(len(body.results))])
        for slot, pair in pairs.items():
            pair.store_pointer(0, following[slot])
            pair.store_pointer(1, current[slot])
        function.jump(test)
        function.place(end)
        return current[: len(body.results)]

    def launch(self, region: Region, kernel: Kernel, buffers: list[Pointer]) -> None:
        if region.nodes[kernel.root].tensor.size == 0:
            return
        name, tasks, scratch_bytes = emit_kernel(self.assembly, region, kernel, self.threads)
        threads, stride = min(self.threads, tasks), padded(scratch_bytes)
        blocks: list[Block] = []
        pointers = [*buffers, self.allocate(threads * stride, blocks) if stride else self.base]
        function = self.function
        if tasks == 1:
            function.call(name, [*pointers, function.index(0)])
        elif threads == 1:
            with function.loop(0, tasks) as task:
                function.call(name, [*pointers, task])
        else:
            self.is_parallel = True
            if len(pointers) not in self.contexts:
                self.contexts[len(pointers)] = function.allocate(f"[{len(pointers)} x ptr]")
            context = self.contexts[len(pointers)]
            for slot, pointer in enumerate(pointers):
                context.store_pointer(slot, pointer)
            entry = f"ptr @{self._task_entry(name, len(buffers), stride)}"
            arguments = self.pool, entry, context, function.index(tasks), function.index(threads)
            function.emit(function.external_call(PARALLEL_FOR, "void", *arguments))
        self.free(blocks)

    def _task_entry(self, kernel: str, buffers: int, scratch_stride: int) -> str:
        function = Function(self.assembly)
        context = function.pointer_parameter()
        task, thread = function.index_parameter(), function.index_parameter()
        *pointers, scratch = map(context.load_pointer, range(buffers + 1))
        function.call(kernel, [*pointers, scratch + thread * scratch_stride, task])
        return self.assembly.define(function, "task")
