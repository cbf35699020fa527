"""Scalars and vectors in LLVM IR, with operators, so that kernels read as algorithms."""

from __future__ import annotations

import math
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import TypeAlias

import numpy as np

from eqsat.codegen.llvm.emitter import Emitter
from eqsat.ir.literal import Literal
from eqsat.ir.types import DType

Operand: TypeAlias = "Value | float"


_FLOAT_PREDICATES = {"EQ": "oeq", "NE": "une", "LT": "olt", "LE": "ole", "GT": "ogt", "GE": "oge"}


@cache
def llvm_type(dtype: DType, lanes: int = 1) -> str:
    scalar = {DType.f32: "float", DType.f64: "double"}.get(dtype, f"i{dtype.bits}")
    return scalar if lanes == 1 else f"<{lanes} x {scalar}>"


def mangled(dtype: DType, lanes: int) -> str:
    return (f"v{lanes}" if lanes > 1 else "") + f"{'f' if dtype.is_float else 'i'}{dtype.bits}"


def integer_like(dtype: DType) -> DType:
    return DType[f"i{dtype.bits}"]


def constant(function: Emitter, dtype: DType, *numbers: float) -> Value:
    """A scalar, or a vector of these lanes."""
    texts = [_literal(dtype, number) for number in numbers]
    if len(texts) == 1:
        return Value(function, texts[0], dtype)
    lanes = ", ".join(f"{llvm_type(dtype)} {text}" for text in texts)
    return Value(function, f"<{lanes}>", dtype, len(texts))


def splat_constant(function: Emitter, literal: Literal) -> Value:
    dtype = literal.type.dtype
    if dtype.is_float and math.isnan(literal.data.item()):  # a Python float would lose its payload
        bits = literal.data.view(f"u{dtype.bytes}").item()
        return constant(function, integer_like(dtype), bits).bitcast(dtype)
    return constant(function, dtype, literal.data.item())


def _literal(dtype: DType, number: float) -> str:
    if dtype is DType.i1:
        return "true" if number else "false"
    if not dtype.is_float:
        half = 1 << dtype.bits - 1
        return str((int(number) + half) % (2 * half) - half)
    with np.errstate(all="ignore"):
        rounded = np.asarray(number, dtype.numpy)
    if dtype.is_half:
        return str(rounded.view(np.int16))
    # LLVM spells every float as a double.
    return f"0x{struct.pack('>d', float(rounded)).hex().upper()}"


def aligned(*operands: Operand) -> list[Value]:
    """The operands splatted to one width. Python numbers take the type of the first value."""
    values = [operand for operand in operands if isinstance(operand, Value)]
    lanes = max(value.lanes for value in values)
    return [
        (each if isinstance(each, Value) else values[0].like(each)).splat(lanes)
        for each in operands
    ]


