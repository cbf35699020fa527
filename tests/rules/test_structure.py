"""Products, solves and determinants of structured matrices cost a fraction of the dense ones."""

from pathlib import Path

import numpy as np
import pytest
import scipy.linalg
from algebra import products
from numpy.linalg import cholesky, det, inv, slogdet, solve

import eqsat

N = 96
EYE, ONES = np.eye(N), np.ones((N, N))
M, V, X = (N, N), (N,), (N, 24)
A, B, K = (12, 12), (8, 8), (4, 4)
LABELS = np.array([-97, -1, 0, 95, 96, 1000, 3, 3, 2**40, *range(40)])
ROWS = np.array([-1, 0, 95, 3, 3, *range(40)])
SHUFFLE = np.random.default_rng(0).permutation(N)


def diagonals(*values, first=-1):
    return sum(value * np.eye(N, k=k) for k, value in enumerate(values, first))


def kronecker_sum(a, b):
    return np.kron(a, np.eye(len(b))) + np.kron(np.eye(len(a)), b)


def gram(a):
    return a @ a.T + np.eye(len(a))


def updated(x, index, update, add=False):
    x = x.copy()
    x[index] = x[index] + update if add else update
    return x


def filled(d, x):
    np.fill_diagonal(zeros := np.zeros_like(x), d)
    return zeros @ x


def shifted_by_stride(u, d, x):
    square = u @ u.T
    square.flat[:: N + 1] += d
    return square @ x


def blocks(a, b, c):
    zeros = np.zeros(a.shape)
    return np.block([[a, zeros, zeros], [zeros, b, zeros], [zeros, zeros, c]])


def placed(a, b, x):
    zeros = np.zeros_like(x, shape=M)
    return updated(updated(zeros, np.s_[:40, :30], a), np.s_[40:, 30:], b) @ x


def is_label(i):
    return i[..., None] == np.arange(N)


