"""Textbook formulas with inverses and determinants get the factorizations of an expert's form."""

from collections import Counter

import numpy as np
import pytest
import scipy.linalg

import eqsat
from eqsat.ir.ops import LINEAR_ALGEBRA

N, K = 72, 4
M, V, THIN, TALL = (N, N), (N,), (N, K), (2 * N, N)
LU, CHOLESKY, SHIFTED = {"lu": 1}, {"cholesky": 1}, {"shifted_cholesky": 1}
_BY_LU = {"solve", "matrix_inverse", "determinant", "log_determinant", "determinant_sign"}
_SUBSTITUTIONS = {"triangular_solve", "lu_solve"}


def formulas(np):
    """Each with its shapes, and the factorizations that it needs of matrices with N columns."""
    inv, solve, cholesky, qr = np.linalg.inv, np.linalg.solve, np.linalg.cholesky, np.linalg.qr

    def logdet(a):
        return np.linalg.slogdet(a)[1]

    def definite(a):
        return a @ a.T + np.eye(N, dtype=a.dtype)

    def dominant(a):
        return a + N * np.eye(N, dtype=a.dtype)

    def low_rank(s, u):
        return np.diag(np.exp(s)) + u @ u.T

    def posterior(a, k, y):
        weights = k.T @ inv(definite(a))
        return weights @ y, np.diagonal(weights @ k)

    def kalman_gain(a, h):
        p = a @ a.T
        return p @ h.T @ inv(h @ p @ h.T + np.eye(N))

    return {
        "inverse_times_vector": (lambda a, b: inv(a) @ b, [M, V], LU),
        "times_transposed_inverse": (lambda a, b: b.T @ inv(a).T, [M, THIN], LU),
        "batch_of_inverses": (
            lambda a, x: np.einsum("ni,kij,nj->nk", x, inv(a), x),
            [(2, N, N), (3, N)],
            LU,
        ),
        "batch_of_sides": (solve, [M, (3, N, 2)], LU),
        "transpose_and_determinant": (
            lambda a, b: (solve(a, b), b @ inv(a), logdet(a.T)),
            [M, V],
            LU,
        ),
        "trace": (lambda a, b: np.trace(inv(a) @ b), [M, M], LU),
        "normal_equations": (lambda x, y: inv(x.T @ x) @ x.T @ y, [TALL, (2 * N,)], SHIFTED),
        "weighted": (
            lambda x, w: solve(x.T @ np.diag(w * w) @ x, x.T @ w),
            [TALL, (2 * N,)],
            SHIFTED,
        ),
        "weights_of_any_sign": (lambda x, w: inv(x.T * w @ x) @ x.T @ w, [TALL, (2 * N,)], LU),
        "posterior": (posterior, [TALL[::-1], THIN, V], SHIFTED),
        "kalman_gain": (kalman_gain, [(2 * N, 2 * N), TALL[::-1]], SHIFTED),
        "log_of_determinant": (lambda a: np.log(np.linalg.det(definite(a))), [M], SHIFTED),
        "cholesky_factor": (lambda a, b: solve(cholesky(definite(a)).T, b), [M, V], CHOLESKY),
        "least_squares": (lambda x, y: inv(qr(x)[1]) @ qr(x)[0].T @ y, [TALL, (2 * N,)], {"qr": 1}),
        "orthogonal": (lambda a, b: solve(qr(a)[0], b), [M, V], {"qr": 1}),
        "triangular": (
            lambda a, b: (inv(np.triu(dominant(a))) @ b, np.linalg.det(np.tril(dominant(a)))),
            [M, V],
            {},
        ),
        "diagonal": (lambda d, b: (inv(np.diag(d)) @ b, logdet(np.diag(d))), [V, THIN], {}),
        "woodbury": (lambda s, u, b: solve(low_rank(s, u), b), [V, THIN, V], {}),
        "determinant_lemma": (lambda s, u: np.linalg.slogdet(low_rank(s, u)), [V, THIN], {}),
        "rank_one": (lambda u, v: inv(np.eye(N) - np.outer(u, v)) @ v, [V, V], {}),
        "scalar_plus_low_rank": (lambda s, u: solve(u @ u.T + s * np.eye(N), u), [(), THIN], {}),
        "det_of_update": (
            lambda u, v: np.linalg.det(np.eye(N) + np.outer(u, v)),
            [V, V],
            {},
        ),
        "rank_two": (
            lambda s, u, v: solve(low_rank(s, u) + np.outer(v, v), v),
            [V, THIN, V],
            {},
        ),
        "equicorrelation": (lambda s, t, b: solve(np.diag(np.exp(s)) + t * t, b), [V, (), V], {}),
        "information": (
            lambda p, u, b: solve(inv(dominant(p)) + u @ u.T, b),
            [M, THIN, V],
            {},
        ),
        "row_and_sum_of_inverse": (lambda a: (inv(a)[3], inv(a)[:, 5], inv(a).sum()), [M], LU),
        "variances": (lambda a: np.diagonal(inv(definite(a))), [M], SHIFTED),
        # The diagonal may have a zero, and the sum be invertible all the same.
        "any_diagonal": (lambda d, u, b: solve(np.diag(d) + u @ u.T, b), [V, THIN, V], LU),
    }


