"""One element of a fused value as straight-line steps, with views turned into index arithmetic.

The builder walks from a value to the kernel's inputs with a symbolic position. A view changes the
position and adds no step, an elementwise op adds a `Compute`, and an input adds a `Load`. Elements
are memoized by value, position and guard, which is CSE.

Example: for x: f32[4, 8] and b: f32[4], element (i, j) of transpose(x) + broadcast(b) is

    0: Load x[i + 8 j]
    1: Load b[j]
    2: Compute add(0, 1)
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

from eqsat.codegen.nests.index import Index, Lookup, Var, flatten, unflatten
from eqsat.codegen.schedule.fusion import POINTWISE, Kernel
from eqsat.ir.axes import inverse, other_axes
from eqsat.ir.graph import Attrs, Node, Region
from eqsat.ir.literal import Literal
from eqsat.ir.ops.indexing import Indexing
from eqsat.ir.types import DType, Ints

Position: TypeAlias = tuple[Index, ...]


@dataclass(frozen=True)
class Load:
    input: int  # among the kernel's inputs
    index: Index
    dtype: DType
    guard: int | None = None  # the step that says whether the index is in bounds


@dataclass(frozen=True)
class Within:
    """A bounds check: whether 0 <= index < extent."""

    index: Index
    extent: int
    dtype: DType = DType.i1


@dataclass(frozen=True)
class Iota:
    index: Index
    dtype: DType


@dataclass(frozen=True)
class Compute:
    op: str
    attrs: Attrs
    operands: Ints  # earlier steps
    dtype: DType


@dataclass(frozen=True)
class Splat:
    value: Literal
    dtype: DType


@dataclass(frozen=True)
class Accumulated:
    """The element of the kernel's anchor that has just been finished."""

    dtype: DType


@dataclass(frozen=True)
class Clamped:
    """An earlier step's integer as an index, clamped to the range from 0 to `largest`."""

    operand: int
    largest: int
    dtype: DType = DType.ui64


FormulaStep: TypeAlias = Load | Within | Iota | Compute | Splat | Accumulated | Clamped


class Formula:
    def __init__(self, region: Region, kernel: Kernel) -> None:
        self.steps: list[FormulaStep] = []
        self.results: list[int] = []
        self._region = region
        self._kernel = kernel
        self._inputs = {value: slot for slot, value in enumerate(kernel.inputs)}
        self._known: dict[tuple[int, Position, int | None], int] = {}
        self._guard: int | None = None  # the step that predicates the current element's loads

    @property
    def indices(self) -> list[Index]:
        return [step.index for step in self.steps if isinstance(step, Load | Within | Iota)]

    def rename(self, renaming: Mapping[Var, Index]) -> None:
        self.steps = [
            replace(step, index=step.index.substitute(renaming))
            if isinstance(step, Load | Within | Iota)
            else step
            for step in self.steps
        ]

    def add_result(self, value: int, position: Position, dtype: DType | None = None) -> None:
        step = self._element(value, position)
        if dtype and dtype is not self.steps[step].dtype:
            step = self._append(Compute("convert", Attrs({"dtype": dtype}), (step,), dtype))
        self.results.append(step)

    def offset_by(self, starts: Sequence[int], at: Position, sizes: Ints, shape: Ints) -> Position:
        """A position within a slice of these `sizes`, as one within the whole `shape`."""
        axes = zip(starts, at, sizes, shape, strict=True)
        return tuple(self._lookup(start, (), extent - size) + i for start, i, size, extent in axes)

    def _lookup(self, value: int, position: Position, largest: int) -> Index:
        if not largest:
            return Index()
        node = self._region.nodes[value]
        if node.op == "constant" and value not in self._inputs:
            return Index(max(0, min(int(node.attrs["value"].data.item()), largest)))
        step = self._append(Clamped(self._element(value, position), largest))
        place = flatten(position, node.tensor.shape)
        return Index.of(Lookup(place, step, largest + 1))

    def _append(self, step: FormulaStep) -> int:
        self.steps.append(step)
        return len(self.steps) - 1

    def _element(self, value: int, position: Position) -> int:
        if (key := (value, position, self._guard)) not in self._known:
            self._known[key] = self._new_element(value, position)
        return self._known[key]

    def _compute(self, op: str, *operands: int) -> int:
        return self._append(Compute(op, Attrs({}), operands, self.steps[operands[-1]].dtype))

    def _extreme(self, op: str, x: int, y: int) -> int:
        """A bound by a constant, as in ReLU, is one select: only `x` can be NaN or another zero."""
        x, y = (y, x) if isinstance(self.steps[x], Splat) else (x, y)
        if not isinstance(step := self.steps[y], Splat) or math.isnan(
            bound := float(step.value.data)
        ):
            return self._compute(op, x, y)
        wins_ties = bound == 0 and (math.copysign(1, bound) > 0) == (op == "maximum")
        direction = ("L" if op == "maximum" else "G") + ("E" if wins_ties else "T")
        attrs = Attrs({"direction": direction, "order": "partial"})
        return self._compute(
            "select", self._append(Compute("compare", attrs, (x, y), DType.i1)), y, x
        )

    def _where_inside(self, value: int, position: Position, otherwise: int | None) -> int | None:
        """The element of `value` if `position` is in bounds, and else the step `otherwise`."""
        shape, outer, inside = self._region.nodes[value].tensor.shape, self._guard, None
        if 0 in shape:
            return otherwise
        for index, extent in zip(position, shape, strict=True):
            if index.smallest < 0 or index.largest >= extent:
                test = self._append(Within(index, extent))
                inside = test if inside is None else self._compute("and", inside, test)
        if inside is None:
            return self._element(value, position)
        self._guard = inside if outer is None else self._compute("and", outer, inside)
        element, self._guard = self._element(value, position), outer
        return element if otherwise is None else self._compute("select", inside, element, otherwise)

    def _assembled(self, node: Node, position: Position) -> int:
        """An element of a concatenation, or of a pad with no interior padding."""
        result = None
        if node.op == "pad":
            inner = tuple(i + -low for i, low in zip(position, node.attrs["low"], strict=True))
            result = self._where_inside(
                node.operands[0], inner, self._element(node.operands[1], ())
            )
        else:
            axis, inner = node.attrs["axis"], position
            for operand in node.operands:
                result = self._where_inside(operand, inner, result)
                extent = self._region.nodes[operand].tensor.shape[axis]
                inner = (*inner[:axis], inner[axis] + -extent, *inner[axis + 1 :])
        assert result is not None
        return result

    def _new_element(self, value: int, position: Position) -> int:
        node = self._region.nodes[value]
        shape, dtype = node.tensor.shape, node.tensor.dtype
        if value in self._inputs:
            return self._append(
                Load(self._inputs[value], flatten(position, shape), dtype, self._guard)
            )
        if value == self._kernel.anchor:
            return self._append(Accumulated(dtype))
        if node.op == "constant":
            return self._append(Splat(node.attrs["value"], dtype))
        if node.op == "iota":
            return self._append(Iota(position[node.attrs["axis"]], dtype))
        if node.op in POINTWISE:
            operands = tuple(self._element(operand, position) for operand in node.operands)
            if node.op in ("maximum", "minimum") and dtype.is_float:
                return self._extreme(node.op, *operands)
            return self._append(Compute(node.op, node.attrs, operands, dtype))
        if node.op in ("pad", "concatenate"):
            return self._assembled(node, position)
        operand, *starts = node.operands
        source_shape = self._region.nodes[operand].tensor.shape
        if node.op == "dynamic_slice":
            return self._element(operand, self.offset_by(starts, position, shape, source_shape))
        if node.op == "gather":
            return self._element(operand, self._gathered_position(node, position, source_shape))
        return self._element(operand, _source_position(node, position, source_shape))

    def _gathered_position(self, gather: Node, position: Position, shape: Ints) -> Position:
        numbers, indices = Indexing.of(gather.attrs), gather.operands[1]
        rank = self._region.nodes[indices].tensor.rank
        source, entries = indexed_positions(numbers, position, len(shape), rank)
        for axis, entry in zip(numbers.index_map, entries, strict=True):
            source[axis] += self._lookup(indices, entry, shape[axis] - gather.attrs["sizes"][axis])
        return tuple(source)


