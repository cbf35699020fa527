"""The reference semantics of linear algebra, against NumPy and SciPy."""

import numpy as np
import pytest
import scipy.linalg

from eqsat.errors import Error
from eqsat.ir.building import linear_algebra as la
from eqsat.ir.building.tensor import Tensor, region_of
from eqsat.ir.types import DType, TensorType
from eqsat.reference.interpreter import run_region


def run(build, *arrays):
    def listed(*xs):
        results = build(*xs)
        return [results] if isinstance(results, Tensor) else results

    region = region_of(listed, [TensorType(x.shape, DType.of(x)) for x in arrays])
    results = run_region(region, arrays)
    assert tuple(TensorType(x.shape, DType.of(x)) for x in results) == region.result_types
    return results if len(results) > 1 else results[0]


def normal(shape, dtype):
    real, imag = np.random.default_rng(0).standard_normal((2, *shape))
    return (real + 1j * imag if np.dtype(dtype).kind == "c" else real).astype(dtype)


def close(got, want):
    np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-4)


dtypes = pytest.mark.parametrize("dtype", ["float32", "complex128"])


@dtypes
@pytest.mark.parametrize("shape", [(5, 5), (6, 3), (3, 6)])
def test_lu_is_lapacks(shape, dtype):
    a = normal((2, *shape), dtype)
    factors, pivots, permutation = run(la.lu, a)
    (getrf,) = scipy.linalg.get_lapack_funcs(["getrf"], [a])
    close(factors[1], getrf(a[1])[0])
    assert pivots[1].tolist() == getrf(a[1])[1].tolist()
    k = min(shape)
    lower = np.tril(factors, -1)[..., :k] + np.eye(shape[0], k)
    close(lower @ np.triu(factors)[:, :k], np.take_along_axis(a, permutation[..., None], 1))
    rebuilt = run(lambda p: la.pivots_to_permutation(p, shape[0]), pivots)
    assert rebuilt.tolist() == permutation.tolist()


@dtypes
def test_solves_and_determinants(dtype):
    a, b = normal((2, 4, 4), dtype), normal((2, 4, 3), dtype)
    close(run(la.solve, a, b), np.linalg.solve(a, b))
    close(run(la.inverse, a), np.linalg.inv(a))
    close(run(la.determinant, a), np.linalg.det(a))
    close(run(la.slogdet, a), np.linalg.slogdet(a))
    x = run(lambda a, b: la.lu_solve(*la.lu(a)[::2], b, "ADJOINT"), a, b)
    close(a.conj().mT @ x, b)


@dtypes
@pytest.mark.parametrize("shape", [(2, 5, 3), (3, 5), (0, 3, 3), (0, 2), (2, 0)])
@pytest.mark.parametrize("full", [False, True])
def test_qr_and_svd_multiply_back(shape, full, dtype):
    a, k = normal(shape, dtype), min(shape[-2:])
    q, r = run(lambda a: la.qr(a, full), a)
    close(q @ r, a)
    reflectors, scales = run(la.householder, a)
    close(run(la.householder_product, reflectors[..., :k], scales), q[..., :k])
    u, values, vh = run(lambda a: la.svd(a, full), a)
    close(u[..., :k] * values[..., None, :] @ vh[..., :k, :], a)
    close(run(la.svdvals, a), values)


@dtypes
def test_eigh_reads_one_triangle(dtype):
    a = normal((2, 4, 4), dtype)
    a += a.conj().mT
    upper = np.where(np.tri(4, k=-1, dtype=bool), np.nan, a)
    values, vectors = run(lambda a: la.eigh(a, lower=False), upper)
    close(a @ vectors, vectors * values[:, None])


def test_a_singular_or_infinite_matrix_spoils_only_itself():
    a = np.array([np.ones((2, 2)), np.eye(2), np.full((2, 2), np.inf)])
    sign, logarithm = run(la.slogdet, a)
    assert (sign[:2].tolist(), logarithm[:2].tolist()) == ([0, 1], [-np.inf, 0])
    assert np.isfinite(run(la.inverse, a)).all((1, 2)).tolist() == [False, True, False]
    for build in (la.svdvals, la.eigvalsh):
        assert np.isnan(run(build, a)).all(1).tolist() == [False, False, True]


def test_operands_are_checked():
    with pytest.raises(Error, match="needs square matrices"):
        run(la.inverse, np.ones((2, 3)))
    with pytest.raises(Error, match="no right-hand side"):
        run(la.solve, np.eye(2), np.ones(2))