FORMULAS = formulas(np)


def factorizations(module):
    body = module.entry.body
    nodes = (node for node in body.nodes if node.op in LINEAR_ALGEBRA - _SUBSTITUTIONS)
    large = (node.op for node in nodes if body.operand_types(node)[0].shape[-1] >= N)
    return Counter("lu" if op in _BY_LU else op for op in large)


def arguments(shapes, dtype=float):
    generator = np.random.default_rng(0)
    return [np.asarray(generator.uniform(-1, 1, shape), dtype) for shape in shapes]


def assert_close(got, want, tolerance=1e-9):
    pairs = zip(got, want, strict=True) if isinstance(want, tuple) else [(got, want)]
    for mine, theirs in pairs:
        assert abs(mine - theirs).max() <= tolerance * abs(theirs).max()


@pytest.mark.parametrize("name", FORMULAS)
def test_formula_from_numpy(name):
    function, shapes, expected = FORMULAS[name]
    arrays = arguments(shapes)
    module = eqsat.optimize(eqsat.trace(function, *arrays), fast_math=True).module
    assert_close(eqsat.interpret(module, *arrays), function(*arrays))
    assert factorizations(module) == expected
    assert all(node.op != "matrix_inverse" for node in module.entry.body.nodes) or name == "trace"


@pytest.mark.parametrize(
    "name", ["transpose_and_determinant", "posterior", "cholesky_factor", "triangular", "woodbury"]
)
def test_formula_from_jax(name):
    jax = pytest.importorskip("jax")
    from eqsat.frontends.jax.lowering import lower_for_native_code
    from eqsat.frontends.jax.reading import read_for_native_code

    function, shapes, expected = formulas(jax.numpy)[name]
    arrays = arguments(shapes)
    with jax.enable_x64():
        given, _ = read_for_native_code(lower_for_native_code(jax.jit(function).trace(*arrays)))
    module = eqsat.optimize(given, fast_math=True).module
    assert_close(eqsat.interpret(module, *arrays), FORMULAS[name][0](*arrays))
    assert factorizations(module) == expected


@pytest.mark.parametrize("name", ["normal_equations", "woodbury"])
def test_single_precision_through_numpys_conversions(name):
    function, shapes, expected = FORMULAS[name]
    arrays = arguments(shapes, np.float32)
    module = eqsat.optimize(eqsat.trace(function, *arrays), fast_math=True).module
    assert_close(eqsat.interpret(module, *arrays), function(*arrays), 1e-4)
    assert factorizations(module) == expected


def solved_columns(module):
    """The most right-hand sides of any solve."""
    solves = (node for node in module.entry.body.nodes if node.op in {"solve", *_SUBSTITUTIONS})
    return max(node.tensor.shape[-1] for node in solves)


