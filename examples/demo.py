"""Shows what eqsat makes of textbook formulas in NumPy, and times them beside NumPy."""

import inspect
import time
import timeit
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import eqsat

Array = np.ndarray[Any, Any]


def kronecker_product(A: Array, B: Array, x: Array) -> Any:
    return np.kron(A, B) @ x


def weighted_least_squares(X: Array, w: Array, y: Array) -> Any:
    W = np.diag(w)
    return np.linalg.inv(X.T @ W @ X) @ X.T @ W @ y


def milliseconds(call: Callable[[], Any]) -> float:
    time.sleep(0.15)  # the threads of OpenBLAS spin for 0.1 s after NumPy's turn
    return 1e3 * min(timeit.repeat(call, number=1, repeat=5))


def show(formula: Callable[..., Any], *shapes: tuple[int, ...]) -> None:
    generator = np.random.default_rng(0)
    arguments = [generator.random(shape) for shape in shapes]
    written = eqsat.trace(formula, *arguments)
    optimized = eqsat.optimize(written, fast_math=True, cost="cpu").module
    # After the main function come the definitions of its solves and factorizations.
    main_function = "".join(str(optimized).partition("\n  }\n")[:2])
    print(f"{inspect.getsource(formula)}\nbecomes\n{main_function.removeprefix('module {')}")

    contenders: dict[str, Callable[..., Any]] = {
        "NumPy": formula,
        "eqsat, no rules": eqsat.compile(written, optimize=False),
        "eqsat": eqsat.compile(optimized, optimize=False),
    }
    calls = [partial(each, *arguments) for each in contenders.values()]
    expected = formula(*arguments)
    for call in calls:
        np.testing.assert_allclose(call(), expected, rtol=1e-6)
    # They take turns, so that a busy machine slows all alike.
    times = np.min([[milliseconds(call) for call in calls] for _ in range(3)], axis=0)
    for name, each in zip(contenders, times, strict=True):
        print(f"{name:16}{each:9.3f} ms {times[0] / each:8.1f}x")
    print()


if __name__ == "__main__":
    show(kronecker_product, (40, 40), (40, 40), (1600,))
    show(weighted_least_squares, (2000, 50), (2000,), (2000,))
    print("All results agree with NumPy's.")
