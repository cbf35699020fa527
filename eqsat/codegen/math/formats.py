"""Ops that depend on how a number is stored.

An f16 or a bf16 is its 16 bits, also in a register. The conversions are integer code, because
LLVM would call routines that this process does not have.
"""

from __future__ import annotations

import math

import numpy as np

from eqsat.codegen.llvm.values import Value, aligned, llvm_type, mangled
from eqsat.ir.types import DType

_F16_SHIFT = 13  # fraction bits that f32 has more
_F16_REBIAS = 127 - 15


def unsigned(x: Value) -> Value:
    return x.bitcast(DType[f"ui{x.dtype.bits}"])


def _half_type(lanes: int) -> str:
    return "half" if lanes == 1 else f"<{lanes} x half>"


def widened(x: Value) -> Value:
    """f16 and bf16 as f32, which holds them exactly."""
    if not x.dtype.is_half:
        return x
    if x.dtype is DType.f16 and x.function.target.converts_f16:
        half = x.function.assign(f"bitcast {x} to {_half_type(x.lanes)}")
        return x.derive(
            f"fpext {_half_type(x.lanes)} {half} to {llvm_type(DType.f32, x.lanes)}", DType.f32
        )
    bits = x.cast("zext", DType.ui32)
    if x.dtype is DType.bf16:
        return (bits << 16).bitcast(DType.f32)
    magnitude = (bits & 0x7FFF) << _F16_SHIFT
    finite = unsigned(magnitude.bitcast(DType.f32) * 2.0**_F16_REBIAS)
    result = ((bits & 0x7FFF) < 0x7C00).select(finite, magnitude | 0x7F800000)
    return (result | (bits & 0x8000) << 16).bitcast(DType.f32)


def _rounded_off(bits: Value, dropped: int) -> Value:
    """`bits` shifted right by `dropped`, rounding to nearest, ties to even."""
    return (bits + ((1 << dropped - 1) - 1) + (bits >> dropped & 1)) >> dropped


def _narrowed(x: Value, dtype: DType) -> Value:
    """An f32 rounded to f16 or bf16."""
    bits, is_nan = unsigned(x), x.compare("NE", x)
    if dtype is DType.bf16:
        return is_nan.select(bits >> 16 | 0x40, _rounded_off(bits, 16)).cast("trunc", dtype)
    if x.function.target.converts_f16:
        half = x.function.assign(f"fptrunc {x} to {_half_type(x.lanes)}")
        return x.derive(
            f"bitcast {_half_type(x.lanes)} {half} to {llvm_type(dtype, x.lanes)}", dtype
        )
    magnitude = x.intrinsic("fabs")
    normal = _rounded_off(unsigned(magnitude) - (_F16_REBIAS << 23), _F16_SHIFT)
    # The last place of 0.5 in f32 is the smallest subnormal f16, so the sum does the rounding.
    subnormal = unsigned(magnitude + 0.5) - unsigned(x.like(0.5))
    result = (magnitude < 2.0**-14).select(subnormal, (magnitude < 2.0**16).select(normal, 0x7C00))
    return (is_nan.select(0x7E00, result) | bits >> 16 & 0x8000).cast("trunc", dtype)


def _rounded_to_odd(x: Value) -> Value:
    """An f64 as f32 by round-to-odd, which makes a second rounding to fewer bits correct."""
    nearest = convert(x, DType.f32)
    back = convert(nearest, DType.f64)
    too_large = back.intrinsic("fabs") > x.intrinsic("fabs")
    toward_zero = unsigned(nearest) - convert(too_large, DType.ui32)
    return (toward_zero | convert(back.compare("NE", x), DType.ui32)).bitcast(DType.f32)


def _saturated(x: Value, dtype: DType) -> Value:
    """A float as an integer that fits i32. On x86, LLVM's own conversion takes a lane at a time."""
    limits = np.iinfo(dtype.numpy)
    low, high = float(limits.min), float(limits.max)
    bounded = (x > low).select(x, low)
    if dtype is DType.i32:  # f32 does not hold its largest value
        result = (x < 2.0**31).select(bounded.cast("fptosi", dtype), limits.max)
    else:
        result = (bounded < high).select(bounded, high).cast("fptosi", DType.i32)
    return convert(x.equals(x).select(result, 0) if low else result, dtype)


