"""One element of a fused value as straight-line steps, with views turned into index arithmetic."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

from eqsat.codegen.index import Index, Var, flatten, unflatten
from eqsat.codegen.plan import Kernel
from eqsat.ir.axes import inverse, other_axes
from eqsat.ir.graph import Attrs, Node, Region
from eqsat.ir.literal import Literal
from eqsat.ir.ops import ELEMENTWISE
from eqsat.ir.types import DType, Ints

Position: TypeAlias = tuple[Index, ...]


@dataclass(frozen=True)
class Load:
    input: int  # among the kernel's inputs
    index: Index
    dtype: DType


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


Step: TypeAlias = Load | Iota | Compute | Splat | Accumulated


class Formula:
    def __init__(self, region: Region, kernel: Kernel) -> None:
        self.steps: list[Step] = []
        self.results: list[int] = []
        self._region = region
        self._kernel = kernel
        self._inputs = {value: slot for slot, value in enumerate(kernel.inputs)}
        self._known: dict[tuple[int, Position], int] = {}

    @property
    def indices(self) -> list[Index]:
        return [step.index for step in self.steps if isinstance(step, Load | Iota)]

    def rename(self, renaming: Mapping[Var, Index]) -> None:
        self.steps = [
            replace(step, index=step.index.substitute(renaming))
            if isinstance(step, Load | Iota)
            else step
            for step in self.steps
        ]

    def add_result(self, value: int, position: Position, dtype: DType | None = None) -> None:
        step = self._element(value, position)
        if dtype and dtype is not self.steps[step].dtype:
            step = self._append(Compute("convert", Attrs({"dtype": dtype}), (step,), dtype))
        self.results.append(step)

    def _append(self, step: Step) -> int:
        self.steps.append(step)
        return len(self.steps) - 1

    def _element(self, value: int, position: Position) -> int:
        if (value, position) not in self._known:
            self._known[value, position] = self._new_element(value, position)
        return self._known[value, position]

    def _new_element(self, value: int, position: Position) -> int:
        node = self._region.nodes[value]
        shape, dtype = node.tensor.shape, node.tensor.dtype
        if value in self._inputs:
            return self._append(Load(self._inputs[value], flatten(position, shape), dtype))
        if value == self._kernel.anchor:
            return self._append(Accumulated(dtype))
        if node.op == "constant":
            return self._append(Splat(node.attrs["value"], dtype))
        if node.op == "iota":
            return self._append(Iota(position[node.attrs["axis"]], dtype))
        if node.op in ELEMENTWISE:
            operands = tuple(self._element(operand, position) for operand in node.operands)
            return self._append(Compute(node.op, node.attrs, operands, dtype))
        (operand,) = node.operands
        source = _source_position(node, position, self._region.nodes[operand].tensor.shape)
        return self._element(operand, source)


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
