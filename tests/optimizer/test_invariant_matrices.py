"""Rules see how the matrix of a loop was made, and what they derive from it leaves the loop."""

import numpy as np
import pytest
from numpy.linalg import inv, solve

import eqsat
from eqsat.ir.ops import LINEAR_ALGEBRA

N, K = 96, 3
RNG = np.random.default_rng(0)
A, U, X = RNG.uniform(-1, 1, (N, N)) + N * np.eye(N), RNG.random((N, K)) / 8, RNG.random(N)


def iterated(step, x):
    return eqsat.fori_loop(0, 4, lambda _, x: np.tanh(step(x)), x)


def optimized(function, *arrays, fast_math=True, **options):
    module = eqsat.trace(function, *arrays)
    result = eqsat.optimize(module, fast_math=fast_math, **options).module
    got, want = (eqsat.interpret(each, *arrays) for each in (result, module))
    np.testing.assert_allclose(got, want, rtol=1e-9)
    return result.entry.body


def on_large_matrices(region):
    """The products and factorizations outside of loops, and those inside."""

    def own(region):
        heavy = (node for node in region.nodes if node.op in {"dot", *LINEAR_ALGEBRA})
        large = (n for n in heavy if any(x.size == N * N for x in region.operand_types(n)))
        return [node.op for node in large]

    return own(region), [op for inner in region.inner_regions() for op in own(inner)]


@pytest.mark.parametrize(
    ("step", "before", "inside"),
    [
        (lambda a, u, x: inv(a) @ x, ["lu"], ["lu_solve"]),
        (lambda a, u, x: solve(a.T, np.sin(solve(a, x))), ["lu"], ["lu_solve"] * 2),
        (lambda a, u, x: solve(np.tril(a), x), [], ["triangular_solve"]),
        (lambda a, u, x: solve(np.diag(np.exp(u[:, 0])) + u @ u.T, x), [], []),
        (lambda a, u, x: u @ u.T @ x, [], []),
    ],
)
def test_a_loop_takes_the_cheap_way_with_its_matrix(step, before, inside):
    region = optimized(lambda a, u, x: iterated(lambda x: step(a, u, x), x), A, U, X)
    assert on_large_matrices(region) == (before, inside)


def test_an_assumption_chooses_the_factorization_before_a_loop():
    def function(a, x):
        return eqsat.while_loop(lambda x: abs(x).max() > 1e-6, lambda x: solve(a, x), x)

    region = optimized(function, np.triu(A), X, assume={0: "upper"})
    assert on_large_matrices(region) == ([], ["triangular_solve"])


def test_loops_in_a_row_keep_their_own_state():
    def function(u, x):
        low_rank = u @ u.T
        y = iterated(lambda z: low_rank @ z + x, x)
        scaled = np.outer(y, u[:, 0])
        return iterated(lambda z: scaled @ z + low_rank @ y, y)

    assert on_large_matrices(optimized(function, U, X))[1] == []


def test_a_matrix_keeps_its_form_without_fast_math():
    region = optimized(lambda u, x: iterated(lambda x: u @ u.T @ x, x), U, X, fast_math=False)
    assert on_large_matrices(region)[1] == ["dot"]