def convert(x: Value, dtype: DType) -> Value:
    if x.dtype is dtype:
        return x
    x = widened(x)
    source = x.dtype
    if dtype.is_half:
        fits = source is DType.f32 or source.bits <= 16
        return _narrowed(
            convert(x, DType.f32) if fits else _rounded_to_odd(convert(x, DType.f64)), dtype
        )
    if source is dtype:
        return x
    if dtype is DType.i1:
        return x.compare("NE", 0)
    if source.is_float and dtype.is_float:
        return x.cast("fpext" if dtype.bits > source.bits else "fptrunc", dtype)
    if source.is_float and x.function.target.is_x86 and (dtype.bits < 32 or dtype is DType.i32):
        return _saturated(x, dtype)
    if source.is_float:
        name = f"llvm.fpto{'s' if dtype.is_signed else 'u'}i.sat"
        callee = f"{name}.{mangled(dtype, x.lanes)}.{mangled(source, x.lanes)}"
        return x.derive(x.function.external_call(callee, llvm_type(dtype, x.lanes), x), dtype)
    if dtype.is_float:
        return x.cast("sitofp" if source.is_signed else "uitofp", dtype)
    if dtype.bits > source.bits:
        return x.cast("sext" if source.is_signed else "zext", dtype)
    return x.cast("trunc" if dtype.bits < source.bits else "bitcast", dtype)


def fma(a: Value, b: Value, c: Value) -> Value:
    """Rounded once on every target: LLVM calls the C library where there is no instruction."""
    if not a.dtype.is_half:
        return a.intrinsic("fma", b, c)
    # In f64 the product is exact, and a sum that is rounded to odd may be rounded again.
    product, addend = convert(a, DType.f64) * convert(b, DType.f64), convert(c, DType.f64)
    total = product + addend
    from_addend = total - product
    error = (product - (total - from_addend)) + (addend - from_addend)
    toward_zero = unsigned(total) - convert((error < 0) ^ (total < 0), DType.ui64)
    odd = (error.intrinsic("fabs") > 0).select((toward_zero | 1).bitcast(DType.f64), total)
    return convert(odd, a.dtype)


def total_order_key(x: Value) -> Value:
    bits = x.bits()
    return (bits < 0).select(bits ^ (1 << x.dtype.bits - 1) - 1, bits)


def next_after(x: Value, y: Value) -> Value:
    x, y = aligned(x, y)
    a, b, sign = widened(x), widened(y), 1 << x.dtype.bits - 1
    outward = (a < b).equals(a > 0)
    step = a.equals(0).select(y.bits() & sign | 1, outward.select(x.bits() + 1, x.bits() - 1))
    unmoved = a.compare("NE", a).select(x, y)
    return ((a < b) | (a > b)).select(step.bitcast(x.dtype), unmoved)


def reduce_precision(x: Value, exponent_bits: int, mantissa_bits: int) -> Value:
    format = x.dtype
    bits, sign = unsigned(x), 1 << x.dtype.bits - 1
    if (dropped := format.fraction_bits - mantissa_bits) > 0:
        bits = _rounded_off(bits, dropped) << dropped
    if exponent_bits < format.exponent_bits:
        bias, largest = (2 ** (width - 1) - 1 for width in (format.exponent_bits, exponent_bits))
        exponent, zero = (bits & sign - 1) >> format.fraction_bits, bits & sign
        bits = (exponent > bias - largest).select(bits, zero)
        bits = (exponent > bias + largest).select(zero | unsigned(x.like(math.inf)), bits)
    return widened(x).compare("NE", widened(x)).select(x, bits.bitcast(x.dtype))


def shift_left(x: Value, distance: Value) -> Value:
    """x << distance. The distance is unsigned, and the width or more shifts every bit out."""
    return (unsigned(distance) < x.dtype.bits).select(x << distance, 0)


def shift_right_logical(x: Value, distance: Value) -> Value:
    shifted = (unsigned(x) >> unsigned(distance)).bitcast(x.dtype)
    return (unsigned(distance) < x.dtype.bits).select(shifted, 0)


def shift_right_arithmetic(x: Value, distance: Value) -> Value:
    return (x.bits() >> unsigned(distance).intrinsic("umin", x.dtype.bits - 1)).bitcast(x.dtype)


def count_leading_zeros(x: Value) -> Value:
    callee = f"llvm.ctlz.{mangled(x.dtype, x.lanes)}"
    return x.derive(x.function.external_call(callee, x.type, x, "i1 false"))
