"""Several narrow integers in each lane of an i32, the first in the lowest bits, and their dots."""

from __future__ import annotations

from eqsat.codegen.llvm.values import Value, aligned, llvm_type, mangled
from eqsat.codegen.math.formats import convert
from eqsat.ir.types import DType
from eqsat.runtime.target import Target

LARGEST_SMALL_WEIGHT = 64  # 2 * 64 * 255 fits an i16, so a saturating dot of bytes is exact


def word_of(*terms: Value) -> Value:
    bits = 32 // len(terms)
    word = convert(terms[-1], DType.i32)
    for term in reversed(terms[:-1]):
        word = word << bits | convert(term, DType.i32) & (1 << bits) - 1
    return word


def widen_pair(both: Value) -> Value:
    """The two bytes of an i16 or a ui16, which have its signedness, as a pair of i16."""
    halves = _recast(both, DType.i8 if both.dtype.is_signed else DType.ui8)
    return _recast(convert(halves, DType.i16), DType.i32)


def add_dot_of_pairs(a: Value, b: Value, total: Value) -> Value:
    """total + a₀ b₀ + a₁ b₁. On x86 LLVM makes it `vpmaddwd`, or `vpdpwssd` with VNNI."""
    left, right = (convert(_recast(x, DType.i16), DType.i32) for x in aligned(a, b))
    terms = left * right
    firsts, seconds = (terms.shuffle(range(start, terms.lanes, 2)) for start in (0, 1))
    return total + (firsts + seconds)


def partner_of_bytes(target: Target, dtype: DType) -> DType:
    """The bytes that the target's dot takes with these: x86 mixes signs, and ARM64 matches them."""
    return DType.i8 if dtype.is_signed != target.is_x86 else DType.ui8


def add_dot_of_bytes(a: Value, b: Value, total: Value, b_dtype: DType) -> Value:
    """total + a₀ b₀ + … + a₃ b₃, where `a` has the partners of the bytes of `b`.

    If the target's dot saturates, `b` must be signed and within ±LARGEST_SMALL_WEIGHT.
    """
    target, lanes = total.function.target, total.lanes
    register = target.lanes(DType.i32)
    a, b, total = (
        x if x.lanes == register else x.shuffle(range(register)) for x in (a.splat(lanes), b, total)
    )
    a, b = _recast(a, DType.i8), _recast(b, DType.i8)
    if target.has_saturating_dot_of_bytes:
        pairs = _call("llvm.x86.avx2.pmadd.ub.sw", DType.i16, a, b)
        total += _call("llvm.x86.avx2.pmadd.wd", DType.i32, pairs, pairs.like(1).splat(pairs.lanes))
    elif target.is_x86:  # the unsigned bytes come first
        name = f"llvm.x86.avx512.vpdpbusd.{8 * target.vector_bytes}"
        total = _call(name, DType.i32, total, *((a, b) if b_dtype.is_signed else (b, a)))
    else:
        name = f"llvm.aarch64.neon.{'s' if b_dtype.is_signed else 'u'}dot"
        name += f".{mangled(DType.i32, register)}.{mangled(DType.i8, 4 * register)}"
        total = _call(name, DType.i32, total, a, b)
    return total if lanes == register else total.shuffle(range(lanes))


def _call(intrinsic: str, dtype: DType, first: Value, *others: Value) -> Value:
    """The result is a vector of `dtype` with as many bits as the first operand."""
    lanes = first.lanes * first.dtype.bits // dtype.bits
    call = first.function.external_call(intrinsic, llvm_type(dtype, lanes), first, *others)
    return first.derive(call, dtype, lanes)


def _recast(x: Value, dtype: DType) -> Value:
    lanes = x.lanes * x.dtype.bits // dtype.bits
    return x.derive(f"bitcast {x} to {llvm_type(dtype, lanes)}", dtype, lanes)
