"""The ops that native code decomposes into others."""

import itertools

import numpy as np
import pytest

import eqsat
from eqsat.ir.building.tensor import region_of, repeat
from eqsat.ir.types import DType
from programs import assert_identical, build, module_of, tensor


def normal(shape, dtype):
    real, imag = np.random.default_rng(0).standard_normal((2, *shape))
    return (real + 1j * imag if DType[dtype].is_complex else real).astype(DType[dtype].numpy)


def both(op, *arguments, **attributes):
    types = [tensor(*x.shape, dtype=DType.of(x).name) for x in arguments]
    module = build(lambda b, *xs: b.results(b.add(op, *xs, **attributes)), *types)
    return eqsat.interpret(module, *arguments), eqsat.compile(module, optimize=False)(*arguments)


@pytest.mark.parametrize("transpose", ["NO_TRANSPOSE", "TRANSPOSE", "ADJOINT"])
def test_triangular_solves_read_only_their_triangle(transpose):
    for left, lower, unit in itertools.product([False, True], repeat=3):
        a = (np.tril if lower else np.triu)(normal((2, 5, 5), "complex128"), -1 if lower else 1)
        a += np.eye(5) * (1 if unit else 3 + 1j)
        unread = (a == 0) | (np.eye(5, dtype=bool) & unit)
        b = normal((2, 5, 3) if left else (2, 3, 5), "complex128")
        options = {"left": left, "lower": lower, "unit_diagonal": unit, "transpose": transpose}
        matrix = {"NO_TRANSPOSE": a, "TRANSPOSE": a.mT, "ADJOINT": a.conj().mT}[transpose]
        for x in both("triangular_solve", np.where(unread, np.nan, a), b, **options):
            np.testing.assert_allclose(matrix @ x if left else x @ matrix, b, atol=1e-12)


@pytest.mark.parametrize("dtype", ["f32", "complex64"])
@pytest.mark.parametrize("lower", [False, True])
def test_cholesky_factors_each_matrix_or_gives_nan(dtype, lower):
    a = normal((2, 6, 6), dtype)
    a = a @ a.conj().mT + np.eye(6, dtype=a.dtype)
    a[1, 3, 3] = -1
    for factor in both("cholesky", (np.tril if lower else np.triu)(a), lower=lower):
        np.testing.assert_allclose(factor[0], np.linalg.cholesky(a[0], upper=not lower), atol=1e-5)
        assert np.isnan(factor[1]).all()


@pytest.mark.parametrize(
    ("algorithm", "state", "words"),
    [  # Random123's known answers
        ("THREE_FRY", [0, 0], [0x6B200159, 0x99BA4EFE]),
        ("THREE_FRY", [2**64 - 1] * 2, [0x1CB996FC, 0xBB002BE7]),
        ("PHILOX", [0, 0, 0], [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]),
        ("PHILOX", [2**64 - 1] * 3, [0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD]),
    ],
)
def test_random_bits_are_those_of_the_published_generators(algorithm, state, words):
    options = {"algorithm": algorithm, "shape": (len(words),), "dtype": DType.ui32}
    for following, bits in both("random_bits", np.array(state, "u8"), **options):
        assert bits.tolist() == words
        assert following.tolist() == [state[0], (state[1] + 1) % 2**64, 0][: len(state)]


def test_a_long_running_sum_is_accurate_and_takes_no_quadratic_time():
    n = 1_000_000
    window = {"window": (n,), "low": (n - 1,), "high": (0,), "combiner": "add"}
    window |= dict.fromkeys(["stride", "base_dilation", "window_dilation"], (1,))

    def cumsum(x):
        return [x.op("reduce_window", x.full(0), **window)]

    module, x = module_of(region_of(cumsum, [tensor(n)])), np.full(n, 0.1, "f4")
    for sums in (eqsat.compile(module)(x), eqsat.interpret(module, x)):
        np.testing.assert_allclose(sums, np.arange(1, n + 1) / 10, 1e-6)


def test_a_body_may_loop_and_branch():
    scalar = tensor(dtype="i32")

    def combine(total, x):
        (cubed,) = repeat(3, lambda _, power, base: [power * base], [x.full(1)], x)
        branches = tuple(region_of(f, [scalar]) for f in (lambda v: [v], lambda v: [-v]))
        return [total + (x > 0).op("if", cubed, regions=branches)]

    x = np.int32([[1, -2, 3], [0, 4, -1]])
    for got in both(
        "reduce_with", x, np.array(0, "i4"), axes=(1,), regions=(region_of(combine, [scalar] * 2),)
    ):
        assert_identical(got, np.int32([36, 65]))


def test_a_comparator_that_is_no_order_still_gives_a_permutation():
    erratic = region_of(lambda a, b: [((a ^ b) & 1).equals(0)], [tensor(dtype="i32")] * 2)
    x = np.arange(1000, dtype="i4")
    for got in both("sort", x, axis=0, stable=True, regions=(erratic,)):
        assert_identical(np.sort(got), x)


@pytest.mark.parametrize("k", [1, 40, 129])
def test_top_k_keeps_the_order_of_ties(k):
    x = np.random.default_rng(0).choice(np.float32([-np.inf, -0.0, 0.0, *range(50)]), (3, 700))
    want, got = both("top_k", x, k=k)
    assert_identical(got, want)


def test_top_k_beside_complex_numbers():
    module = module_of(
        region_of(lambda z: z.op("real").results("top_k", k=1), [tensor(2, dtype="complex64")])
    )
    assert_identical(eqsat.compile(module)(np.complex64([1j, 2])), (np.float32([2]), np.int32([1])))
