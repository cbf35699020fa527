"""Times linear algebra in f64 under `eqsat.jit` and `jax.jit`, once their results agree."""

import argparse
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from tables import row, table
from versus_xla import fastest

import eqsat

FUNCTIONS: dict[str, Callable[[Any], Any]] = {
    "cholesky": jnp.linalg.cholesky,
    "solve": lambda a: jnp.linalg.solve(a, a[..., :1] + 1),
    "inv": jnp.linalg.inv,
    "qr": jnp.linalg.qr,
    "eigh": jnp.linalg.eigh,
    "eigvalsh": jnp.linalg.eigvalsh,
    "svd": partial(jnp.linalg.svd, full_matrices=False),
}
CASES = [
    *((name, (800, 800)) for name in ("cholesky", "solve", "inv")),
    *((name, (4000, 100)) for name in ("qr", "svd")),
    *((name, (300, 300)) for name in ("eigh", "eigvalsh", "svd")),
    *((name, (10000, 4, 4)) for name in ("cholesky", "solve", "qr", "eigh", "svd")),
]


def operand(name: str, shape: tuple[int, ...]) -> Any:
    a = np.random.default_rng(0).standard_normal(shape)
    return jnp.asarray(a @ a.mT + np.eye(shape[-1]) if name == "cholesky" else a)


def finished(function: Callable[[Any], Any], a: Any) -> Any:
    return [x.block_until_ready() for x in jax.tree.leaves(function(a))]


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    jax.config.update("jax_enable_x64", True)  # type: ignore[no-untyped-call]
    table("Function", "Shape", "XLA, ms", "eqsat, ms", "Speedup")
    for name, shape in CASES:
        function, a = FUNCTIONS[name], operand(name, shape)
        jitted: dict[str, Any] = {"XLA": jax.jit(function), "eqsat": eqsat.jit(function)}
        calls = {who: partial(finished, each, a) for who, each in jitted.items()}
        for want, got in zip(*(call() for call in calls.values()), strict=True):
            np.testing.assert_allclose(np.abs(got), np.abs(want), 1e-6, 1e-8)  # signs are free
        times = fastest(calls, rest=0.12)  # the threads of OpenBLAS spin for 0.1 s after XLA
        milliseconds = (f"{1e3 * seconds:.3g}" for seconds in times.values())
        speedup = f"{times['XLA'] / times['eqsat']:.1f}"
        row(f"`{name}`", " x ".join(map(str, shape)), *milliseconds, speedup)


if __name__ == "__main__":
    main()
