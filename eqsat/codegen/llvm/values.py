"""Scalars and vectors in LLVM IR, with operators, so that kernels read as algorithms."""

from __future__ import annotations

import math
import struct
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import TypeAlias

import numpy as np

from eqsat.codegen.llvm.emitter import Emitter
from eqsat.codegen.llvm.merging import is_marked, marked, unmarked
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
    if len(numbers) == 1:
        text = _literal(dtype, numbers[0])
        return Value(function, marked("i64", text) if dtype is DType.ui64 else text, dtype)
    type = llvm_type(dtype)
    lanes = ", ".join([f"{type} {_literal(dtype, number)}" for number in numbers])
    return Value(function, f"<{lanes}>", dtype, len(numbers))


def splat_constant(function: Emitter, literal: Literal) -> Value:
    dtype = literal.type.dtype
    if dtype.is_float and math.isnan(literal.data.item()):  # a Python float would lose its payload
        bits = literal.data.view(f"u{dtype.bytes}").item()
        return constant(function, integer_like(dtype), bits).bitcast(dtype)
    value = constant(function, dtype, literal.data.item())
    # An integer stays in sight, since division by a known one is much faster.
    return Value(function, marked(value.type, value.name), dtype) if dtype.is_float else value


def _literal(dtype: DType, number: float) -> str:
    if dtype is DType.i1:
        return "true" if number else "false"
    if not dtype.is_float:
        half = 1 << dtype.bits - 1
        return str((int(number) + half) % (2 * half) - half)
    return _float_literal(dtype, struct.pack("d", number))


@lru_cache(1024)
def _float_literal(dtype: DType, double: bytes) -> str:
    """Memoized by the bits, since -0.0 equals 0.0."""
    with np.errstate(all="ignore"):
        rounded = np.asarray(struct.unpack("d", double)[0], dtype.numpy)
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


class Value:
    """An SSA scalar or vector. Integers wrap, and `//` and `%` trap on a zero divisor."""

    __slots__ = ("dtype", "function", "lanes", "name", "type")

    def __init__(self, function: Emitter, name: str, dtype: DType, lanes: int = 1) -> None:
        self.function = function
        self.name = name
        self.dtype = dtype
        self.lanes = lanes
        self.type = llvm_type(dtype, lanes)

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
        type = llvm_type(self.dtype, lanes)
        if is_marked(self.name):
            name = marked(type, f"splat ({self.type} {unmarked(self.name)})")
            return Value(self.function, name, self.dtype, lanes)
        if not self.name.startswith("%"):
            return Value(self.function, f"splat ({self})", self.dtype, lanes)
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

    def mixed(self, other: Value, numbers: Sequence[int]) -> Value:
        """The lanes with these numbers, where those of `other` follow this vector's."""
        mask = constant(self.function, DType.i32, *numbers)
        return self.derive(f"shufflevector {self}, {other}, {mask}", lanes=len(numbers))

    def interleaved(self, other: Value) -> Value:
        """A vector of twice the lanes, which come from the two in turn."""
        if self.lanes == 1:
            return vector_of([self, other])
        return self.mixed(other, [n // 2 + n % 2 * self.lanes for n in range(2 * self.lanes)])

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

    def _aligned_with(self, other: Operand) -> tuple[Value, Value]:
        """`aligned` for two operands, in a third of the time."""
        if not isinstance(other, Value):
            other = constant(self.function, self.dtype, other)
        if self.lanes < other.lanes:
            return self.splat(other.lanes), other
        return self, other.splat(self.lanes)

    def compare(self, direction: str, other: Operand) -> Value:
        a, b = self._aligned_with(other)
        if self.dtype.is_float:
            return a.derive(f"fcmp {_FLOAT_PREDICATES[direction]} {a}, {b.name}", DType.i1)
        sign = "" if direction in ("EQ", "NE") else "s" if self.dtype.is_signed else "u"
        return a.derive(f"icmp {sign}{direction.lower()} {a}, {b.name}", DType.i1)

    def _binary(self, other: Operand, unsigned: str, signed: str = "", real: str = "") -> Value:
        a, b = self._aligned_with(other)
        instruction = real if a.dtype.is_float else (a.dtype.is_signed and signed) or unsigned
        return a.derive(f"{instruction} {a.type} {a.name}, {b.name}")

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
