"""The bounds of docs/numerics.md, against the interpreter's value in f64, rounded once."""

import numpy as np
import pytest

import eqsat
from eqsat.codegen.pipeline import compile_region, generate
from eqsat.ir.types import DType, TensorType
from eqsat.runtime import jit
from eqsat.runtime.target import Target
from programs import build

BOTH_WIDTHS = {"exp": 1, "expm1": 2, "log": 1, "log1p": 2, "tanh": 3, "logistic": 3}
BOTH_WIDTHS |= {"exp2": 1, "log2": 2}
F32 = BOTH_WIDTHS | {"sin": 2, "cos": 2, "tan": 4, "power": 1, "lgamma": 2, "digamma": 2}
F32 |= {"erf": 2, "erfc": 6, "erf_inv": 3}
# Zeros, poles and thresholds.
DELICATE = [1, 2, -1, 1.4616321, -0.504083, -2.457025, np.pi, 88.72, 709.78, 1e-38]


def samples(dtype, number=60_000):
    """Any bit pattern, ever wider ranges, multiples of pi / 2, and neighbours of a few points."""
    generator, integer = np.random.default_rng(0), f"i{dtype.bytes}"
    any_bits = generator.integers(0, 256, number * dtype.bytes, "u1").view(dtype.numpy)
    ranges = [generator.uniform(-limit, limit, number) for limit in (1, 4, 12, 110, 760)]
    turns = generator.integers(1, 10**6, number) * np.pi / 2
    near = (
        np.array(DELICATE, dtype.numpy).view(integer) + np.arange(-500, 500, dtype=integer)[:, None]
    )
    parts = any_bits[np.isfinite(any_bits)], *ranges, turns, near.view(dtype.numpy).ravel()
    return np.concatenate(parts, dtype=dtype.numpy)


def module_for(name, *arguments):
    types = [TensorType(x.shape, DType.of(x)) for x in arguments]
    return build(lambda b, *xs: b.add(name, *xs), *types)


def native_and_reference(name, *arguments):
    module = module_for(name, *arguments)
    got, want = (
        eqsat.compile(module, optimize=False)(*arguments),
        eqsat.interpret(module, *arguments),
    )
    np.testing.assert_array_equal(np.isnan(got), np.isnan(want))
    return got[~np.isnan(want)], want[~np.isnan(want)]


@pytest.mark.parametrize(("name", "ulp"), F32.items())
def test_f32_functions_are_inline_and_within_their_bound(name, ulp):
    arguments = [samples(DType.f32)]
    if name == "power":
        exponents = np.random.default_rng(1).uniform(-20, 20, arguments[0].size).astype("f4")
        exponents[::3] = exponents[::3].round()
        arguments.append(exponents)
    np.testing.assert_array_max_ulp(*native_and_reference(name, *arguments), ulp)
    text = generate(module_for(name, *arguments).entry.body, jit.host_target(), 1).llvm
    assert all("@llvm." in line for line in text.splitlines() if line.startswith("declare"))


@pytest.mark.parametrize(("name", "ulp"), BOTH_WIDTHS.items())
def test_f64_functions_are_within_their_bound(name, ulp):
    # NumPy's own f64 functions may be an ulp off.
    np.testing.assert_array_max_ulp(*native_and_reference(name, samples(DType.f64)), ulp + 1)


@pytest.mark.skipif(not jit.host_target().is_x86, reason="runs x86-64 code")
@pytest.mark.parametrize("dtype", [DType.f32, DType.f64])
@pytest.mark.parametrize("name", ["tanh", "exp2", "log2"])
def test_functions_keep_their_bound_without_fma(name, dtype):
    x = abs(samples(dtype)) if name == "log2" else samples(dtype)
    baseline = Target(jit.host_target().triple, "x86-64", "")
    got = compile_region(module_for(name, x).entry.body, 1, baseline)(x)
    with np.errstate(over="ignore"):
        want = getattr(np, name)(x.astype(np.longdouble)).astype(dtype.numpy)
    np.testing.assert_array_max_ulp(np.reshape(got, x.shape), want, BOTH_WIDTHS[name])


@pytest.mark.parametrize("dtype", [DType.f32, DType.f64])
def test_powers_of_two_are_exact(dtype):
    limits = np.finfo(dtype.numpy)
    exponents = np.arange(limits.minexp - limits.nmant, limits.maxexp)
    powers, exponents = np.ldexp(np.ones((), dtype.numpy), exponents), exponents.astype(dtype.numpy)
    np.testing.assert_array_equal(native_and_reference("exp2", exponents), [powers] * 2)
    np.testing.assert_array_equal(native_and_reference("log2", powers), [exponents] * 2)


def test_complex_functions_of_base_two():
    z = np.array([0.5 + 2j, -3 - 1j, 900, -1060.5 + 0.25j])
    for got in native_and_reference("exp2", z):
        np.testing.assert_allclose(got, 2**z.real * np.exp(1j * np.log(2) * z.imag), 1e-15, 1e-323)
    for got in native_and_reference("log2", z):
        np.testing.assert_allclose(got, np.log2(z), 1e-15)


@pytest.mark.parametrize(
    ("name", "ranges"),
    [
        ("digamma", [(-30, 30)]),
        ("digamma", [(0, 1e6)]),
        ("erf_inv", [(-1, 1)]),
        ("erf_inv", [(1 - 1e-6, 1)]),
        ("erf_inv", [(0, 1e-20)]),
        ("bessel_i1e", [(-60, 60)]),
        ("zeta", [(1, 20), (0.1, 50)]),
    ],
)
def test_special_functions_in_f64(name, ranges):
    arguments = [np.random.default_rng(0).uniform(*limits, 20_000) for limits in ranges]
    got, want = native_and_reference(name, *arguments)
    np.testing.assert_allclose(got, want, 1e-14, 1e-14 * (name == "digamma"))