def test_a_right_hand_side_of_low_rank_is_solved_by_its_factor():
    def function(a, u):
        return np.linalg.solve(a, u @ u.T)

    arrays = arguments([M, THIN])
    module = eqsat.optimize(eqsat.trace(function, *arrays), fast_math=True).module
    assert_close(eqsat.interpret(module, *arrays), function(*arrays))
    assert solved_columns(module) == K


def test_the_gradient_of_a_quadratic_form_solves_only_for_vectors():
    jax = pytest.importorskip("jax")
    from eqsat.frontends.jax.lowering import lower_for_native_code
    from eqsat.frontends.jax.reading import read_for_native_code

    gradient = jax.jit(jax.grad(lambda a, y: y @ jax.numpy.linalg.inv(a) @ y))
    a, y = arguments([M, V])
    with jax.enable_x64():
        given, _ = read_for_native_code(lower_for_native_code(gradient.trace(a, y)))
    module = eqsat.optimize(given, fast_math=True).module
    want = -np.outer(np.linalg.solve(a.T, y), np.linalg.solve(a, y))
    assert_close(eqsat.interpret(module, a, y), want)
    assert (factorizations(module), solved_columns(module)) == (LU, 1)


def test_the_gram_matrix_of_orthonormal_columns_is_not_computed():
    q = np.linalg.qr(*arguments([TALL]))[0]
    given = eqsat.trace(lambda q: q.T @ q, q)
    module = eqsat.optimize(given, fast_math=True, assume={0: "orthogonal"}).module
    assert (eqsat.interpret(module, q) == np.eye(N)).all()


def test_an_assumption_chooses_the_factorization():
    module = eqsat.trace(np.linalg.solve, *arguments([M, V]))
    for fact, expected in [("positive_definite", SHIFTED), ("upper", {}), ("permutation", {})]:
        result = eqsat.optimize(module, fast_math=True, assume={0: fact})
        assert factorizations(result.module) == expected


def test_a_triangular_solve_of_a_vector_costs_about_a_product():
    def cost(function):
        module = eqsat.trace(function, *arguments([(500, 500), (500,)]))
        return eqsat.optimize(module, rules=[]).report.cost_before

    assert cost(lambda a, b: scipy.linalg.solve_triangular(a, b)) < 3 * cost(np.matmul)


def test_an_update_of_an_ill_conditioned_dense_matrix_keeps_its_digits():
    def function(a, u, b):
        return np.linalg.solve(a + u @ u.T, b)

    n, generator = 200, np.random.default_rng(0)
    q = np.linalg.qr(generator.standard_normal((n, n)))[0]
    u, rest = q[:, :8], q[:, 8:]
    arrays = rest @ rest.T + 1e-12 * np.eye(n), u, generator.standard_normal(n)
    given = eqsat.trace(function, *arrays)
    module = eqsat.optimize(given, fast_math=True, assume={0: "positive_definite"}).module
    assert_close(eqsat.interpret(module, *arrays), function(*arrays))


def test_an_inverse_stays_without_fast_math():
    module = eqsat.trace(FORMULAS["inverse_times_vector"][0], *arguments([M, V]))
    assert "matrix_inverse" in [node.op for node in eqsat.optimize(module).module.entry.body.nodes]


def test_an_ill_conditioned_fit_stays_finite_and_close():
    def fit(x, y):
        return x @ np.linalg.solve(x.T @ x, x.T @ y)

    points = np.linspace(0, 1, 2 * N)
    x, y = np.vander(points, N), np.sin(3 * points)
    with pytest.raises(np.linalg.LinAlgError):
        np.linalg.cholesky(x.T @ x)
    module = eqsat.optimize(eqsat.trace(fit, x, y), fast_math=True).module
    assert factorizations(module) == SHIFTED
    for fitted in (eqsat.interpret(module, x, y), eqsat.compile(module, rules=[])(x, y)):
        assert_close(fitted, y, 1e-4)
