"""The function of one kernel: its parameters, and formulas evaluated across vector lanes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from eqsat.codegen.llvm.assembler import INDEX, Assembly, Cell, Function
from eqsat.codegen.llvm.pointers import Pointer
from eqsat.codegen.llvm.values import Value, constant, splat_constant, vector_of
from eqsat.codegen.machine import PREFETCH_DISTANCE_BYTES, PREFETCHED_TENSOR_BYTES
from eqsat.codegen.math.elementwise import LOWERINGS
from eqsat.codegen.math.formats import convert
from eqsat.codegen.nests.formula import (
    Accumulated,
    Clamped,
    Compute,
    Formula,
    FormulaStep,
    Iota,
    Load,
    Splat,
    Within,
)
from eqsat.codegen.nests.index import Atom, Index, Lookup, Quotient, Var, block_number
from eqsat.codegen.schedule.fusion import Kernel
from eqsat.ir.graph import Node, Region
from eqsat.ir.types import DType, parts_of


class Launch(NamedTuple):
    """`function(inputs..., outputs..., scratch, task)` is to be called once for each task."""

    function: str
    inputs: Sequence[int]
    tasks: int
    scratch_bytes: int = 0  # for each thread
    offset: int = 0  # elements by which the outputs are advanced


@dataclass(frozen=True)
class Job:
    """A kernel to emit: cut into about `tasks` as suits it, or into the `blocks` of its band."""

    assembly: Assembly
    region: Region
    kernel: Kernel
    tasks: int = 1
    threads: int = 1
    blocks: int = 1
    rows: int = 0  # of each task of a GEMM whose band goes by rows

    @property
    def root(self) -> Node:
        return self.region.nodes[self.kernel.root]


@dataclass(frozen=True)
class Point:
    """A place in a loop nest: each axis in terms of loop counters and of the vector's lane."""

    binding: Mapping[Var, Index] = field(default_factory=dict)
    lanes: int = 1
    rows: int = 1  # of a tile
    staged: Mapping[int, Pointer] = field(default_factory=dict)  # by step, its transposed load

    @property
    def row(self) -> Var:
        return Var("row", self.rows)

    @property
    def lane(self) -> Var:
        return Var("lane", self.lanes)

    def at(self, axis: Var, start: Index, lanes: int = 1) -> Point:
        """With `axis` at `start`, or spread over `lanes` elements from there."""
        spread = Index.of(Var("lane", lanes))
        return Point({**self.binding, axis: start + spread}, max(lanes, self.lanes), self.rows)

    def pinned(self, variable: Var, at: Index) -> Point:
        """This point with its lane or row `variable` fixed at `at`."""
        binding = {axis: index.substitute({variable: at}) for axis, index in self.binding.items()}
        return Point(binding, 1 if variable == self.lane else self.lanes)

    def with_rows(self, axis: Var, start: Index, rows: int) -> Point:
        return Point({**self.binding, axis: start + Index.of(Var("row", rows))}, self.lanes, rows)


