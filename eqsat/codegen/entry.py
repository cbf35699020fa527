"""The code that calls a program's kernels, in functions of a bounded size.

LLVM takes more than linear time over one function. Steps pass each other nothing but memory, at
addresses that any function can work out, so a list of them can be cut anywhere.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Sequence
from enum import IntEnum
from typing import NamedTuple

from eqsat.codegen.llvm.assembler import INDEX, Assembly, Function
from eqsat.codegen.llvm.merging import table_of
from eqsat.codegen.llvm.pointers import Pointer
from eqsat.codegen.llvm.values import Value, constant
from eqsat.ir.types import DType
from eqsat.runtime.binary import CALL_BACK, CHECK_SIGNALS, PARALLEL_FOR, TICK

_INTERRUPTED = -1  # a sentinel, stored in place of the period of the last poll for signals
_LARGEST_FUNCTION = 512
_MOST_OPTIMIZED = 4096


class Table(IntEnum):
    BUFFERS = 0  # of one call: its arena, its arguments and its results
    FIXED = 1  # the pool, the counters and the constants
    ARENA = 2  # holds the pointers to a loop's double buffers


class Address(NamedTuple):
    """A byte offset from the pointer that a table's slot holds at the time of use."""

    table: Table
    slot: int
    offset: int = 0

    def moved(self, offset: int) -> Address:
        return Address(self.table, self.slot, self.offset + offset)


ARENA = Address(Table.BUFFERS, 0)
_POOL, _COUNTERS = Address(Table.FIXED, 0), Address(Table.FIXED, 1)


def buffer_address(number: int) -> Address:
    return Address(Table.BUFFERS, 1 + number)


def constant_address(number: int) -> Address:
    return Address(Table.FIXED, 2 + number)


class EntryStep(NamedTuple):
    emit: Callable[[Entry], None]
    size: int = 3  # about the number of addresses that its code names


class SharedJob(NamedTuple):
    """A kernel's tasks for the pool, which calls the kernel through the function `task`."""

    task: str
    kernel: str
    scratch_stride: int  # in bytes, from one thread to the next
    tasks: int
    threads: int


def size_of(steps: Iterable[EntryStep]) -> int:
    return sum(step.size for step in steps)


def bounded(assembly: Assembly, steps: list[EntryStep], repeats: bool = True) -> list[EntryStep]:
    """`steps`, outlined into functions that run in turn if they are too many for one.

    Those only pass addresses, so they are optimized only if they are few and may repeat.
    """
    is_optimized = repeats and size_of(steps) <= _MOST_OPTIMIZED
    while size_of(steps) > _LARGEST_FUNCTION:
        parts: list[list[EntryStep]] = []
        room = 0
        for step in steps:
            if step.size > room:
                parts.append([])
                room = _LARGEST_FUNCTION
            parts[-1].append(step)
            room -= step.size
        steps = [_outlined(assembly, part, is_optimized) for part in parts]
    return steps


def _outlined(assembly: Assembly, steps: list[EntryStep], is_optimized: bool) -> EntryStep:
    part = Entry(assembly, is_part=True)
    part.is_optimized = is_optimized
    part.take(steps)
    name = assembly.define(part, "part")
    return EntryStep(lambda entry: entry.call_part(name))


