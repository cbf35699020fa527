"""`fma` rounds once, in every type, in the interpreter and with or without the instruction."""

from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest

import eqsat
from eqsat.codegen.pipeline import compile_region
from eqsat.ir.types import DType, TensorType
from eqsat.runtime import jit
from eqsat.runtime.target import Target
from programs import assert_identical, build


def nearest(exact, limits):
    exponent = exact.numerator.bit_length() - exact.denominator.bit_length()
    exponent -= abs(exact) < Fraction(2) ** exponent
    ulp = Fraction(2) ** (max(exponent, int(limits.minexp)) - int(limits.nmant))
    rounded = abs(round(exact / ulp) * ulp)
    magnitude = np.inf if rounded > Fraction(float(limits.max)) else float(rounded)
    return -magnitude if exact < 0 else magnitude


def operands(dtype, number=600):
    """Any bits, sums that cancel, and products on a tie that a far smaller addend breaks."""
    generator, limits = np.random.default_rng(0), ml_dtypes.finfo(dtype.numpy)
    bits = generator.integers(0, 256, (3, number * dtype.bytes), "u1").view(dtype.numpy)
    a, b = generator.uniform(1, 2, (2, number)).astype(dtype.numpy)
    tiny = generator.choice([-1, 1], number) * float(limits.smallest_subnormal)
    groups = bits, [a, b, -(a * b)], [a, np.full(number, 1.5), tiny], [a, b, b]
    with np.errstate(invalid="ignore"):
        joined = np.concatenate([np.array(group, "f8") for group in groups], axis=1)
    return list(joined[:, np.isfinite(joined).all(0) & (joined != 0).all(0)].astype(dtype.numpy))


@pytest.mark.parametrize("dtype", [DType.f16, DType.bf16, DType.f32, DType.f64])
def test_the_exact_result_is_rounded_once(dtype):
    arguments, limits = operands(dtype), ml_dtypes.finfo(dtype.numpy)
    triples = zip(*(map(Fraction, x.astype("f8")) for x in arguments), strict=True)
    want = np.array([nearest(a * b + c, limits) for a, b, c in triples]).astype(dtype.numpy)
    module = build(lambda b, *xs: b.add("fma", *xs), *[TensorType(want.shape, dtype)] * 3)
    assert_identical(eqsat.interpret(module, *arguments), want)
    assert_identical(eqsat.compile(module)(*arguments), want)
    if (host := jit.host_target()).is_x86:
        without = compile_region(module.entry.body, 1, Target(host.triple, "x86-64", ""))
        assert_identical(np.reshape(without(*arguments), want.shape), want)


@pytest.mark.parametrize("dtype", [DType.bf16, DType.f32, DType.f64])
def test_a_product_beyond_the_range_does_not_overflow(dtype):
    large = np.array(ml_dtypes.finfo(dtype.numpy).max, dtype.numpy)
    module = build(lambda b, *xs: b.add("fma", *xs), *[TensorType((), dtype)] * 3)
    for addend, want in [(-large, large), (-np.inf, -np.inf)]:
        arguments = [np.array(x, dtype.numpy) for x in (large, 2, addend)]
        assert eqsat.interpret(module, *arguments) == eqsat.compile(module)(*arguments) == want
