"""The frame of a kernel on small matrices: a group of them, copied to the stack lane by lane.

Loops over the smallest matrices are unrolled, and LLVM then keeps the elements in registers. Those
over larger ones stay loops, which bounds the size of the code.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, TypeAlias

from eqsat.codegen.kernels.small_matrices.numbers import Number
from eqsat.codegen.llvm.pointers import Pointer
from eqsat.codegen.llvm.values import Value, constant, llvm_type
from eqsat.codegen.math.formats import convert
from eqsat.codegen.nests.formula import Formula
from eqsat.codegen.nests.frame import Frame, Job, Point
from eqsat.codegen.nests.index import Index, flatten
from eqsat.codegen.nests.loops import axis_variables, ceil_div
from eqsat.ir.types import parts_of

Place: TypeAlias = Any  # a row or a column: an int in unrolled code, and else a Value

_MOST_UNROLLED_STEPS = 256  # of the ops that are fused into an operand


class Matrix:
    """Elements on the stack, each a vector."""

    def __init__(self, lanes: Lanes, rows: int, columns: int, parts: int) -> None:
        self.rows, self.columns, self._parts, self._lanes = rows, columns, parts, lanes
        vector = llvm_type(lanes.dtype, lanes.width)
        self._start = lanes.frame.allocate(f"[{rows * columns * parts} x {vector}]").to(lanes.dtype)

    def _addresses(self, row: Place, column: Place) -> list[Pointer]:
        width = self._lanes.width
        first = self._start + row * (self.columns * self._parts * width)
        first += column * (self._parts * width)
        return [first + part * width for part in range(self._parts)]

    def __getitem__(self, at: tuple[Place, Place]) -> Number:
        return Number(tuple(part.load(self._lanes.width) for part in self._addresses(*at)))

    def __setitem__(self, at: tuple[Place, Place], number: Number) -> None:
        for address, part in zip(self._addresses(*at), number.parts, strict=True):
            address.store(part.splat(self._lanes.width))

    def swap_if(
        self, condition: Value, first: tuple[Place, Place], second: tuple[Place, Place]
    ) -> None:
        x, y = self[first], self[second]
        self[first], self[second] = x.unless(condition, y), y.unless(condition, x)


class Lanes:
    """A complex operand or result is two tensors of the kernel. Each is a stack of matrices.

    Loops are unrolled if a matrix of the first operand has at most `most_unrolled` real numbers.
    """

    def __init__(self, job: Job, most_unrolled: int) -> None:
        self.frame, self._job = Frame(job), job
        self.options = job.root.attrs["options"]
        self.parts = 1 + self.options["is_complex"]
        first = job.region.nodes[job.root.operands[0]].tensor
        self.dtype, (self._count, rows, columns) = first.dtype, first.shape
        self.width = min(self.frame.target.lanes(self.dtype), 1 << self._count.bit_length() - 1)
        self.is_unrolled = rows * columns * self.parts <= most_unrolled
        self._groups = ceil_div(self._count, self.width)
        self.tasks = min(job.tasks, self._groups)
        self._outputs = list(zip(self.frame.outputs, parts_of(job.root.type), strict=True))
        self._first = Index()

    @contextmanager
    def each_group(self) -> Iterator[None]:
        """The last group overlaps the one before it, so no lane may depend on another."""
        frame, last = self.frame, self._count - self.width
        start, stop = ((frame.task + n) * self._groups // self.tasks for n in (0, 1))
        with frame.loop(start, stop) as group:
            self._first = frame.counter((group * self.width).intrinsic("umin", last), last + 1)
            yield

    def each(self, start: Place, stop: Place, unrolled: bool = True) -> Iterator[Place]:
        if unrolled and self.is_unrolled:
            yield from range(start, stop)
        else:
            with self.frame.loop(start, stop) as place:
                yield place

    def if_any(self, condition: Value) -> AbstractContextManager[None]:
        """Skips a loop that would change no lane. Unrolled code is faster without the branch."""
        return nullcontext() if self.is_unrolled else self.frame.when(condition.any())

    def mirrored(self, place: Place, extent: int) -> Place:
        """Counted from the other end."""
        return -place + (extent - 1)

    def real(self, number: Place) -> Value:
        """A number or a place, in every lane."""
        scalar = number if isinstance(number, Value) else constant(self.frame, self.dtype, number)
        return convert(scalar, self.dtype).splat(self.width)

    def number(self, real: Value | float) -> Number:
        first = real if isinstance(real, Value) else self.real(real)
        return Number((first, self.real(0))[: self.parts])

    def matrix(self, rows: int, columns: int, is_real: bool = False) -> Matrix:
        return Matrix(self, rows, columns, 1 if is_real else self.parts)

    def identity(self, rows: int, columns: int) -> Matrix:
        matrix = self.matrix(rows, columns)
        for j in self.each(0, columns):
            for i in self.each(0, rows):
                matrix[i, j] = self.number(0)
            matrix[j, j] = self.number(1)
        return matrix

    def shape(self, operand: int) -> tuple[int, int]:
        value = self._job.root.operands[operand * self.parts]
        _, rows, columns = self._job.region.nodes[value].tensor.shape
        return rows, columns

    def _point(self, row: Place, column: Place, shape: tuple[int, ...]) -> Point:
        batch, *axes = axis_variables("i", shape)
        point = Point().at(batch, self._first, self.width)
        for axis, place in zip(axes, (row, column), strict=True):
            is_known = isinstance(place, int)
            point = point.at(
                axis, Index(place) if is_known else self.frame.counter(place, axis.extent)
            )
        return point

    def read(self, operand: int, column: Place | None = None) -> Matrix:
        """An operand, or one column of it."""
        job, (rows, columns) = self._job, self.shape(operand)
        shape, element = (self._count, rows, columns), Formula(job.region, job.kernel)
        for value in job.root.operands[operand * self.parts :][: self.parts]:
            element.add_result(value, tuple(map(Index.of, axis_variables("i", shape))))
        matrix = self.matrix(rows, columns if column is None else 1)
        unrolled = len(element.steps) * rows * matrix.columns <= _MOST_UNROLLED_STEPS
        for i in self.each(0, rows, unrolled):
            for j in self.each(0, matrix.columns, unrolled):
                point = self._point(i, j if column is None else column, shape)
                matrix[i, j] = Number(tuple(self.frame.evaluate(element, point)))
        return matrix

    def write(
        self, matrix: Matrix, column: Place | None = None, fails: Value | None = None
    ) -> None:
        """The next result, or one column of it. It is NaN in the lanes where `fails`."""
        for i in self.each(0, matrix.rows):
            for j in self.each(0, matrix.columns):
                number = matrix[i, j]
                if fails:
                    number = number.unless(fails, number.like(float("nan")))
                for part, (output, type) in zip(number.parts, self._outputs, strict=False):
                    index = flatten(
                        list(map(Index.of, axis_variables("i", type.shape))), type.shape
                    )
                    point = self._point(i, j if column is None else column, type.shape)
                    # Places, the only integers, are in range.
                    stored = part if type.dtype.is_float else part.cast("fptosi", type.dtype)
                    self.frame.store(output, index, point, stored)
        del self._outputs[: len(number.parts)]
