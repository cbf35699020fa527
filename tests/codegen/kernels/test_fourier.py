"""Fourier transforms, against NumPy's in extended precision."""

import math

import numpy as np
import pytest

from eqsat.codegen.pipeline import compile_region, generate
from eqsat.ir.building.tensor import region_of
from eqsat.ir.types import DType, TensorType
from eqsat.runtime import jit
from eqsat.runtime.target import Target

KINDS = ["FFT", "IFFT", "RFFT", "IRFFT"]
# A batch and lengths, for each radix and each way to reduce a transform to kernels.
SHAPES = [
    (3, (1,)),
    (1, (2,)),
    (5, (4,)),
    (9, (2 * 3 * 5 * 7,)),
    (4, (7 * 11 * 13,)),
    (5, (45,)),
    (8, (2 * 17 * 19,)),
    (9, (2048,)),
    (1, (1000,)),
    (2, (131,)),
    (5, (4 * 131,)),
    (1, (4 * 131,)),
    (2, (6, 5)),
    (1, (3, 4, 18)),
    (1, (131, 8)),
    (1, (66, 2)),
    (1, (4100, 7)),
]


def operand(kind, batch, length, dtype):
    last = length[-1] and length[-1] // 2 + 1 if kind == "IRFFT" else length[-1]
    real, imag = np.random.default_rng(0).standard_normal((2, batch, *length[:-1], last))
    return (
        real.astype(dtype.numpy)
        if kind == "RFFT"
        else (real + 1j * imag).astype(dtype.complex.numpy)
    )


def region_for(function, *arguments):
    return region_of(function, [TensorType(x.shape, DType.of(x)) for x in arguments])


def run(function, *arguments, target=None):
    results = compile_region(region_for(function, *arguments), 2, target)(*arguments)
    return results if isinstance(results, list | tuple) else [results]


def assert_transform(got, x, kind, length):
    """The bound of docs/numerics.md."""
    wide = x.astype(np.longdouble if kind == "RFFT" else np.clongdouble)
    want = getattr(np.fft, f"{kind.lower()}n")(wide, length, range(-len(length), 0))
    assert got.shape == want.shape and np.iscomplexobj(got) == np.iscomplexobj(want)
    bound = np.finfo(x.dtype).eps * max(1, math.log2(math.prod(length)))
    assert np.linalg.norm(got - want) <= bound * np.linalg.norm(want)


def check_every_kind(batch, length, dtype, target=None):
    arguments = [operand(kind, batch, length, dtype) for kind in KINDS]

    def transforms(*xs):
        return [x.op("fft", kind=kind, length=length) for x, kind in zip(xs, KINDS, strict=True)]

    results = run(transforms, *arguments, target=target)
    for got, x, kind in zip(results, arguments, KINDS, strict=True):
        assert_transform(got, x, kind, length)


@pytest.mark.parametrize(
    ("batch", "length", "dtype"),
    [(*shape, DType.f64) for shape in SHAPES] + [(*shape, DType.f32) for shape in SHAPES[1::2]],
    ids=str,
)
def test_transforms_of_any_length_are_within_their_bound(batch, length, dtype):
    check_every_kind(batch, length, dtype)


@pytest.mark.skipif(not jit.host_target().is_x86, reason="runs x86-64 code")
def test_transforms_keep_their_bound_in_narrow_vectors_without_fma():
    check_every_kind(1, (34, 48), DType.f64, Target(jit.host_target().triple, "x86-64", ""))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("batch", "length"), [(0, (4,)), (2, (0,)), (2, (0, 4))])
def test_empty_transforms(kind, batch, length):
    x = operand(kind, batch, length, DType.f32)
    (got,) = run(lambda x: [x.op("fft", kind=kind, length=length)], x)
    assert got.size == 0


@pytest.mark.parametrize("kind", KINDS)
def test_a_nan_stays_in_its_own_transform(kind):
    x = operand(kind, 11, (24,), DType.f32)
    x[4, 3] = np.nan
    (got,) = run(lambda x: [x.op("fft", kind=kind, length=(24,))], x)
    assert np.isnan(got[4]).all()
    assert_transform(np.delete(got, 4, 0), np.delete(x, 4, 0), kind, (24,))


@pytest.mark.parametrize("n", [16, 15, 262])
def test_the_imaginary_parts_that_a_real_signal_cannot_have_are_ignored(n):
    x = operand("IRFFT", 4, (n,), DType.f64)
    spoiled = x.copy()
    spoiled.imag[:, [0] if n % 2 else [0, -1]] = 1e30
    (got,) = run(lambda x: [x.op("fft", kind="IRFFT", length=(n,))], spoiled)
    assert_transform(got, x, "IRFFT", (n,))


def test_ops_fuse_into_a_transform_and_read_its_parts():
    x = operand("FFT", 20, (12,), DType.f64)

    def program(x):
        y = (x + x).swap_axes(0, 1).reverse([1]).op("fft", kind="FFT", length=(20,))
        return [y, y.op("imag"), x.like(1).op("fft", kind="IFFT", length=(12,))]

    whole, imag, of_ones = run(program, x)
    assert_transform(whole, (x + x).T[:, ::-1], "FFT", (20,))
    np.testing.assert_array_equal(imag, whole.imag)
    assert_transform(of_ones, np.ones_like(x), "IFFT", (12,))


def test_equal_transforms_share_their_code_and_tables_are_linear():
    def program(repeats, n):
        def transforms(x):
            for _ in range(repeats):
                x = x.op("fft", kind="FFT", length=(n,))
            return [x]

        region = region_of(transforms, [TensorType((8, n), DType.complex64)])
        return generate(region, jit.host_target(), 1)

    assert program(3, 512).llvm.count("define ") == program(9, 512).llvm.count("define ")
    for n in (2**15, 10007):
        assert sum(table.type.size for table in program(2, n).constants) < 16 * n
