"""The bounds of docs/numerics.md, against the interpreter's value in f64, rounded once."""

import ctypes
import ctypes.util
import itertools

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
F64 = {"sin": 1, "cos": 1, "tan": 3, "erf": 2, "erfc": 4, "lgamma": 5}
BASELINE = Target(jit.host_target().triple, "x86-64", "")
# The oracle for the functions of `F64` is the C library in x86's extended precision.
with_and_without_fma = pytest.mark.parametrize(
    "target",
    [
        pytest.param(
            target, id=name, marks=pytest.mark.skipif(not target.is_x86, reason="needs x86-64")
        )
        for name, target in (("host", jit.host_target()), ("baseline", BASELINE))
    ],
)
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


def assert_calls_no_library(name, *arguments):
    text = generate(module_for(name, *arguments).entry.body, jit.host_target(), 1).llvm
    assert all("@llvm." in line for line in text.splitlines() if line.startswith("declare"))


def on_target(target, name, *arguments):
    result = compile_region(module_for(name, *arguments).entry.body, 1, target)(*arguments)
    return np.reshape(result, arguments[0].shape)


def in_extended_precision(name, x):
    class Unconverted(ctypes.c_longdouble):
        pass

    function = ctypes.CDLL(ctypes.util.find_library("m"))[f"{name}l"]
    function.restype, function.argtypes = Unconverted, [ctypes.c_longdouble]
    return np.frombuffer(b"".join(bytes(function(each)) for each in x.tolist()), np.longdouble)


def assert_within_ulp(got, exact, ulp):
    with np.errstate(all="ignore"):
        want = exact.astype(got.dtype)
        errors = abs(got - exact) / np.spacing(abs(want))
    np.testing.assert_array_equal(got[~np.isfinite(want)], want[~np.isfinite(want)])
    assert errors[np.isfinite(want)].max() <= ulp
    np.testing.assert_array_equal(np.signbit(got[exact == 0]), np.signbit(want[exact == 0]))


SPECIAL = [0.0, -0.0, np.inf, -np.inf, np.nan, 5e-324, -5e-324, np.finfo("f8").max, 1, -1, 2, -3]
NEAREST_TO_QUARTER_TURNS = [6381956970095103 * 2.0**797, 6411027962775774 * 2.0**-47]


@with_and_without_fma
@pytest.mark.parametrize(("name", "ulp"), F64.items())
def test_f64_vector_code_is_within_its_bound(name, ulp, target):
    edges = np.outer([0.25, 1, 1.25, 8.25, 26.5, 2**20], 1 + np.arange(-9, 9) * 2.0**-52).ravel()
    x = np.concatenate([samples(DType.f64, 8000), SPECIAL, NEAREST_TO_QUARTER_TURNS, edges])
    got, exact = on_target(target, name, x), in_extended_precision(name, x)
    if name == "lgamma":  # which calls the C library near its negative zeros
        assert_within_ulp(got[x < 0], exact[x < 0], 8)
        got, exact = got[~(x < 0)], exact[~(x < 0)]
    else:
        assert_calls_no_library(name, x)
    assert_within_ulp(got, exact, ulp)


@with_and_without_fma
def test_f64_power_is_within_an_ulp_and_exact_where_it_can_be(target):
    base, generator = samples(DType.f64, 8000), np.random.default_rng(1)
    with np.errstate(all="ignore"):
        to_any_size = generator.uniform(-750, 715, base.size) / np.log(abs(base))
        special = np.array(list(itertools.product([*SPECIAL, 0.5, -0.5], repeat=2))).T
        whole = [(b, e) for b in range(2, 200) for e in range(53) if b**e < 2**53]
        x, y = np.hstack(
            [
                [base, generator.uniform(-20, 20, base.size).round(1)],
                [abs(base), to_any_size],
                special,
                np.array(whole).T,
            ]
        )
        got, exact = on_target(target, "power", x, y), x.astype(np.longdouble) ** y
    assert_within_ulp(got, exact, 1)
    assert got[-len(whole) :].tolist() == [b**e for b, e in whole]
    assert_calls_no_library("power", x, y)


@with_and_without_fma
def test_each_part_of_the_complex_exp_is_within_its_bound(target):
    angles = samples(DType.f64, 8000)
    ranges = np.random.default_rng(1).uniform(-1, 1, angles.size) * np.resize(
        [2, 1500], angles.size
    )
    special = itertools.product([*SPECIAL, 710, 1450], SPECIAL)
    z = np.vstack([np.stack([ranges, angles], 1), list(special)]).view(complex).ravel()
    with np.errstate(all="ignore"):
        exact = np.exp(z.astype(np.clongdouble))
    assert_within_ulp(on_target(target, "exp", z).view("f8"), exact.view(np.longdouble), 4)
    assert_calls_no_library("exp", z)


@with_and_without_fma
def test_the_complex_abs_neither_overflows_nor_vanishes(target):
    x = samples(DType.f64, 8000)
    similar = x * np.random.default_rng(1).uniform(-1, 1, x.size)
    pairs = [np.stack([x, y], 1) for y in (similar, np.roll(x, 1))]
    z = np.vstack([*pairs, list(itertools.product(SPECIAL, repeat=2))]).view(complex).ravel()
    assert_within_ulp(on_target(target, "abs", z), abs(z.astype(np.clongdouble)), 2)
    assert_calls_no_library("abs", z)


@pytest.mark.parametrize(("name", "ulp"), F32.items())
def test_f32_functions_are_inline_and_within_their_bound(name, ulp):
    arguments = [samples(DType.f32)]
    if name == "power":
        exponents = np.random.default_rng(1).uniform(-20, 20, arguments[0].size).astype("f4")
        exponents[::3] = exponents[::3].round()
        arguments.append(exponents)
    np.testing.assert_array_max_ulp(*native_and_reference(name, *arguments), ulp)
    assert_calls_no_library(name, *arguments)


@pytest.mark.parametrize(("name", "ulp"), BOTH_WIDTHS.items())
def test_f64_functions_are_within_their_bound(name, ulp):
    # NumPy's own f64 functions may be an ulp off.
    np.testing.assert_array_max_ulp(*native_and_reference(name, samples(DType.f64)), ulp + 1)


@pytest.mark.skipif(not jit.host_target().is_x86, reason="runs x86-64 code")
@pytest.mark.parametrize("dtype", [DType.f32, DType.f64])
@pytest.mark.parametrize("name", ["tanh", "exp2", "log2"])
def test_functions_keep_their_bound_without_fma(name, dtype):
    x = abs(samples(dtype)) if name == "log2" else samples(dtype)
    got = compile_region(module_for(name, x).entry.body, 1, BASELINE)(x)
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
