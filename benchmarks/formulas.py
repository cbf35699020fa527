"""Times textbook formulas in f64 under `jax.jit`, and under `eqsat.jit` with and without rules."""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from statistics import geometric_mean
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.numpy.linalg import inv, slogdet, solve
from jax.scipy.linalg import block_diag
from tables import row, table
from versus_xla import fastest

import eqsat


@dataclass(frozen=True)
class Formula:
    text: str
    function: Callable[..., Any]
    shapes: list[tuple[int, ...]]


def ridge(X: Any, y: Any) -> Any:
    return inv(X.T @ X + 0.1 * jnp.eye(X.shape[1])) @ X.T @ y


def log_likelihood(X: Any, y: Any) -> Any:
    K = X @ X.T + jnp.eye(len(X))
    return y @ inv(K) @ y + slogdet(K)[1]


def one_hot(x: Any, classes: int) -> Any:
    return jax.nn.one_hot((x * classes).astype(int), classes)


def repeated_solves(A: Any, x: Any) -> Any:
    return lax.fori_loop(0, 20, lambda _, x: jnp.tanh(solve(A, x)), x)


def accumulated_outer_products(X: Any) -> Any:
    return lax.scan(lambda S, x: (S + jnp.outer(x, x), None), jnp.zeros(X.shape[1:] * 2), X)[0]


FORMULAS = {
    "inverse": Formula("inv(A) @ B", lambda A, B: inv(A) @ B, [(600, 600), (600, 4)]),
    "ridge": Formula("inv(X.T @ X + 0.1 * I) @ X.T @ y", ridge, [(3000, 150), (3000,)]),
    "diagonal": Formula("B @ inv(diag(d))", lambda B, d: B @ inv(jnp.diag(d)), [(64, 600), (600,)]),
    "low_rank": Formula(
        "solve(I + U @ U.T, b)",
        lambda U, b: solve(jnp.eye(len(U)) + U @ U.T, b),
        [(800, 16), (800,)],
    ),
    "likelihood": Formula(
        "y @ inv(K) @ y + slogdet(K)[1], K = X @ X.T + I", log_likelihood, [(500, 600), (500,)]
    ),
    "triangular": Formula(
        "solve(triu(A) + 50 * I, b)",
        lambda A, b: solve(jnp.triu(A) + 50 * jnp.eye(len(A)), b),
        [(600, 600), (600,)],
    ),
    "kronecker": Formula(
        "x @ kron(A, B)", lambda x, A, B: x @ jnp.kron(A, B), [(1500,), (30, 30), (50, 50)]
    ),
    "kronecker_solve": Formula(
        "solve(kron(A, B), x)",
        lambda A, B, x: solve(jnp.kron(A, B), x),
        [(24, 24), (32, 32), (768,)],
    ),
    "blocks": Formula(
        "block_diag(A, B) @ X",
        lambda A, B, X: block_diag(A, B) @ X,
        [(400, 400), (500, 500), (900, 64)],
    ),
    "segments": Formula(
        "one_hot(i, 2000).T @ X", lambda i, X: one_hot(i, 2000).T @ X, [(1000,), (1000, 64)]
    ),
    "running_sum": Formula(
        "X @ triu(ones((n, n)))", lambda X: X @ jnp.triu(jnp.ones(X.shape[1:] * 2)), [(64, 1200)]
    ),
    "trace": Formula("trace(A @ B)", lambda A, B: jnp.trace(A @ B), [(500, 500), (500, 500)]),
    "chain": Formula(
        "A @ B @ C @ x", lambda A, B, C, x: A @ B @ C @ x, [*[(400, 400)] * 3, (400,)]
    ),
    "map": Formula(
        "lax.map(lambda x: relu(W @ x), X)",
        lambda W, X: lax.map(lambda x: jax.nn.relu(W @ x), X),
        [(400, 400), (300, 400)],
    ),
    "accumulation": Formula("S += outer(x, x) in a scan", accumulated_outer_products, [(800, 160)]),
    "repeated_solves": Formula(
        "x = tanh(solve(A, x)) in a loop", repeated_solves, [(300, 300), (300,)]
    ),
}


def finished(function: Callable[..., Any], *arguments: Any) -> Any:
    return function(*arguments).block_until_ready()


def speedups(formula: Formula) -> list[float]:
    generator = np.random.default_rng(0)
    arguments = [jnp.asarray(generator.random(shape)) for shape in formula.shapes]
    jitted: dict[str, Any] = {
        "XLA": jax.jit(formula.function),
        "no rules": eqsat.jit(formula.function, fast_math=True, rules=[]),
        "eqsat": eqsat.jit(formula.function, fast_math=True),
    }
    calls = {who: partial(finished, each, *arguments) for who, each in jitted.items()}
    expected = calls["XLA"]()
    for call in calls.values():
        np.testing.assert_allclose(call(), expected, 0, 1e-6 * np.abs(expected).max())
    xla, *others = fastest(calls, rest=0.12).values()  # OpenBLAS spins for 0.1 s after XLA
    ratios = [xla / seconds for seconds in others]
    shapes = ", ".join("x".join(map(str, shape)) for shape in formula.shapes)
    row(f"`{formula.text}`", shapes, f"{1e3 * xla:.3g}", *(f"{ratio:.1f}" for ratio in ratios))
    return ratios


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"of: {', '.join(FORMULAS)}")
    names = parser.parse_args().names or FORMULAS
    jax.config.update("jax_enable_x64", True)  # type: ignore[no-untyped-call]
    table("Formula", "Arguments", "`jax.jit`, ms", "eqsat, no rules", "eqsat")
    rows = [speedups(FORMULAS[name]) for name in names]
    means = (f"{geometric_mean(column):.1f}" for column in zip(*rows, strict=True))
    row("**Geometric mean**", "", "", *means)


if __name__ == "__main__":
    main()
