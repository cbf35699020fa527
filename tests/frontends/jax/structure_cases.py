"""Fast math finds the structure of a matrix in the forms that JAX emits."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.nn import one_hot
from jax.numpy import arange, eye, kron, ones, tril, zeros
from jax.scipy.linalg import block_diag, cho_factor, cho_solve

import eqsat
from eqsat.frontends.jax.lowering import lower_for_native_code
from eqsat.frontends.jax.reading import read_for_native_code

N = 96
M, V, X = (N, N), (N,), (N, 24)
A, B = (12, 12), (8, 8)
LABELS = np.array([-1, 0, 95, 96, 3, 3, *range(90)], np.int32)


def definite(a):
    return a @ a.T + 50 * eye(len(a))


def upper_bidiagonal(u, x):
    return eye(N).at[arange(N - 1), arange(1, N)].set(u) @ x


# A function and its arguments, each as a shape or an array. It may compute no N by N matrix.
CASES = {
    "kronecker": (jax.vmap(lambda a, b, x: kron(a, b) @ x, (0, None, 0)), (3, *A), B, (3, N)),
    "kronecker_gradient": (jax.grad(lambda a, b, x: jnp.tanh(kron(a, b) @ x).sum()), A, B, V),
    "kronecker_trace": (lambda a, b: jnp.trace(kron(a, b)), A, B),
    "euler": (
        lambda a, b, x: (eye(N) - (kron(a, eye(8)) + kron(eye(12), b)) / 8) @ x,
        A,
        B,
        V,
    ),
    "blocks": (
        lambda a, b, x: cho_solve(cho_factor(block_diag(definite(a), definite(b))), x),
        *((40, 40), (56, 56), V),
    ),
    "stacked_blocks": (
        lambda a, x: x.T @ jnp.einsum("ij,ikl->ikjl", eye(8), a).reshape(M),
        *((8, *A), X),
    ),
    "group_means": (
        lambda i, x: one_hot(i, N).T @ x / (1 + one_hot(i, N).sum(0))[:, None],
        *(LABELS, X),
    ),
    "bag": (lambda i, x: one_hot(i, N).sum(1) @ x, LABELS.reshape(-1, 2), X),
    "scattered_ones": (lambda i, x: x.T @ zeros(M).at[i, arange(N)].set(1), LABELS, X),
    "periodic_differences": (lambda x: (jnp.roll(eye(N), 1, 1) - eye(N)) @ x, X),
    "running_mean": (lambda x: tril(ones(M)) / tril(ones(M)).sum(1, keepdims=True) @ x, X),
    "diagflat": (lambda d, x: jnp.diagflat(d) @ x, V, X),
    "scattered_band": (upper_bidiagonal, (N - 1,), X),
    "band_by_distance": (
        lambda a, x: jnp.where(abs(arange(N)[:, None] - arange(N)) < 2, a, 0) @ x,
        *(M, X),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_the_dense_matrix_is_never_built(name):
    (function, *given), generator = CASES[name], np.random.default_rng(0)
    arguments = [generator.standard_normal(x, "f4") if isinstance(x, tuple) else x for x in given]
    module, _ = read_for_native_code(lower_for_native_code(jax.jit(function).trace(*arguments)))
    better = eqsat.optimize(module, fast_math=True).module
    want = eqsat.interpret(module, *arguments)
    np.testing.assert_allclose(
        eqsat.interpret(better, *arguments), want, atol=1e-4 * abs(want).max()
    )
    computed = (node for node in better.entry.body.nodes if node.op != "parameter")
    assert max(getattr(node.type, "size", 0) for node in computed) < N * N
