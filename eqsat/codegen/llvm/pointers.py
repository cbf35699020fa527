"""Addresses in LLVM IR, and the ways to read and write through them."""

from __future__ import annotations

from eqsat.codegen.llvm.emitter import Emitter
from eqsat.codegen.llvm.merging import marked
from eqsat.codegen.llvm.values import Value, integer_like, llvm_type, mangled
from eqsat.codegen.machine import CACHE_LINE
from eqsat.ir.types import DType


class Pointer:
    """The address of elements of `dtype`. A boolean is a byte in memory and a bit in a register."""

    __slots__ = ("_stored", "dtype", "function", "name")

    def __init__(self, function: Emitter, name: str, dtype: DType = DType.ui8) -> None:
        self.function = function
        self.name = name
        self.dtype = dtype
        self._stored = DType.ui8 if dtype is DType.i1 else dtype

    def __str__(self) -> str:
        return f"ptr {self.name}"

    def to(self, dtype: DType) -> Pointer:
        return Pointer(self.function, self.name, dtype)

    def __add__(self, offset: Value | int) -> Pointer:
        if offset == 0:
            return self
        index = f"i64 {marked('i64', str(offset))}" if isinstance(offset, int) else offset
        name = self.function.assign(f"getelementptr {llvm_type(self._stored)}, {self}, {index}")
        return Pointer(self.function, name, self.dtype)

    def differs(self, other: Pointer) -> Value:
        return Value(self.function, self.function.assign(f"icmp ne {self}, {other.name}"), DType.i1)

    def unless(self, condition: Value, other: Pointer) -> Pointer:
        return Pointer(
            self.function, self.function.assign(f"select {condition}, {other}, {self}"), self.dtype
        )

    def load(self, lanes: int = 1, mask: Value | None = None) -> Value:
        """A load, masked if `mask` is given: lanes outside it are 0 and touch no memory."""
        type = llvm_type(self._stored, lanes)
        instruction = f"load {type}, {self}, align {self.dtype.bytes}"
        if mask:
            zeros = Value(self.function, "zeroinitializer", self._stored, lanes)
            bits = mangled(
                integer_like(self._stored) if self.dtype.is_half else self._stored, lanes
            )
            arguments = self, f"i32 {self.dtype.bytes}", mask.splat(lanes), zeros
            instruction = self.function.external_call(
                f"llvm.masked.load.{bits}.p0", type, *arguments
            )
        value = Value(self.function, self.function.assign(instruction), self._stored, lanes)
        return value.compare("NE", 0) if self.dtype is DType.i1 else value

    def load_alternate(self, lanes: int) -> Value:
        """Every second element, by two loads that overlap so as not to pass the last one."""
        low, high = self.load(lanes), (self + (lanes - 1)).load(lanes)
        return low.mixed(high, [place + (place >= lanes) for place in range(0, 2 * lanes, 2)])

    def store(self, value: Value) -> None:
        stored = value.cast("zext", self._stored) if self.dtype is DType.i1 else value
        self.function.emit(f"store {stored}, {self}, align {self.dtype.bytes}")

    def load_pointer(self, slot: int) -> Pointer:
        address = self.to(DType.i64) + slot
        return Pointer(self.function, self.function.assign(f"load ptr, {address}"))

    def store_pointer(self, slot: int, pointer: Pointer) -> None:
        self.function.emit(f"store {pointer}, {self.to(DType.i64) + slot}")

    def copy_from(self, source: Pointer, size: int) -> None:
        arguments = self, source, f"i64 {size}", "i1 false"
        self.function.emit(self.function.external_call("llvm.memcpy.p0.p0.i64", "void", *arguments))

    def prefetch(self, elements: int) -> None:
        """Prefetches `elements` into the L2 cache. Any address is safe."""
        for offset in range(0, elements, CACHE_LINE // self.dtype.bytes):
            arguments = self + offset, "i32 0", "i32 2", "i32 1"
            self.function.emit(self.function.external_call("llvm.prefetch.p0", "void", *arguments))