@dataclass(frozen=True, eq=False)
class Value:
    """An SSA scalar or vector. Integers wrap, and `//` and `%` trap on a zero divisor."""

    function: Emitter
    name: str
    dtype: DType
    lanes: int = 1

    @property
    def type(self) -> str:
        return llvm_type(self.dtype, self.lanes)

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    def like(self, number: float) -> Value:
        return constant(self.function, self.dtype, number)

    def derive(self, instruction: str, dtype: DType | None = None, lanes: int = 0) -> Value:
        name = self.function.assign(instruction)
        return Value(self.function, name, dtype or self.dtype, lanes or self.lanes)

    def splat(self, lanes: int) -> Value:
        if lanes == self.lanes:
            return self
        assert self.lanes == 1
        if not self.name.startswith("%"):
            return Value(self.function, f"splat ({self})", self.dtype, lanes)
        type = llvm_type(self.dtype, lanes)
        first = self.derive(f"insertelement {type} poison, {self}, i32 0", lanes=lanes)
        return first.derive(
            f"shufflevector {first}, {type} poison, <{lanes} x i32> zeroinitializer"
        )

    def lane(self, number: int) -> Value:
        return (
            self
            if self.lanes == 1
            else self.derive(f"extractelement {self}, i32 {number}", lanes=1)
        )

    def with_lane(self, number: int, scalar: Value) -> Value:
        return (
            scalar
            if self.lanes == 1
            else self.derive(f"insertelement {self}, {scalar}, i32 {number}")
        )

    def shuffle(self, numbers: Sequence[int], filler: float = 0) -> Value:
        """The lanes with these numbers; a number past the last lane gives `filler`."""
        if len(numbers) == 1:
            return self.lane(numbers[0])
        if self.lanes == 1:
            return self.like(filler).splat(len(numbers)).with_lane(numbers.index(0), self)
        mask = constant(self.function, DType.i32, *(min(n, self.lanes) for n in numbers))
        other = self.like(filler).splat(self.lanes)
        return self.derive(f"shufflevector {self}, {other}, {mask}", lanes=len(numbers))

    def interleaved(self, other: Value, start: int) -> Value:
        """The lanes of the two vectors interleaved, from lane `start` of each on."""
        numbers = (start + lane // 2 + lane % 2 * self.lanes for lane in range(self.lanes))
        return self.derive(
            f"shufflevector {self}, {other}, {constant(self.function, DType.i32, *numbers)}"
        )

    def cast(self, instruction: str, dtype: DType) -> Value:
        return self.derive(f"{instruction} {self} to {llvm_type(dtype, self.lanes)}", dtype)

    def bitcast(self, dtype: DType) -> Value:
        return self.cast("bitcast", dtype)

    def bits(self) -> Value:
        return self.bitcast(integer_like(self.dtype))

    def intrinsic(self, name: str, *others: Operand) -> Value:
        first, *rest = aligned(self, *others)
        callee = f"llvm.{name}.{mangled(first.dtype, first.lanes)}"
        return first.derive(self.function.external_call(callee, first.type, first, *rest))

    def multiply_add(self, factor: Operand, addend: Operand) -> Value:
        """self * factor + addend, as an FMA where there is one: only for use inside one op."""
        if self.dtype.is_float:
            return self.intrinsic("fmuladd", factor, addend)
        return self * factor + addend

    def select(self, on_true: Operand, on_false: Operand) -> Value:
        predicate, yes, no = aligned(self, *aligned(on_true, on_false))
        return yes.derive(f"select {predicate}, {yes}, {no}")

    def compare(self, direction: str, other: Operand) -> Value:
        a, b = aligned(self, other)
        if self.dtype.is_float:
            return a.derive(f"fcmp {_FLOAT_PREDICATES[direction]} {a}, {b.name}", DType.i1)
        sign = "" if direction in ("EQ", "NE") else "s" if self.dtype.is_signed else "u"
        return a.derive(f"icmp {sign}{direction.lower()} {a}, {b.name}", DType.i1)

    def _binary(self, other: Operand, unsigned: str, signed: str = "", real: str = "") -> Value:
        a, b = aligned(self, other)
        instruction = real if a.dtype.is_float else (a.dtype.is_signed and signed) or unsigned
        return a.derive(f"{instruction} {a}, {b.name}")

    def __add__(self, other: Operand) -> Value:
        return self._binary(other, "or" if self.dtype is DType.i1 else "add", real="fadd")

    def __sub__(self, other: Operand) -> Value:
        return self._binary(other, "sub", real="fsub")

    def __mul__(self, other: Operand) -> Value:
        return self._binary(other, "and" if self.dtype is DType.i1 else "mul", real="fmul")

    def __truediv__(self, other: Operand) -> Value:
        return self._binary(other, "udiv", "sdiv", "fdiv")

    __floordiv__ = __truediv__

    def __mod__(self, other: Operand) -> Value:
        return self._binary(other, "urem", "srem", "frem")

    def __and__(self, other: Operand) -> Value:
        return self._binary(other, "and")

    def __or__(self, other: Operand) -> Value:
        return self._binary(other, "or")

    def __xor__(self, other: Operand) -> Value:
        return self._binary(other, "xor")

    def __lshift__(self, other: Operand) -> Value:
        return self._binary(other, "shl")

    def __rshift__(self, other: Operand) -> Value:
        return self._binary(other, "lshr", "ashr")

    def __neg__(self) -> Value:
        return self.derive(f"fneg {self}") if self.dtype.is_float else self.like(0) - self

    def __invert__(self) -> Value:
        return self ^ -1

    def __lt__(self, other: Operand) -> Value:
        return self.compare("LT", other)

    def __gt__(self, other: Operand) -> Value:
        return self.compare("GT", other)

    def any(self) -> Value:
        """Whether a lane is true."""
        mask = self.function.assign(f"bitcast {self} to i{self.lanes}")
        return self.derive(f"icmp ne i{self.lanes} {mask}, 0", lanes=1)

    def equals(self, other: Operand) -> Value:
        return self.compare("EQ", other)


def vector_of(scalars: Sequence[Value]) -> Value:
    vector = Value(scalars[0].function, "poison", scalars[0].dtype, len(scalars))
    for lane, scalar in enumerate(scalars):
        vector = vector.with_lane(lane, scalar)
    return vector
