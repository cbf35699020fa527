"""Times programs of third-party JAX libraries under `eqsat.jit`, beside `jax.jit`."""

import os
import tempfile
import time
from collections.abc import Callable
from functools import partial
from statistics import geometric_mean
from typing import Any

import blackjax
import diffrax
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.scipy.stats import norm
from tables import row, table
from versus_xla import fastest

import eqsat

Program = tuple[Callable[..., Any], tuple[Any, ...]]


def normal(*shape: int) -> Any:
    return jnp.asarray(np.random.default_rng(shape).standard_normal(shape))


def sampler() -> Program:
    """20 draws of NUTS from a regression with 85 intercepts and 919 observations."""
    group, x = np.arange(919) % 85, normal(919)
    y = 1.5 + 0.3 * normal(85)[group] - 0.7 * x + 0.7 * normal(1, 919)[0]

    def density(p: Any) -> Any:
        mean = (p[0] + jnp.exp(p[1]) * p[4:])[group] + p[2] * x
        return norm.logpdf(p).sum() + norm.logpdf(y, mean, jnp.exp(p[3])).sum()

    kernel = blackjax.nuts(density, 0.02, jnp.ones(89))

    def step(state: Any, key: Any) -> Any:
        state, _ = kernel.step(key, state)
        return state, state.position

    def chain(key: Any, start: Any) -> Any:
        return jax.lax.scan(step, kernel.init(start), jax.random.split(key, 20))[1]

    start = jnp.zeros(89).at[:4].set(jnp.array([1.5, -1, -0.7, -0.3]))
    return chain, (jax.random.key(0), start)


def ode() -> Program:
    """Lotka and Volterra's equations, with adaptive steps."""

    def field(_: Any, y: Any, p: Any) -> Any:
        return jnp.stack([p[0] * y[0] - p[1] * y[0] * y[1], p[3] * y[0] * y[1] - p[2] * y[1]])

    def solve(p: Any, start: Any) -> Any:
        steps = diffrax.PIDController(rtol=1e-8, atol=1e-8)
        options = {"saveat": diffrax.SaveAt(ts=jnp.linspace(0, 30, 100))}
        term, solver = diffrax.ODETerm(field), diffrax.Tsit5()
        return diffrax.diffeqsolve(
            term, solver, 0.0, 30.0, 0.1, start, p, stepsize_controller=steps, **options
        ).ys

    return solve, (jnp.array([1.5, 1.0, 3.0, 1.0]), jnp.ones(2))


def ode_gradient() -> Program:
    solve, arguments = ode()
    return jax.grad(lambda *xs: jnp.sum(solve(*xs) ** 2)), arguments


def training_step() -> Program:
    """A CNN of two layers in f32, on 32 images of 28 by 28, with momentum."""
    pool = partial(nn.max_pool, window_shape=(2, 2), strides=(2, 2))
    features = [f for width in (32, 64) for f in (nn.Conv(width, (3, 3)), nn.relu, pool)]
    head = [lambda x: x.reshape(len(x), -1), nn.Dense(128), nn.relu, nn.Dense(10)]
    model, optimizer = nn.Sequential([*features, *head]), optax.sgd(0.01, 0.9)

    def loss(weights: Any, x: Any, labels: Any) -> Any:
        return optax.softmax_cross_entropy_with_integer_labels(
            model.apply(weights, x), labels
        ).sum()

    def step(weights: Any, state: Any, x: Any, labels: Any) -> Any:
        updates, state = optimizer.update(jax.grad(loss)(weights, x, labels), state)
        return optax.apply_updates(weights, updates), state

    x = normal(32, 28, 28, 1).astype(np.float32)
    weights = model.init(jax.random.key(0), x)
    return step, (weights, optimizer.init(weights), x, jnp.arange(32) % 10)


PROGRAMS = {
    "BlackJAX, NUTS": sampler,
    "Diffrax, an ODE": ode,
    "Diffrax, its gradient": ode_gradient,
    "Flax and Optax, a training step": training_step,
}


def finished(function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    return jax.block_until_ready(function(*arguments))  # type: ignore[no-untyped-call]


def speedups(name: str, function: Callable[..., Any], arguments: tuple[Any, ...]) -> list[float]:
    jax.jit(function).lower(*arguments)  # so that no contender pays for tracing the library
    jitted: dict[str, Any] = {"XLA": jax.jit(function), "eqsat": eqsat.jit(function)}
    jitted["no rules"] = eqsat.jit(function, rules=[])
    calls = {who: partial(finished, each, arguments) for who, each in jitted.items()}
    first, results = {}, {}
    for who, call in calls.items():
        start = time.perf_counter()
        results[who] = jax.tree.leaves(call())
        first[who] = time.perf_counter() - start
        for got, want in zip(results[who], results["XLA"], strict=True):
            np.testing.assert_allclose(got, want, 0, 2e-3 * np.abs(want).max())
    times = fastest(calls)
    ratios = [times["XLA"] / times[who] for who in ("no rules", "eqsat")]
    ratios.append(first["eqsat"] / first["XLA"])
    row(name, f"{1e3 * times['XLA']:.3g}", *(f"{ratio:.1f}" for ratio in ratios))
    return ratios


def main() -> None:
    jax.config.update("jax_enable_x64", True)  # type: ignore[no-untyped-call]
    table("Program", "`jax.jit`, ms", "eqsat, no rules", "eqsat", "First call")
    with tempfile.TemporaryDirectory() as cold:
        os.environ["EQSAT_CACHE_DIR"] = cold
        rows = [speedups(name, *make()) for name, make in PROGRAMS.items()]
    row("**Geometric mean**", "", *(f"{geometric_mean(c):.1f}" for c in zip(*rows, strict=True)))


if __name__ == "__main__":
    main()
