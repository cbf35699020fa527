"""Times eqsat beside XLA:CPU, OpenBLAS and a plain copy, once their results agree."""

import argparse
import math
import os
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from statistics import geometric_mean
from typing import Any

import jax
import numpy as np
import suite
from tables import row, table
from workloads import WORKLOADS

import eqsat
from eqsat.runtime.timing import fastest_call

TURNS = 7
TURN_SECONDS = 0.04
TUNED: dict[str, Any] = {"xla_cpu_prefer_vector_width": 512}

Call = Callable[[], Any]


def fastest(calls: Mapping[str, Call], rest: float = 0.02) -> dict[str, float]:
    """In turns. `rest` lets the last contender's threads stop spinning."""
    best = dict.fromkeys(calls, math.inf)
    for _ in range(TURNS):
        for name, call in calls.items():
            time.sleep(rest)
            best[name] = min(best[name], fastest_call(call, TURN_SECONDS))
    return best


def normal(shapes: Sequence[suite.Shape]) -> list[Any]:
    generator = np.random.default_rng(0)
    return [generator.standard_normal(s, np.float32) / math.sqrt(s[0]) for s in shapes]


def contenders(
    function: Callable[..., Any], arrays: Sequence[Any]
) -> tuple[dict[str, Call], float]:
    """The calls, and how many times as long as XLA's build ours takes."""
    on_device, lowered = jax.device_put(arrays), jax.jit(function).lower(*arrays)
    text, start = lowered.as_text(), time.perf_counter()
    theirs = {"XLA": lowered.compile()}
    middle = time.perf_counter()
    ours = {"eqsat": eqsat.compile(eqsat.parse(text))}
    build = (time.perf_counter() - middle) / (middle - start)
    theirs["tuned"] = lowered.compile(TUNED)
    ours["no rules"] = eqsat.compile(eqsat.parse(text), optimize=False)
    calls: dict[str, Call] = {name: partial(each, *on_device) for name, each in theirs.items()}
    calls |= {name: partial(each, *arrays) for name, each in ours.items()}
    for name in ours:
        for got, want in zip(
            *(jax.tree.leaves(calls[who]()) for who in (name, "XLA")), strict=True
        ):
            np.testing.assert_allclose(got, want, 1e-3, 1e-3 * np.abs(want).mean())
    return waiting(calls), build


def waiting(calls: dict[str, Call]) -> dict[str, Call]:
    def wait(call: Call) -> None:
        result = call()
        (result[-1] if isinstance(result, tuple) else result).block_until_ready()

    return calls | {name: partial(wait, calls[name]) for name in ("XLA", "tuned")}


def speedups(name: str, function: Callable[..., Any], arrays: Sequence[Any]) -> list[float]:
    calls, build = contenders(function, arrays)
    times = fastest(calls)
    ratios = [*(times["XLA"] / times[who] for who in ("tuned", "no rules", "eqsat")), build]
    row(name, f"{times['XLA'] * 1e3:.3g}", *(f"{ratio:.2f}" for ratio in ratios))
    return ratios


def programs() -> None:
    table("Program", "XLA, ms", "XLA tuned", "eqsat, no rules", "eqsat", "Build time")
    chosen = {name: each for name, each in WORKLOADS.items() if each.kind != "algebra"}
    rows = [speedups(name, each.fn, each.make_args()) for name, each in chosen.items()]
    row("**Geometric mean**", "", *(f"{geometric_mean(c):.2f}" for c in zip(*rows, strict=True)))


def kernels() -> None:
    table("Kernel", "XLA, ms", "XLA tuned", "eqsat, no rules", "eqsat", "Build time")
    for name, (function, shapes) in suite.KERNELS.items():
        speedups(name, function, normal(shapes))


def products() -> None:
    table("m x k x n", "XLA", "XLA tuned", "OpenBLAS", "eqsat", "Over the fastest other")
    for m, k, n in suite.PRODUCTS:
        a, b = normal([(m, k), (k, n)])
        calls, _ = contenders(suite.matmul, [a, b])
        calls = {
            "XLA": calls["XLA"],
            "tuned": calls["tuned"],
            "BLAS": partial(np.matmul, a, b),
            "eqsat": calls["eqsat"],
        }
        *others, ours = (
            2e-9 * m * k * n / seconds for seconds in fastest(calls, rest=0.15).values()
        )
        row(
            f"{m} x {k} x {n}",
            *(f"{rate:.0f}" for rate in (*others, ours)),
            f"{ours / max(others):.2f}",
        )


def gelu() -> None:
    (x,) = normal([(2, 4096, 9728)])
    function, out = (
        eqsat.compile(eqsat.parse(jax.jit(suite.gelu).lower(x).as_text())),
        np.empty_like(x),
    )
    tracemalloc.start()
    function(x, out=out)
    extra = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_allclose(out[-1, -64:], suite.gelu(x[-1, -64:]), 1e-4, 1e-6)
    copy, ours = fastest(
        {"copy": partial(np.copyto, out, x), "eqsat": partial(function, x, out=out)}
    ).values()
    table("GELU with `out=`", "memcpy, ms", "eqsat, ms", "Time over memcpy", "Bytes allocated")
    row(
        "2 x 4096 x 9728",
        f"{copy * 1e3:.3g}",
        f"{ours * 1e3:.3g}",
        f"{ours / copy:.2f}",
        f"{extra:,}",
    )


def main() -> None:
    parts = {part.__name__: part for part in (programs, kernels, products, gelu)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=list(parts))
    only = parser.parse_args().only
    for option, value in {"jax_platforms": "cpu", "jax_cpu_enable_async_dispatch": False}.items():
        jax.config.update(option, value)  # type: ignore[no-untyped-call]
    with tempfile.TemporaryDirectory() as cold:
        os.environ["EQSAT_CACHE_DIR"] = cold
        for name, part in parts.items():
            if only in (None, name):
                part()


if __name__ == "__main__":
    main()
