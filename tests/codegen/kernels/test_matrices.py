"""Native linear algebra against the interpreter: unrolled, looped over lanes, and by LAPACK."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from eqsat.codegen.pipeline import build, compile_region, generate
from eqsat.ir.building import linear_algebra as la
from eqsat.ir.building.tensor import region_of, repeat
from eqsat.ir.types import DType, TensorType
from eqsat.reference.interpreter import run_region
from eqsat.runtime.jit import host_target
from eqsat.runtime.lapack import thread_controls


def normal(shape, dtype, seed=0):
    real, imag = np.random.default_rng(seed).standard_normal((2, *shape))
    return (real + 1j * imag if np.dtype(dtype).kind == "c" else real).astype(dtype)


def conditioned(shape, dtype):
    """With singular values from 1 to 2."""
    u, values, vh = np.linalg.svd(normal(shape, dtype), full_matrices=False)
    return (u * np.linspace(1, 2, values.shape[-1]) @ vh).astype(dtype)


def region_for(function, arrays):
    return region_of(function, [TensorType(x.shape, DType.of(x)) for x in arrays])


def native(function, *arrays, threads=3):
    kept = [x.copy() for x in arrays]
    results = compile_region(region_for(function, arrays), threads)(*arrays)
    for x, before in zip(arrays, kept, strict=True):
        np.testing.assert_array_equal(x, before)
    return results if isinstance(results, tuple) else (results,)


def close(got, want):
    assert (got.shape, got.dtype.kind) == (want.shape, want.dtype.kind)
    tolerance = 0 if got.dtype.kind == "i" else 1000 * np.finfo(got.dtype).eps
    scale = np.abs(want[np.isfinite(want)]).max(initial=0)
    np.testing.assert_allclose(got, want, rtol=0, atol=tolerance * scale)


def agrees(function, *arrays):
    wanted = run_region(region_for(function, arrays), arrays)
    for got, want in zip(native(function, *arrays), wanted, strict=True):
        close(got, want)


def cases(*rows):
    return pytest.mark.parametrize(("shape", "dtype"), rows, ids=lambda x: str(x).replace(" ", ""))


squares = cases(
    ((1, 1), "float64"),
    ((3, 3), "complex128"),
    ((2, 5, 4, 4), "float32"),
    ((5, 9, 9), "complex64"),
    ((3, 13, 13), "float32"),
    ((100, 100), "float64"),
    ((5, 70, 70), "complex128"),
    ((0, 0), "float32"),
    ((0, 3, 3), "float64"),
)
rectangles = cases(
    ((17, 4, 3), "float32"),
    ((17, 2, 3), "complex128"),
    ((18, 6, 8), "float64"),
    ((130, 45), "float64"),
    ((2, 40, 101), "complex128"),
    ((30, 20), "complex64"),
    ((1, 40), "float32"),
    ((2, 3, 0), "float32"),
    ((0, 2), "complex64"),
)


@squares
def test_solves_inverses_and_determinants(shape, dtype):
    def function(a, b):
        factors, _, permutation = la.lu(a)
        adjoint_solve = la.lu_solve(factors, permutation, b, "ADJOINT")
        return [la.solve(a, b), adjoint_solve, la.inverse(a), la.determinant(a), *la.slogdet(a)]

    agrees(function, conditioned(shape, dtype), normal((*shape[:-1], 1), dtype, 1))


@squares
def test_cholesky_reads_one_triangle(shape, dtype):
    a = conditioned(shape, dtype)
    a, below = a @ a.conj().mT, np.tri(shape[-1], k=-1, dtype=bool)
    halves = np.where(below.T, np.nan, a), np.where(below, np.nan, a)
    agrees(lambda lower, upper: [la.cholesky(lower), la.cholesky(upper, False)], *halves)


@pytest.mark.parametrize(("n", "sides"), [(3, 2), (2, 21), (20, 1), (60, 70)])
@pytest.mark.parametrize("left", [True, False])
def test_triangular_solves(n, sides, left):
    def function(a, b):
        return [
            la.triangular_solve(x, b, left=left, lower=lower, unit_diagonal=unit, transpose=op)
            for op in ("NO_TRANSPOSE", "TRANSPOSE", "ADJOINT")
            for x, lower, unit in ((a, True, False), (la.transposed(a), op == "TRANSPOSE", True))
        ]

    a = normal((n, n), "complex128") / n + 2 * np.eye(n)
    agrees(function, a, normal((n, sides) if left else (sides, n), "complex128", 1))


@rectangles
def test_lu_and_qr_have_lapacks_pivots_and_signs(shape, dtype):
    def function(a):
        reflectors, scales = la.householder(a)
        square = reflectors.slice(len(shape) - 1, 0, min(shape[-2:]))
        product = la.householder_product(square, scales)
        return [*la.lu(a), *la.qr(a), *la.qr(a, full=True), reflectors, scales, product]

    agrees(function, normal(shape, dtype))


def assert_orthonormal_columns(q):
    close(q.conj().mT @ q, np.broadcast_to(np.eye(q.shape[-1], dtype=q.dtype), (q.mT @ q).shape))


@rectangles
@pytest.mark.parametrize("full", [False, True])
def test_svd(shape, dtype, full):
    a, k = normal(shape, dtype), min(shape[-2:])
    a[..., -1:] = a[..., :1]  # a tall one loses rank
    if a.ndim > 2:
        a[0] = 0
    u, values, vh, alone = native(lambda a: [*la.svd(a, full), la.svdvals(a)], a)
    assert (u.shape, vh.shape) == tuple(x.shape for x in np.linalg.svd(a, full)[::2])
    close(values, np.linalg.svdvals(a))
    close(alone, values)
    close(u[..., :k] * values[..., None, :] @ vh[..., :k, :], a)
    assert_orthonormal_columns(u)
    assert_orthonormal_columns(vh.mT)


@cases(
    ((19, 3, 3), "float32"),
    ((16, 4, 4), "complex128"),
    ((17, 7, 7), "float64"),
    ((2, 2), "complex64"),
    ((3, 40, 40), "float32"),
    ((40, 40), "complex128"),
    ((2, 0, 0), "float64"),
)
def test_eigh(shape, dtype):
    a = normal(shape, dtype)
    a += a.conj().mT
    if a.ndim > 2:
        a[0] = np.ones(shape[-2:])  # a repeated eigenvalue
    upper = np.where(np.tri(shape[-1], k=-1, dtype=bool), np.nan, a)
    values, vectors, alone = native(lambda u, a: [*la.eigh(u, False), la.eigvalsh(a)], upper, a)
    close(values, np.linalg.eigvalsh(a))
    close(alone, values)
    close(a @ vectors, vectors * values[..., None, :])
    assert_orthonormal_columns(vectors)


@pytest.mark.parametrize("n", [3, 40])
def test_a_bad_matrix_spoils_only_itself_and_prints_nothing(n, capfd):
    a = conditioned((16, n, n), "float32")
    a = a @ a.mT
    a[1], a[2], a[3], a[4, n - 1, 0], a[5, 1, 1] = 0, np.nan, np.inf, np.nan, -np.inf
    a[6] *= 1e30
    a[7] *= 1e-30

    def function(a):
        results = la.cholesky(a), la.inverse(a), la.qr(a)[1], la.eigvalsh(a), la.svdvals(a)
        return [*results, *la.slogdet(a), *la.eigh(a), *la.svd(a), la.lu(a)[2]]

    got, wanted = native(function, a), run_region(region_for(function, [a]), [a])
    for x, want in zip(got[:7], wanted, strict=False):
        for matrix in (0, *range(6, 16)):
            close(x[matrix], want[matrix])
    assert np.isnan(got[0][1:6]).all()
    assert not np.isfinite(got[1][1]).any()
    assert (got[5][1], got[6][1]) == (0, -np.inf)
    for x in (*got[3:5], *got[7:12]):
        assert np.isnan(x[2:6]).all()
        assert np.isfinite(x[[0, 1, 6, 7]]).all()
    assert (np.sort(got[12]) == np.arange(n)).all()
    assert capfd.readouterr() == ("", "")


def test_halves_are_factorized_in_f32():
    a = conditioned((2, 4, 4), "float32").astype("float16")
    inverse, values = native(lambda a: [la.inverse(a), la.svd(a)[1]], a)
    np.testing.assert_allclose(inverse, np.linalg.inv(a.astype(float)), atol=1e-3)
    np.testing.assert_allclose(values, np.linalg.svdvals(a.astype(float)), atol=2e-3)


@pytest.mark.parametrize("n", [3, 40])
def test_a_loop_may_solve_in_place(n):
    def function(a, b):
        return repeat(
            3, lambda _, x, a: [la.triangular_solve(a, la.solve(a, x), lower=True)], [b], a
        )

    agrees(function, normal((n, n), "float64") / n + np.eye(n), normal((n, 2), "float64"))


def routines(function, shape):
    return build(region_of(function, [TensorType(shape, DType.f64)]), host_target(), 1).lapack


def llvm(function, shape):
    return generate(region_of(function, [TensorType(shape, DType.f64)]), host_target(), 1).llvm


def test_only_large_matrices_need_lapack():
    assert routines(lambda a: [la.inverse(a)], (8, 8)) == ()
    assert routines(lambda a: [la.eigvalsh(a)], (30, 30)) == ("dsyevd",)


def test_unused_vectors_are_not_computed():
    assert llvm(lambda a: la.eigh(a)[:1], (30, 30)) == llvm(lambda a: [la.eigvalsh(a)], (30, 30))
    assert llvm(lambda a: la.svd(a)[1:2], (30, 30)) == llvm(lambda a: [la.svdvals(a)], (30, 30))


def test_code_for_small_matrices_is_bounded():
    assert len(llvm(lambda a: la.lu(a), (64, 24, 24))) < len(llvm(lambda a: la.lu(a), (64, 5, 5)))


def test_small_matrices_do_not_import_scipy():
    script = """if True:
        import sys, numpy as np
        from eqsat.codegen.pipeline import compile_region
        from eqsat.ir.building.tensor import region_of
        from eqsat.ir.types import DType, TensorType
        inverse = region_of(lambda a: [a.op("matrix_inverse")], [TensorType((2, 2), DType.f64)])
        assert compile_region(inverse)(np.eye(2)).trace() == 2 and "scipy" not in sys.modules"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_concurrent_calls_agree_and_restore_the_librarys_threads():
    if not (controls := thread_controls()):
        pytest.skip("this BLAS has no setting for its threads")
    get, set = controls
    a, before = conditioned((150, 150), "float64"), get()
    invert = compile_region(region_for(lambda a: [la.inverse(a)], [a]), 4)
    set(2)
    try:
        with ThreadPoolExecutor(3) as pool:
            results = list(pool.map(invert, [a] * 12))
        assert get() == 2
    finally:
        set(before)
    close(results[0], np.linalg.inv(a))
    assert all((x == results[0]).all() for x in results)