# A function and its arguments, each as a shape or an array. No N by N matrix may be left.
KRONECKER = {
    "vector": (lambda a, b, x: np.kron(a, b) @ x, A, B, V),
    "right_transposed": (lambda a, b, x: x.T @ np.kron(a, b).T, A, B, X),
    "rectangular": (lambda a, b, x: np.kron(a, b.T) @ x, (16, 12), (8, 6), X),
    "three_factors": (lambda a, b, c, x: np.kron(np.kron(a, b), c) @ x, K, (6, 6), K, V),
    "batched_einsum": (
        lambda a, b, x: np.einsum("zji,kl->zikjl", a, b).reshape(3, N, N) @ x,
        *((3, *A), B, (3, *X)),
    ),
    "sum": (lambda a, b, x: x @ kronecker_sum(a, b), A, B, V),
    "shifted": (lambda a, b, x: (EYE / 2 - np.kron(a, b)) @ x, A, B, V),
    "solve": (lambda a, b, x: solve(np.kron(a, b).T, x), A, B, (N, 2)),
    "inverse": (lambda a, b, x: inv(np.kron(a, b)) @ x, A, B, V),
    "cholesky": (lambda a, b, x: solve(cholesky(np.kron(gram(a), gram(b))), x), A, B, V),
    "log_determinant": (lambda a, b: np.stack(slogdet(np.kron(a, b))), (32, 32), (3, 3)),
    "determinant": (lambda a, b: det(np.kron(a * 1e50, b * 1e-50)), A, B),
    "sum_solve": (lambda a, b, x: solve(kronecker_sum(gram(a), gram(b)), x), A, B, X),
    "sum_determinant": (lambda a, b: slogdet(kronecker_sum(a + a.T, b + b.T))[1], A, B),
    "shifted_solve": (lambda a, b, x: solve(np.kron(a @ a.T, b @ b.T) + EYE / 4, x), A, B, V),
}
THIRD = (N // 3, N // 3)
BLOCKS = {
    "product": (lambda a, b, x: scipy.linalg.block_diag(a, b) @ x, (40, 30), (56, 66), X),
    "right": (lambda a, b, x: x.T @ scipy.linalg.block_diag(a, b), (40, 30), (56, 66), X),
    "transposed": (lambda a, b, c, x: blocks(a, b, c).T @ x, THIRD, THIRD, THIRD, V),
    "updates": (placed, (40, 30), (56, 66), V),
    "solve": (lambda a, b, x: solve(scipy.linalg.block_diag(a, b), x), (40, 40), (56, 56), X),
    "transposed_solve": (lambda a, b, c, x: solve(blocks(a, b, c).T, x), THIRD, THIRD, THIRD, V),
    "inverse": (lambda a, b, c, x: inv(blocks(a, b, c)) @ x, THIRD, THIRD, THIRD, V),
    "determinant": (lambda a, b, c: det(blocks(a, b, c)), THIRD, THIRD, THIRD),
}
SPARSE = {
    "one_hot": (lambda i, x: is_label(i) @ x, LABELS, X),
    "one_hot_batch": (lambda i, x: is_label(i) @ x, LABELS.reshape(7, 7), (7, *X)),
    "one_hot_right": (lambda i, x: x.T @ (np.arange(N)[:, None] == i), LABELS, X),
    "one_hot_transposed": (lambda i, x: is_label(i).T @ x, LABELS, (len(LABELS), 24)),
    "one_hot_transposed_right": (lambda i, x: x @ is_label(i), LABELS, (24, len(LABELS))),
    "one_hot_sum": (lambda i, x: np.where(is_label(i), x, 0).sum(1), LABELS, (len(LABELS), N)),
    "rows_of_identity": (lambda i, x: EYE[i] @ x, ROWS, X),
    "scattered_ones": (
        lambda i, x: updated(np.zeros_like(x, shape=M), (np.arange(N), i), 1) @ x,
        *(SHUFFLE, X),
    ),
    "constant_permutation": (lambda x: EYE[SHUFFLE].T @ x, X),
    "constant_stencil": (lambda x: kronecker_sum(*map(np.eye, (12, 8), (12, 8), (1, -1))) @ x, X),
    "running_sum": (lambda x: np.tril(ONES) @ x, X),
    "strict_suffixes": (lambda x: np.triu(ONES, 1) @ x, X),
    "wide_trapezoid": (lambda x: x.T @ np.tri(N, N + 9, 4), X),
    "tridiagonal": (
        lambda a, b, c, x: (np.diag(a, -1) + np.diag(b) + np.diag(c, 1)) @ x,
        *((N - 1,), V, (N - 1,), X),
    ),
    "differences": (lambda x: x.T @ np.diff(EYE, axis=0).T, X),
    "five_diagonals": (lambda a, x: np.tril(np.triu(a, -2), 2) @ x, M, X),
    "seven_diagonals": (lambda x: x.T @ diagonals(*range(1, 8), first=-5), X),
    "offset_diagonal": (
        lambda d, x: updated(0 * x, (np.arange(2, N), np.arange(N - 2)), d) @ x[0],
        *((N - 2,), M),
    ),
    "filled_diagonal": (filled, V, M),
    "scattered_diagonal": (lambda d, x: updated(0 * x, np.diag_indices(N), d) @ x[0], V, M),
    "added_diagonal": (
        lambda u, d, x: updated(u @ u.T, np.diag_indices(N), d, add=True) @ x,
        *((N, 2), V, V),
    ),
    "diagonal_by_stride": (shifted_by_stride, (N, 2), V, V),
    "trace_by_stride": (lambda a, b: (a @ b.T).ravel()[:: N + 1], X, X),
}


def optimized(function, *given, **options):
    """The module before and after fast math, which must not change its value."""
    generator = np.random.default_rng(0)
    arguments = [generator.standard_normal(x) if isinstance(x, tuple) else x for x in given]
    module = eqsat.trace(function, *arguments)
    better = eqsat.optimize(module, fast_math=True, **options).module
    want = function(*arguments)
    np.testing.assert_allclose(
        eqsat.interpret(better, *arguments), want, atol=1e-9 * abs(want).max()
    )
    return module, better


def largest_computed(module):
    nodes = module.entry.body.nodes
    return max(getattr(node.type, "size", 0) for node in nodes if node.op != "parameter")


@pytest.mark.parametrize("name", KRONECKER)
def test_a_kronecker_product_is_never_built(name):
    assert largest_computed(optimized(*KRONECKER[name])[1]) < N * N


@pytest.mark.parametrize("name", BLOCKS)
def test_a_block_diagonal_matrix_is_never_built(name):
    assert largest_computed(optimized(*BLOCKS[name])[1]) < N * N


@pytest.mark.parametrize("name", SPARSE)
def test_zeros_are_not_multiplied(name):
    before, after = optimized(*SPARSE[name])
    assert products(after) <= products(before) / 8
    assert products(before) or "gather" in {node.op for node in after.entry.body.nodes}


def test_a_kronecker_product_minus_a_dense_matrix_keeps_its_difference():
    _, after = optimized(lambda a, b, c, x: (np.kron(a, b) - c) @ x, A, B, M, V)
    assert [node.op for node in after.entry.body.nodes].count("dot") == 1


@pytest.mark.parametrize(
    "function",
    [lambda a, x: np.tril(a) @ x, lambda a, x: x.T @ np.triu(a, 1), lambda a, x: np.tril(a).T @ x],
)
def test_a_triangular_product_skips_blocks_of_zeros(function):
    before, after = optimized(function, (258, 258), (258, 200))
    assert products(after) < 0.65 * products(before)


@pytest.mark.parametrize("classes", [2, N])
def test_where_still_hides_infinities(classes):
    def loss(labels, x):
        allowed = np.where(x > 0, x, -np.inf)
        return np.where(labels[:, None] == np.arange(classes), allowed, 0).sum(1)

    labels = np.arange(500) % classes
    optimized(loss, labels, np.eye(classes)[labels])


def test_a_scale_stays_out_of_a_gram_matrix():
    _, after = optimized(lambda x: x @ x.T / 64, (300, 64))
    (dot,) = (node for node in after.entry.body.nodes if node.op == "dot")
    assert dot.operands[0] == dot.operands[1]


@pytest.mark.parametrize(
    ("fact", "matrix"),
    [
        ("permutation", EYE[SHUFFLE]),
        ("one_hot(1)", 1.0 * is_label(LABELS)),
        ("diagonal", np.diag(1.0 * SHUFFLE)),
        ("banded(0, 2)", diagonals(1, 2, 3, first=0)),
    ],
)
def test_structure_may_be_assumed(fact, matrix):
    assert not products(optimized(lambda a, x: a @ x, matrix, (N, 200), assume={0: fact})[1])


@pytest.mark.parametrize(
    ("function", "shapes"),
    [
        (lambda x, y: ((x[:, None] - y) ** 2).sum(-1), [(200, 64), (150, 64)]),
        (lambda x, u, v: np.square(u.T @ v - x).mean(), [(300, 200), (3, 300), (3, 200)]),
    ],
)
def test_squares_are_expanded_only_by_the_example_rules(function, shapes):
    path = Path(__file__).parents[2] / "examples" / "expanded_squares.rules"
    rules = [*eqsat.default_rules(), *eqsat.load_rules(path)]
    module, expanded = optimized(function, *shapes, rules=rules)
    default = eqsat.optimize(module, fast_math=True).module
    assert products(default) == products(module) != products(expanded)
