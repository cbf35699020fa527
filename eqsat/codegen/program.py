"""Generates a program's one entry point: its kernels in order, its loops and its branches."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from eqsat.codegen.dispatch import Dispatcher
from eqsat.codegen.entry import (
    ARENA,
    Address,
    Entry,
    EntryStep,
    Table,
    bounded,
    buffer_address,
    constant_address,
    size_of,
)
from eqsat.codegen.llvm.assembler import Assembly
from eqsat.codegen.llvm.values import Value
from eqsat.codegen.nests.body import is_taken
from eqsat.codegen.schedule.arena import Arena, Block
from eqsat.codegen.schedule.donation import layout_with_donors
from eqsat.codegen.schedule.memory import Layout, Storage, unchanged_state
from eqsat.ir.building.tensor import region_of
from eqsat.ir.graph import Node, Region
from eqsat.ir.literal import Literal
from eqsat.ir.types import DType, TensorType, parts_of
from eqsat.runtime.target import Target

_WORTH_RELEASING_THE_GIL = 20_000  # estimated nanoseconds
_LONGEST_UNCHECKED = 100_000_000  # outside loops, so that most programs never check
_POINTER_BYTES = 8
_CHECK_SIGNALS = EntryStep(Entry.check_signals)


@dataclass(frozen=True)
class Program:
    assembly: Assembly
    entry: str
    constants: tuple[Literal, ...]
    arena_bytes: int
    threads: int  # 1 if no kernel runs in parallel
    is_long: bool  # whether a call is worth releasing the GIL for
    timed: tuple[str, ...]  # the label of each profile counter
    donors: tuple[tuple[int, int], ...]  # the parameters and results that may be one array

    @property
    def llvm(self) -> str:
        return str(self.assembly)


def emit_program(
    region: Region,
    target: Target,
    threads: int,
    profile: bool = False,
    progress: Callable[[float], None] = lambda _: None,
) -> Program:
    """The LLVM IR of a lowered region. `progress` is told the share of the work that is done."""
    number = len(region.parameters)
    buffers = list(map(buffer_address, range(number + len(region.results))))
    total = max(1, region.op_count)
    generator = _Generator(Assembly(target), threads, profile, lambda ops: progress(ops / total))
    entry, dispatcher = Entry(generator.assembly), generator.dispatcher
    arguments, results = buffers[:number], buffers[number:]
    (layout, donors), steps = layout_with_donors(region, threads), []
    for parameter, result in donors.items():
        type = region.parameters[parameter]
        steps.append(generator.copy_unless_same(type, arguments[parameter], results[result]))
        arguments[parameter] = results[result]
    steps += generator.region(layout, arguments, results)
    entry.take(bounded(entry.assembly, steps, repeats=False))
    return Program(
        entry.assembly,
        entry.assembly.define(entry, "main"),
        tuple(generator.constants),
        generator.arena.size,
        threads if dispatcher.is_parallel else 1,
        generator.has_loop or dispatcher.work > _WORTH_RELEASING_THE_GIL,
        tuple(dispatcher.timed),
        tuple(donors.items()),
    )


class _Generator:
    def __init__(
        self, assembly: Assembly, threads: int, profile: bool, progress: Callable[[float], None]
    ) -> None:
        self.assembly = assembly
        self.arena = Arena()
        self.dispatcher = Dispatcher(assembly, self.arena, threads, profile)
        self.constants: dict[Literal, int] = {}
        self.has_loop = False
        self._threads = threads
        self._progress = progress
        self._ops_done = 0.0

    def reserve(self, size: int, owner: list[Block]) -> Address:
        owner.append(self.arena.allocate(size))
        return ARENA.moved(owner[-1].start)

    def release(self, blocks: list[Block]) -> None:
        for block in blocks:
            self.arena.free(block)

    def region(
        self, layout: Layout, arguments: Sequence[Address], destinations: Sequence[Address | None]
    ) -> list[EntryStep]:
        """The steps of a region. Results go to `destinations`.

        One that is also an argument is written last. No two such may trade their contents.
        """
        region, steps = layout.region, list[EntryStep]()
        results = [layout.storage(result) for result in region.results]
        shared = set(arguments).intersection(destinations)
        homes = {r: d for r, d in zip(results, destinations, strict=True) if d and d not in shared}
        buffers = {Storage(value, 0): argument for value, argument in enumerate(arguments)}
        expiring: defaultdict[int, list[Block]] = defaultdict(list)
        own_ops = region.op_count - sum(inner.op_count for inner in region.inner_regions())
        checked = self.dispatcher.work

        def place(value: int, part: int = 0) -> Address:
            if (storage := layout.storage(value, part)) not in buffers:
                size = parts_of(region.nodes[value].type)[part].bytes
                owner = expiring[layout.last_read(storage)]
                buffers[storage] = homes.get(storage) or self.reserve(size, owner)
            return buffers[storage]

        for time, band in enumerate(layout.bands):
            value = band.values[0]
            node = region.nodes[value]
            storages = [layout.storage(value, part) for part in range(len(parts_of(node.type)))]
            if value in layout.kernels:
                steps += self.dispatcher.steps(layout, band, place)
            elif node.op == "constant" and not node.attrs["value"].is_splat:
                number = self.constants.setdefault(node.attrs["value"], len(self.constants))
                buffers[storages[0]] = constant_address(number)
            elif node.op == "while":
                owners = [expiring[layout.last_read(storage)] for storage in storages]
                state = list(map(place, node.operands))
                steps += self.loop(node, layout.inner[value], state, partial(place, value), owners)
                buffers.update(zip(storages, state[: len(storages)], strict=True))
            elif node.op in ("if", "case"):
                outputs = [place(value, part) for part in range(len(storages))]
                operands = list(map(place, node.operands))
                for number, inner in enumerate(layout.inner[value]):
                    steps.append(self.branch(node, number, inner, operands, outputs))
            elif node.op == "callback":
                outputs = [place(value, part) for part in range(len(storages))]
                steps.append(_call_back(node.attrs["slot"], [*map(place, node.operands), *outputs]))
            self.release(expiring.pop(time, []))
            if self.dispatcher.work - checked > _LONGEST_UNCHECKED:
                steps.append(_CHECK_SIGNALS)
                checked = self.dispatcher.work
            self._ops_done += own_ops / len(layout.bands)
            self._progress(self._ops_done)
        moves = zip(results, region.result_types, destinations, strict=True)
        for storage, type, destination in sorted(moves, key=lambda move: move[-1] in shared):
            if destination and destination != buffers[storage]:
                steps.append(_copy(destination, buffers[storage], type.bytes))
        self.release(expiring[len(layout.bands)])
        return steps

    def copy_unless_same(self, type: TensorType, source: Address, target: Address) -> EntryStep:
        copy = region_of(lambda x: [x.slice(0, 0, type.shape[0])], [type])
        steps = self.region(Layout(copy, self._threads), [source], [target])

        def emit(entry: Entry) -> None:
            with entry.when(entry.at(source).differs(entry.at(target))):
                entry.take(steps)

        return EntryStep(emit, 2 + size_of(steps))

    def branch(
        self,
        node: Node,
        number: int,
        layout: Layout,
        operands: list[Address],
        results: list[Address],
    ) -> EntryStep:
        steps = bounded(self.assembly, self.region(layout, operands[1:], results))

        def emit(entry: Entry) -> None:
            selector = entry.at(operands[0]).to(DType.i1 if node.op == "if" else DType.i32).load()
            with entry.when(is_taken(node, number, selector)):
                entry.take(steps)

        return EntryStep(emit, 2 + size_of(steps))

    def loop(
        self,
        node: Node,
        layouts: Sequence[Layout],
        state: list[Address],
        place: Callable[[int], Address],
        owners: list[list[Block]],
    ) -> list[EntryStep]:
        """The steps of a `while`. State is double-buffered unless invariant or updated in place.

        `state` comes with the addresses of the operands, and is left with those of the results.
        """
        (condition, layout), self.has_loop = layouts, True
        body = layout.region
        changing = sorted(set(range(len(body.results))) - set(unchanged_state(node)))
        following: list[Address | None] = [None] * len(body.results)
        before, swaps = [], []
        for slot in changing:
            size, initial = body.parameters[slot].bytes, state[slot]
            if layout.returned_parameter(slot) == slot:
                state[slot] = place(slot)
            else:
                buffers = [self.reserve(size, owners[slot]) for _ in range(2)]
                first = self.reserve(2 * _POINTER_BYTES, owners[slot]).offset // _POINTER_BYTES
                pair = Address(Table.ARENA, first), Address(Table.ARENA, first + 1)
                state[slot], following[slot] = pair
                before.append(_redirect(pair, buffers))
                swaps.append(_redirect(pair, pair[::-1]))
            if state[slot] != initial:
                before.append(_copy(state[slot], initial, size))
        scratch: list[Block] = []
        flag = self.reserve(1, scratch)
        tests = bounded(self.assembly, self.region(condition, state, [flag]))
        trip = self.region(layout, state, following) + swaps
        trip = bounded(self.assembly, [*trip, _CHECK_SIGNALS])
        self.release(scratch)

        def emit(entry: Entry) -> None:
            def test() -> Value:
                entry.take(tests)
                return entry.at(flag).to(DType.i1).load()

            with entry.as_long_as(test):
                entry.take(trip)

        return [*before, EntryStep(emit, 2 + size_of(tests) + size_of(trip))]


def _copy(target: Address, source: Address, size: int) -> EntryStep:
    return EntryStep(lambda entry: entry.copy(target, source, size))


def _redirect(addresses: Sequence[Address], targets: Sequence[Address]) -> EntryStep:
    return EntryStep(lambda entry: entry.redirect(addresses, targets))


def _call_back(slot: int, buffers: Sequence[Address]) -> EntryStep:
    return EntryStep(lambda entry: entry.call_back(slot, buffers), len(buffers) + 3)
