"""Times ops that threads cannot simply split, such as scatters and sorts, beside XLA:CPU."""

import argparse
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from tables import row, table
from versus_xla import TURN_SECONDS

import eqsat
from eqsat.runtime.timing import fastest_call

Cases = dict[str, tuple[Callable[..., Any], list[Any]]]

N = 1 << 20
_generator = np.random.default_rng(0)


def normal(*shape: int) -> Any:
    return _generator.standard_normal(shape, np.float32)


def indices(count: int, limit: int) -> Any:
    return _generator.integers(0, limit, count, np.int32)


def recurrence(x: Any) -> Any:
    return lax.fori_loop(1, x.size, lambda i, y: y.at[i].set(0.5 * y[i - 1] + y[i]), x)


CASES: Cases = {
    "scatter-add of 65,536 rows of 128 into 4,096": (
        partial(jax.ops.segment_sum, num_segments=4096),
        [normal(65536, 128), indices(65536, 4096)],
    ),
    "scatter-add of 2²⁰ floats into 4,096": (
        partial(jax.ops.segment_sum, num_segments=4096),
        [normal(N), indices(N, 4096)],
    ),
    "bincount of 2²⁰ into 4,096": (partial(jnp.bincount, length=4096), [indices(N, 4096)]),
    "sort of 2²⁰": (jnp.sort, [normal(N)]),
    "argsort of 2²⁰": (jnp.argsort, [normal(N)]),
    "sort of 256 rows of 1,024": (jnp.sort, [normal(256, 1024)]),
    "lexsort of 2¹⁸ by two keys": (
        lambda *keys: jnp.lexsort(keys),
        [normal(N // 4), indices(N // 4, 99)],
    ),
    "cumsum of 2²⁰": (jnp.cumsum, [normal(N)]),
    "cumprod of 2²⁰": (jnp.cumprod, [np.sign(normal(N))]),
    "cumlogsumexp of 2²⁰": (lax.cumlogsumexp, [normal(N)]),
    "cumlogsumexp of 256 rows of 1,024": (partial(lax.cumlogsumexp, axis=1), [normal(256, 1024)]),
    "argmax of 2²⁰": (jnp.argmax, [normal(N)]),
    "dot of i32, 256 x 256 x 256": (jnp.dot, [indices(1 << 16, 9).reshape(256, 256)] * 2),
    "dot, 1024 x 1024 x 4": (jnp.dot, [normal(1024, 1024), normal(1024, 4)]),
    "40,000 trips of `y[i] = 0.5 * y[i - 1] + y[i]`": (recurrence, [normal(40_000)]),
}


def compare(name: str, function: Callable[..., Any], arrays: list[Any]) -> None:
    jitted, on_device = jax.jit(function), jax.device_put(arrays)
    module = eqsat.parse(jitted.lower(*arrays).as_text())
    ours = [partial(eqsat.compile(module, threads=threads), *arrays) for threads in (1, None)]
    want = np.asarray(jitted(*on_device))
    for call in ours:
        np.testing.assert_allclose(
            call(), want, 1e-4, 1e-4 * np.abs(want).mean() * (want.dtype.kind in "fc")
        )
    calls: list[Callable[[], object]] = [lambda: jitted(*on_device).block_until_ready(), *ours]
    turns = [[fastest_call(call, TURN_SECONDS) for call in calls] for _ in range(3)]
    times = np.min(turns, axis=0)
    row(name, *(f"{time * 1e3:.3g}" for time in times), f"{times[0] / times[-1]:.2f}")


def main(cases: Cases, description: str | None) -> None:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--only", default="", help="a part of the names of the cases to run")
    only = parser.parse_args().only
    table("Case", "XLA, ms", "eqsat on one thread", "eqsat", "Speed-up")
    for name, (function, arrays) in cases.items():
        if only in name:
            compare(name, function, arrays)


if __name__ == "__main__":
    main(CASES, __doc__)
