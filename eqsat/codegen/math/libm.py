"""Calls of the C library's mathematics, one lane at a time."""

from __future__ import annotations

from collections.abc import Callable

from eqsat.codegen.llvm.assembler import function_of
from eqsat.codegen.llvm.values import Value, aligned, vector_of
from eqsat.ir.types import DType


def _by_lane(scalar: Callable[..., Value], *operands: Value) -> Value:
    vectors = aligned(*operands)
    lanes = range(vectors[0].lanes)
    return vector_of([scalar(*(vector.lane(lane) for vector in vectors)) for lane in lanes])


def call(name: str, *operands: Value) -> Value:
    def scalar(x: Value, *others: Value) -> Value:
        callee = name + "f" * (x.dtype is DType.f32)
        return x.derive(x.function.external_call(callee, x.type, x, *others))

    return _by_lane(scalar, *operands)


def lgamma_f64(x: Value) -> Value:
    """Calls `lgamma_r`, since plain `lgamma` writes a global, which is a data race."""
    sign = function_of(x).allocate("i32")
    return _by_lane(lambda x: x.derive(x.function.external_call("lgamma_r", "double", x, sign)), x)


def complex_function(real: Value, imag: Value, function: str, part: int) -> Value:
    """One part of a C complex function. On x86-64 and ARM64 a complex is passed as two doubles."""

    def scalar(a: Value, b: Value) -> Value:
        pair = a.function.assign(a.function.external_call(function, "{double, double}", a, b))
        return a.derive(f"extractvalue {{double, double}} {pair}, {part}")

    return _by_lane(scalar, real, imag)