class Entry(Function):
    """The entry point `(buffers, fixed)`, or a part that was outlined from it."""

    def __init__(self, assembly: Assembly, is_part: bool = False) -> None:
        super().__init__(assembly)
        buffers, fixed = self.pointer_parameter(), self.pointer_parameter()
        self._tables = buffers, fixed, buffers.load_pointer(ARENA.slot)
        self._contexts: dict[int, Pointer] = {}
        if is_part:
            self._polled_period = self.pointer_parameter(INDEX)
        else:
            self._polled_period = self.allocate("i64").to(INDEX)
            self._polled_period.store(self._tick() & ~1)

    def take(self, steps: Iterable[EntryStep]) -> None:
        for step in steps:
            step.emit(self)

    def at(self, address: Address) -> Pointer:
        if (address.table, address.slot) == (ARENA.table, ARENA.slot):
            base = self._tables[Table.ARENA]
        else:
            base = self._tables[address.table].load_pointer(address.slot)
        return base + address.offset if address.offset else base

    def redirect(self, addresses: Sequence[Address], targets: Sequence[Address]) -> None:
        """Stores each target's pointer in the slot of its address, as one parallel move."""
        for address, pointer in zip(addresses, list(map(self.at, targets)), strict=True):
            self._tables[address.table].store_pointer(address.slot, pointer)

    def copy(self, target: Address, source: Address, size: int) -> None:
        """A memcpy, outlined because LLVM is very slow to schedule many inlined copies."""
        function = Function(self.assembly)
        function.pointer_parameter().copy_from(function.pointer_parameter(), size)
        self.call(self.assembly.define(function, "copy"), [self.at(target), self.at(source)])

    def call_part(self, name: str) -> None:
        self.call(name, [*self._tables[: Table.ARENA], self._polled_period])
        self.return_if(self._polled_period.load().equals(_INTERRUPTED))

    def run_in_turn(self, kernel: str, buffers: Sequence[Address], tasks: int) -> None:
        pointers = list(map(self.at, buffers))
        if tasks == 1:
            self.call(kernel, [*pointers, self.index(0)])
            return
        with self.loop(0, tasks) as task:
            self.call(kernel, [*pointers, task])

    def share_out(self, job: SharedJob, buffers: Sequence[Address]) -> None:
        kernel = map(self.address_of, (job.kernel, table_of(job.kernel)))
        context = self._table_of([*kernel, *map(self.at, buffers)], spare=1)
        (context.to(INDEX) + (2 + len(buffers))).store(self.index(job.scratch_stride))
        arguments = f"ptr @{job.task}", context, self.index(job.tasks), self.index(job.threads)
        self.emit(self.external_call(PARALLEL_FOR, "void", self.at(_POOL), *arguments))

    def call_back(self, slot: int, buffers: Sequence[Address]) -> None:
        """Calls Python with these operands and results. An exception ends the program."""
        table = self._table_of(list(map(self.at, buffers)))
        call = self.external_call(CALL_BACK, "i32", self.index(slot), table)
        has_raised = constant(self, DType.i32, 0).derive(call) < 0
        with self.when(has_raised):
            self._polled_period.store(self.index(_INTERRUPTED))
        self.return_if(has_raised)

    def _table_of(self, pointers: Sequence[Pointer], spare: int = 0) -> Pointer:
        """The pointers in an array on the stack, which holds them until the next such call."""
        if (length := len(pointers) + spare) not in self._contexts:
            self._contexts[length] = self.allocate(f"[{length} x ptr]")
        context = self._contexts[length]
        for slot, pointer in enumerate(pointers):
            context.store_pointer(slot, pointer)
        return context

    def _tick(self) -> Value:
        """The runtime's coarse clock, which is odd once its period is over."""
        self.assembly.declarations[TICK] = f"@{TICK} = external global i64"
        return self.index(0).derive(f"load atomic i64, ptr @{TICK} monotonic, align 8")

    def check_signals(self) -> None:
        """Polls signals if the period of the last poll is over, so that Ctrl-C works."""
        with self.when(~self._tick().equals(self._polled_period.load())):
            status = constant(self, DType.i32, 0).derive(self.external_call(CHECK_SIGNALS, "i32"))
            self._polled_period.store((status < 0).select(_INTERRUPTED, self._tick() & ~1))
            self.return_if(status < 0)

    def clock(self, counter: int, stops: bool) -> None:
        """Starts or stops a profile counter: a run count, and the sum of end less start times."""
        now = self.allocate("[2 x i64]").to(INDEX)
        self.emit(self.external_call("clock_gettime", "i32", f"i32 {time.CLOCK_MONOTONIC}", now))
        nanoseconds = now.load() * 10**9 + (now + 1).load()
        runs = self.at(_COUNTERS).to(INDEX) + 2 * counter
        (runs + 1).store((runs + 1).load() + (nanoseconds if stops else -nanoseconds))
        if stops:
            runs.store(runs.load() + 1)
