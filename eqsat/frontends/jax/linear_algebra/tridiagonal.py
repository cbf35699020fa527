"""A tridiagonal solve with partial pivoting, as JAX does it on a CPU by way of LAPACK's gtsv.

JAX's portable rule does not pivot, and so fails on a zero or a tiny number on the diagonal.
"""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
from jax import lax


def tridiagonal_solve(lower: Any, main: Any, upper: Any, b: Any) -> Any:
    """The diagonals are [..., m] and `b` is [..., m, n]. A singular matrix gives NaN."""
    if not b.size:
        return b
    # A row is its three entries from the column that is eliminated next, and its right-hand sides.
    diagonals = lower, main, upper.at[..., -1].set(0)
    rows = [jnp.moveaxis(x, -2, 0) for x in (*(each[..., None] for each in diagonals), b)]
    zero = jnp.zeros_like(rows[0][0])

    def eliminate(row: Any, below: Any) -> Any:
        swaps = abs(below[0]) > abs(row[0])
        pivot = [jnp.where(swaps, y, x) for x, y in zip(row, below, strict=True)]
        other = [jnp.where(swaps, x, y) for x, y in zip(row, below, strict=True)]
        factor = other[0] / pivot[0]
        first, second, sides = (other[i] - factor * pivot[i] for i in (1, 2, 3))
        return [first, second, zero, sides], pivot

    def substitute(known: Any, row: Any) -> Any:
        x = (row[3] - row[1] * known[0] - row[2] * known[1]) / row[0]
        return (x, known[0]), x

    top = [rows[1][0], rows[2][0], zero, rows[3][0]]
    last, above = lax.scan(eliminate, top, [x[1:] for x in rows])
    triangle = [jnp.concatenate([x, y[None]]) for x, y in zip(above, last, strict=True)]
    _, x = lax.scan(substitute, (jnp.zeros_like(last[3]),) * 2, triangle, reverse=True)
    return jnp.moveaxis(jnp.where((triangle[0] == 0).any(0), jnp.nan, x), 0, -2)
