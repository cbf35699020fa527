"""Finds the implementation of a NumPy function, or says what to write instead."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache, partial
from typing import Any, TypeVar

import numpy as np

from eqsat.errors import Error

F = TypeVar("F", bound=Callable[..., Any])
# By NumPy's function, or by its description for the methods of all ufuncs.
IMPLEMENTATIONS: dict[object, Callable[..., Any]] = {}

MASK_ADVICE = "keep the shape and mask with np.where(condition, x, 0), or reduce with where="
_ADVICE = {
    **dict.fromkeys(
        ["nonzero", "flatnonzero", "argwhere", "extract", "compress", "unique", "trim_zeros"],
        f"the size of its result depends on the data, so {MASK_ADVICE}",
    ),
    "bincount": "write np.add.at(counts, x, 1) on counts = np.zeros(n, int, like=x)",
    "lstsq": "solve the normal equations, np.linalg.solve(a.T @ a, a.T @ b)",
    "pinv": "for full column rank, write np.linalg.solve(a.T @ a, a.T)",
    "partition": "use np.sort",
    "argpartition": "use np.argsort",
    "apply_along_axis": "write the function with axis=, or loop and call np.stack",
}
_GENERAL_ADVICE = (
    "write it with the functions that eqsat.trace supports, or call it outside the traced "
    "function and pass its result as an argument"
)


def implements(*functions: object) -> Callable[[F], F]:
    def register(implementation: F) -> F:
        IMPLEMENTATIONS.update(dict.fromkeys(functions, implementation))
        return implementation

    return register


def implements_each(*functions: object) -> Callable[[F], F]:
    """The implementation takes the function that was called as its first argument."""

    def register(implementation: F) -> F:
        IMPLEMENTATIONS.update({each: partial(implementation, each) for each in functions})
        return implementation

    return register


def unsupported(name: str) -> str:
    return f"cannot trace {name}; {_ADVICE.get(name.rpartition('.')[2], _GENERAL_ADVICE)}"


@contextmanager
def as_errors(name: str) -> Iterator[None]:
    """NumPy checks most arguments for us, on stand-ins, and raises its own exceptions."""
    try:
        yield
    except (ValueError, TypeError, IndexError, OverflowError) as error:
        raise Error(f"{name}: {error}") from error


_signature = cache(inspect.signature)


def call(function: object, name: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    if function not in IMPLEMENTATIONS:
        raise Error(unsupported(name))
    implementation = IMPLEMENTATIONS[function]
    try:
        _signature(implementation).bind(*args, **kwargs)
    except TypeError as error:
        raise Error(f"cannot trace {name} with these arguments ({error}); leave it out") from None
    with as_errors(name):
        return implementation(*args, **kwargs)


def blank(shape: Sequence[int], dtype: Any = bool) -> Any:
    """A stand-in that takes no memory, from which NumPy works out a shape or a type."""
    return np.broadcast_to(np.zeros((), dtype), shape)