def indexed_positions(
    numbers: Indexing, position: Position, operand_rank: int, indices_rank: int
) -> tuple[list[Index], list[Position]]:
    """For an element of a gather's result or a scatter's updates: its position in the operand
    if all start indices were 0, and the positions of its start indices.
    """
    picks = [position[axis] for axis in other_axes(len(position), numbers.window)]
    place, picking = [Index()] * operand_rank, numbers.picking(indices_rank)
    for axis, window_axis in zip(numbers.spanned(operand_rank), numbers.window, strict=True):
        place[axis] = position[window_axis]
    for axis, followed in zip(*numbers.batch, strict=True):
        place[axis] = picks[picking.index(followed)]
    entries = (
        interleave(picks, (numbers.index_axis,), [Index(n)]) for n in range(len(numbers.index_map))
    )
    return place, [entry[:indices_rank] for entry in entries]


def _source_position(view: Node, position: Position, source_shape: Ints) -> Position:
    attrs = view.attrs
    match view.op:
        case "transpose":
            return tuple(position[axis] for axis in inverse(attrs["permutation"]))
        case "broadcast":
            placed = zip(attrs["axes"], source_shape, strict=True)
            return tuple(Index() if extent == 1 else position[axis] for axis, extent in placed)
        case "slice":
            ranges = zip(position, attrs["stride"], attrs["start"], strict=True)
            return tuple(index * stride + start for index, stride, start in ranges)
        case "reverse":
            mirrored = (
                index * -1 + (n - 1) for index, n in zip(position, source_shape, strict=True)
            )
            return tuple(
                i if axis in attrs["axes"] else position[axis] for axis, i in enumerate(mirrored)
            )
        case "windows":
            source, within = list(position[: len(source_shape)]), position[len(source_shape) :]
            steps = zip(attrs["axes"], attrs["stride"], attrs["dilation"], within, strict=True)
            for axis, stride, dilation, offset in steps:
                source[axis] = source[axis] * stride + offset * dilation
            return tuple(source)
        case "reshape":
            return unflatten(flatten(position, view.tensor.shape), source_shape)
    raise NotImplementedError(view.op)


def interleave(free: Sequence[Index], axes: Ints, placed: Sequence[Index]) -> Position:
    """The position that has `placed` at `axes`, and `free` in order at the other axes."""
    order = axes + other_axes(len(free) + len(placed), axes)
    both = (*placed, *free)
    return tuple(both[source] for source in inverse(order))


def dot_positions(
    attrs: Attrs, batch: Position, rows: Position, columns: Position, contracted: Position
) -> list[Position]:
    """Where a dot reads its left and its right operand."""
    return [
        interleave(free, attrs["batch"][side] + attrs["contract"][side], batch + contracted)
        for side, free in enumerate((rows, columns))
    ]


def root_formula(region: Region, kernel: Kernel, flat: Index) -> Formula:
    formula = Formula(region, kernel)
    formula.add_result(kernel.root, unflatten(flat, region.nodes[kernel.root].tensor.shape))
    return formula
