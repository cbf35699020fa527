"""The function of a kernel that calls BLAS and LAPACK, with Fortran's conventions."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeAlias

from eqsat.codegen.llvm.pointers import Pointer
from eqsat.codegen.llvm.values import Value, constant
from eqsat.codegen.math.formats import convert
from eqsat.codegen.nests.frame import Frame, Job
from eqsat.errors import TooLarge
from eqsat.ir.types import DType, TensorType, parts_of
from eqsat.runtime.binary import ENTER_LAPACK, LAPACK_PREFIX, LEAVE_LAPACK

MOST_CALLERS = 48  # OpenBLAS has work buffers for only so many threads at once

Integer: TypeAlias = Value | int


@dataclass(frozen=True)
class Matrix:
    """A column-major matrix. As an argument it stands for its address and leading dimension."""

    start: Pointer
    rows: int
    columns: int
    parts: int  # 2 if it is complex

    def address(self, row: Integer, column: Integer = 0) -> Pointer:
        return self.start + column * (self.rows * self.parts) + row * self.parts

    def at(self, row: Integer, column: Integer) -> Matrix:
        """What is below and right of an element."""
        return Matrix(self.address(row, column), self.rows, self.columns, self.parts)


# A str is a one-letter option, and a float a scalar of the matrices' type.
Argument: TypeAlias = Matrix | Pointer | Value | int | float | str


class LapackFrame(Frame):
    """`count` is the number of matrices in the batch, and `rows` and `columns` are the first's."""

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self._job = job
        first = job.region.nodes[job.root.operands[0]].tensor
        self.is_complex: bool = job.root.attrs["options"]["is_complex"]
        self.parts, self.dtype = 1 + self.is_complex, first.dtype
        self.count, self._batch_rank = math.prod(first.shape[:-2]), first.rank - 2
        self.columns, self.rows = first.shape[-2], first.shape[-1] // self.parts
        self.adjoint = "C" if self.is_complex else "T"
        self.status = self.allocate("i32").to(DType.i32)

    def _matrix(self, base: Pointer, type: TensorType, number: Value, is_real: bool) -> Matrix:
        parts = 1 if is_real or not type.dtype.is_float else self.parts
        *_, columns, rows = 1, 1, *type.shape[self._batch_rank :]
        return Matrix(base + number * (rows * columns), rows // parts, columns, parts)

    def result(self, part: int, number: Value, is_real: bool = False) -> Matrix:
        """That of matrix `number` of the batch. A vector is a column."""
        type = parts_of(self._job.root.type)[part]
        return self._matrix(self.outputs[part], type, number, is_real)

    def operand(self, position: int, number: Value) -> Matrix:
        """Of one that is only read."""
        value = self._job.root.operands[position]
        base = self.inputs[self._job.kernel.inputs.index(value)]
        return self._matrix(base, self._job.region.nodes[value].tensor, number, False)

    def lapack(self, routine: str, *arguments: Argument) -> None:
        """`routine` lacks the letter of its type. Every argument is passed by address."""
        letter = ("sc" if self.dtype is DType.f32 else "dz")[self.is_complex]
        addresses = [address for argument in arguments for address in self._addresses(argument)]
        self.emit(self.external_call(f"{LAPACK_PREFIX}{letter}{routine}", "void", *addresses))

    def _addresses(self, argument: Argument) -> list[Pointer]:
        match argument:
            case Matrix():
                return [argument.start, *self._addresses(argument.rows)]
            case Pointer():
                return [argument]
            case Value():
                value = convert(argument, DType.i32)
            case str():
                value = constant(self, DType.ui8, ord(argument))
            case float():
                value = constant(self, self.dtype, argument, 0.0)
            case int():
                if argument >= 2**31:
                    raise TooLarge("a matrix is too large for the 32-bit sizes of LAPACK")
                value = constant(self, DType.i32, argument)
        slot = self.allocate(value.type).to(value.dtype)
        slot.store(value)
        return [slot]

    @contextmanager
    def library(self, threads: int = 1) -> Iterator[None]:
        """Within it, the library uses no more than so many threads of its own."""
        self.emit(self.external_call(ENTER_LAPACK, "void", f"i32 {threads}"))
        yield
        self.emit(self.external_call(LEAVE_LAPACK, "void"))

    def tasks_for(self, items: int) -> int:
        return min(items, self._job.tasks, MOST_CALLERS)

    @contextmanager
    def each_piece(self, pieces: int = 1, threads: int = 1) -> Iterator[tuple[Value, Value]]:
        """This task's share of the pieces of all matrices, in one of `tasks_for` as many."""
        items = self.count * pieces
        start, stop = ((self.task + n) * items // self.tasks_for(items) for n in (0, 1))
        with self.library(threads), self.loop(start, stop) as item:
            yield item // pieces, item % pieces


def at_most(x: Value, limit: Integer) -> Value:
    return x.intrinsic("umin", limit)
