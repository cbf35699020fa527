"""JAX's linear algebra arrives as the IR's ops, and gives what JAX gives."""

from collections import Counter
from functools import partial

import jax
import jax.numpy as jnp
import jax.scipy.linalg as jsl
import numpy as np
import pytest
from frontends.jax.agreement import assert_same
from jax import lax, vmap
from jax.numpy.linalg import cholesky, det, eigh, eigvalsh, inv, qr, slogdet, solve, svd

import eqsat
from eqsat.frontends.jax.lowering import lower_for_native_code
from eqsat.frontends.jax.reading import read_for_native_code
from eqsat.ir.ops import LINEAR_ALGEBRA

_RANDOM = np.random.default_rng(0)
# Every extent is 4, so that shapes alone do not tell one axis from another.
MATRICES = _RANDOM.standard_normal((4, 4, 4), np.float32) + 3 * np.eye(4, dtype=np.float32)[::-1]
A, B = MATRICES[:2]
KEY = jax.random.key(0)
COMPLEX = A + 1j * B
TALL = MATRICES.reshape(16, 4)[:6]


def ops_in(function, *arguments):
    def count(region):
        own = Counter(node.op for node in region.nodes if node.op in LINEAR_ALGEBRA)
        return sum(map(count, region.inner_regions()), own)

    lowered = lower_for_native_code(jax.jit(function).trace(*arguments))
    return sorted(count(read_for_native_code(lowered)[0].entry.body).elements())


def approximate_solve(a, b):
    factors = jsl.lu_factor(a)
    return lax.custom_linear_solve(a.__matmul__, b, lambda _, x: 2 * jsl.lu_solve(factors, x))


@jax.custom_jvp
def nearly_slogdet(a):
    sign, logarithm = slogdet(a)
    return sign, logarithm + jax.random.uniform(KEY)


nearly_slogdet.defjvps(lambda *_: None)


def eigenvectors(a):
    values, vectors = eigh(a)
    return values, abs(vectors)


def singular_vectors(a, **options):
    return jax.tree.map(abs, svd(a, **options))


CASES = {
    "solve a vector": ("solve", solve, A, B[0]),
    "solve a matrix": ("solve", solve, COMPLEX, B[:, :3]),
    "solve a batch": ("solve", solve, MATRICES, MATRICES[::-1]),
    "solve one for a batch": ("solve", solve, A, MATRICES),
    "solve a batch for one": ("solve", vmap(solve, (2, None)), MATRICES.T, B),
    "solve all pairs": ("solve", vmap(vmap(solve, (0, None)), (None, 1)), MATRICES, B),
    "solve in a loop": ("solve", partial(lax.map, lambda a: solve(a, a[0])), MATRICES),
    "gradient of solve": ("lu lu_solve solve", jax.grad(lambda a: solve(a, B).sum()), A),
    "inverse": ("matrix_inverse", inv, A),
    "inverses": ("matrix_inverse", inv, MATRICES),
    "mapped inverse": ("matrix_inverse", vmap(inv), MATRICES),
    "no inverse": ("solve", lambda a: solve(a, jnp.eye(4, k=1)), A),
    "determinant": ("determinant", det, COMPLEX),
    "mapped determinant": ("determinant", vmap(det), MATRICES),
    "slogdet": ("determinant_sign log_determinant", slogdet, MATRICES),
    "its logarithm": ("log_determinant", vmap(lambda a: slogdet(a)[1]), MATRICES),
    "its gradient": ("log_determinant lu lu_solve", jax.value_and_grad(lambda a: slogdet(a)[1]), A),
    "another solver": ("lu triangular_solve triangular_solve", approximate_solve, A, B[0]),
    "another formula": ("determinant_sign log_determinant", nearly_slogdet, A),
    "lu": ("lu", lax.linalg.lu, TALL),
    "qr": ("qr qr", lambda a: (qr(a), qr(a.T, "complete")), TALL),
    "reflectors": ("householder", partial(qr, mode="raw"), TALL),
    "eigh": ("eigh", vmap(eigenvectors), MATRICES),
    "eigvalsh": ("eigh", partial(eigvalsh, UPLO="U"), COMPLEX),
    "svd": ("svd", partial(singular_vectors, full_matrices=False), TALL),
    "svdvals": ("svdvals", jnp.linalg.svdvals, TALL.T),
    "cholesky": (
        "cholesky triangular_solve",
        lambda a: jsl.solve_triangular(cholesky(a @ a.T), a, lower=True),
        A,
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_the_ops_that_arrive(name):
    expected, function, *arguments = CASES[name]
    assert ops_in(function, *arguments) == expected.split()


def test_results_are_those_of_jax(jit):
    def function(arguments):
        return {name: CASES[name][1](*given) for name, given in arguments.items()}

    arguments = {name: case[2:] for name, case in CASES.items()}
    assert_same(jit(function)(arguments), jax.jit(function)(arguments), atol=1e-4)


def test_gradients_are_those_of_jax(jit):
    functions = inv, det, qr, eigenvectors, partial(singular_vectors, full_matrices=False), jsl.lu

    def gradient(function):
        return jax.grad(lambda a: sum(jnp.sin(x).sum() for x in jax.tree.leaves(function(a))))

    def function(a):
        return [vmap(gradient(each))(a / 3) for each in functions]

    assert_same(jit(function)(MATRICES), jax.jit(function)(MATRICES), 1e-3, 1e-3)


def test_singular_and_empty_matrices():
    def function(a):
        return det(a), slogdet(a), jnp.isfinite(inv(a)).all(), solve(a[:0, :0], a[0, :0]), qr(a[:0])

    ones = np.ones((4, 4), np.float32)
    assert_same(eqsat.jit(function)(ones), jax.jit(function)(ones))


def test_xla_calls_lapack_as_under_jax(monkeypatch):
    texts, compile = [], jax.stages.Lowered.compile
    monkeypatch.setattr(
        jax.stages.Lowered, "compile", lambda self: texts.append(self.as_text()) or compile(self)
    )
    assert_same(eqsat.jit(inv, backend="xla")(A), inv(A))
    assert "lapack_sgetrf" in texts[0]


def test_a_tridiagonal_solve_pivots():
    lower, main, upper = A.copy(), B.copy(), MATRICES[2].copy()
    lower[:, 0] = upper[:, -1] = main[0] = 0
    main[1, 0] = 1e-9

    def function(*operands):
        first_row = [x[2, :1] for x in operands]
        return lax.linalg.tridiagonal_solve(*operands), lax.linalg.tridiagonal_solve(*first_row)

    operands = lower, main, upper, MATRICES[..., :3]
    assert_same(eqsat.jit(function)(*operands), jax.jit(function)(*operands))