class Frame(Function):
    """A kernel's function. With `streams`, it reads large inputs in order and prefetches them."""

    def __init__(self, job: Job, streams: bool = False) -> None:
        super().__init__(job.assembly, is_kernel=True)
        inputs = [job.region.nodes[value].tensor for value in job.kernel.inputs]
        self.inputs, self.outputs = (
            [self.pointer_parameter(type.dtype) for type in types]
            for types in (inputs, parts_of(job.root.type))
        )
        self.scratch = self.pointer_parameter()
        self.task = self.index_parameter()
        self._kernel = job.kernel
        large = (
            p
            for p, t in zip(self.inputs, inputs, strict=True)
            if t.bytes >= PREFETCHED_TENSOR_BYTES
        )
        self._streamed = set(large) if streams else set()
        self._counters: dict[Var, Value] = {block_number(job.blocks): self.task}
        self._steps: dict[int, Value] = {}  # of the formula that was evaluated last
        self._hoisted: dict[Formula, dict[int, Value]] = {}

    def launch(self, stem: str, tasks: int, scratch_bytes: int = 0) -> Launch:
        return Launch(self.assembly.define(self, stem), self._kernel.inputs, tasks, scratch_bytes)

    def counter(self, value: Value, extent: int) -> Index:
        """A run-time value below `extent`, for use in indices."""
        variable = Var(value.name, extent)
        self._counters[variable] = value
        return Index.of(variable)

    def offset(self, index: Index, dtype: DType = INDEX) -> Value:
        """The value of an index of counters: a vector if it depends on the lane."""
        total = constant(self, dtype, index.constant) if index.constant or not index.terms else None
        for atom, factor in sorted(index.terms, key=lambda term: _is_lane(term[0])):
            term = self._atom(atom, dtype) if factor == 1 else self._atom(atom, dtype) * factor
            total = total + term if total else term
        assert total
        return total

    def _atom(self, atom: Atom, dtype: DType) -> Value:
        if _is_lane(atom):
            assert isinstance(atom, Var)
            return constant(self, dtype, *range(atom.extent))
        if isinstance(atom, Var):
            return convert(self._counters[atom], dtype)
        if isinstance(atom, Lookup):
            return convert(self._steps[atom.step], dtype)
        # Vectors divide far faster in 32 bits.
        inner = self.offset(atom.of, DType.ui32 if atom.of.largest < 2**32 else INDEX)
        return convert(inner // atom.by if isinstance(atom, Quotient) else inner % atom.by, dtype)

    def _lane_pointers(self, base: Pointer, index: Index, point: Point) -> list[Pointer]:
        """One pointer if the lanes are adjacent or all the same, else one for each lane."""
        stride = index.stride(point.lane)
        if stride is None:
            offsets = self.offset(index)
            return [base + offsets.lane(lane) for lane in range(point.lanes)]
        first = base + self.offset(index.substitute({point.lane: Index()}))
        return (
            [first] if stride in (0, 1) else [first + lane * stride for lane in range(point.lanes)]
        )

    def load(self, base: Pointer, index: Index, point: Point) -> Value:
        index = index.substitute(point.binding)
        if index.stride(point.lane) == -1:
            last = base + self.offset(index.substitute({point.lane: Index(point.lanes - 1)}))
            return last.load(point.lanes).shuffle(range(point.lanes)[::-1])
        if index.stride(point.lane) == 2:  # as in the parts of complex numbers
            first = base + self.offset(index.substitute({point.lane: Index()}))
            return first.load_alternate(point.lanes)
        pointers = self._lane_pointers(base, index, point)
        if len(pointers) > 1:
            return vector_of([pointer.load() for pointer in pointers])
        if base in self._streamed and index.stride(point.lane):
            (pointers[0] + PREFETCH_DISTANCE_BYTES // base.dtype.bytes).prefetch(point.lanes)
        return pointers[0].load(point.lanes if index.stride(point.lane) else 1)

    def _guarded_load(self, base: Pointer, index: Index, point: Point, guard: Value) -> Value:
        """A masked load. Where `guard` is false, any index is safe and any value may result."""
        index = index.substitute(point.binding)
        pointers, spare = self._lane_pointers(base, index, point), self.allocate("i64")
        if len(pointers) > 1:
            return vector_of(
                [p.unless(~guard.lane(n), spare).load() for n, p in enumerate(pointers)]
            )
        if not index.stride(point.lane):
            return pointers[0].unless(~guard.any(), spare).load()
        if self.target.masks_loads(base.dtype):
            return pointers[0].load(point.lanes, guard)
        # LLVM scalarizes a masked load on this target, so use one only at the edges.
        value, is_edge = Cell(constant(self, base.dtype, 0).splat(point.lanes)), (~guard).any()
        for taken, mask in ((is_edge, guard), (~is_edge, None)):
            with self.when(taken):
                value.set(pointers[0].load(point.lanes, mask))
        return value.get()

    def store(self, base: Pointer, index: Index, point: Point, value: Value) -> None:
        pointers = self._lane_pointers(base, index.substitute(point.binding), point)
        value = value.splat(point.lanes)
        for lane, pointer in enumerate(pointers):
            pointer.store(value.lane(lane) if len(pointers) > 1 else value)

    def store_pair(self, base: Pointer, index: Index, point: Point, x: Value, y: Value) -> None:
        """Stores x at `index`, and y just after it."""
        bound = index.substitute(point.binding)
        if bound.stride(point.lane) == 2:
            first = base + self.offset(bound.substitute({point.lane: Index()}))
            first.store(x.splat(point.lanes).interleaved(y.splat(point.lanes)))
        else:
            self.store(base, index, point, x)
            self.store(base, index + 1, point, y)

    def hoist(self, formula: Formula) -> None:
        """Emits the steps of `formula` that are the same at every point here, and only here."""
        values = self._hoisted[formula] = {}
        for number, step in enumerate(formula.steps):
            match step:
                case Load(_, Index(_, ()), _, None) | Splat():
                    needs: Sequence[int] = ()
                case Clamped(operand):
                    needs = [operand]
                case Compute(_, _, operands):
                    needs = operands
                case _:
                    continue
            if all(operand in values for operand in needs):
                values[number] = self._step(step, Point(), values)

    def evaluate(
        self, formula: Formula, point: Point, accumulated: Value | None = None
    ) -> list[Value]:
        """Emits `formula` at `point`. A result that is uniform across lanes is a scalar."""
        values = self._steps = dict(self._hoisted.get(formula, {}))
        for number, step in enumerate(formula.steps):
            if number in point.staged:
                values[number] = point.staged[number].load(point.lanes)
            elif isinstance(step, Accumulated):
                assert accumulated is not None
                values[number] = accumulated
            elif number not in values:
                values[number] = self._step(step, point, values)
        return [values[result] for result in formula.results]

    def _step(self, step: FormulaStep, point: Point, values: Mapping[int, Value]) -> Value:
        match step:
            case Compute(op, attrs, operands):
                return LOWERINGS[op](*(values[operand] for operand in operands), **attrs)
            case Load(slot, index, _, int(guard)):
                return self._guarded_load(self.inputs[slot], index, point, values[guard])
            case Load(slot, index, dtype):
                source = self.inputs[slot]  # a pair of integers is loaded as one wider word
                return self.load(
                    source if source.dtype is dtype else source.to(dtype), index, point
                )
            case Splat(literal):
                return splat_constant(self, literal)
            case Within(index, extent):
                is_short = max(index.largest, -index.smallest, extent) < 2**31
                counted = DType.ui32 if is_short else INDEX
                return self.offset(index.substitute(point.binding), counted) < extent
            case Iota(index, dtype):
                counted = DType.i32 if index.largest < 2**31 else INDEX
                return convert(self.offset(index.substitute(point.binding), counted), dtype)
        assert isinstance(step, Clamped)
        value = convert(values[step.operand], INDEX)
        if values[step.operand].dtype.is_signed:
            value = value.intrinsic("smax", 0)
        return value.intrinsic("umin", step.largest)


def _is_lane(atom: Atom) -> bool:
    return isinstance(atom, Var) and atom.name == "lane"
