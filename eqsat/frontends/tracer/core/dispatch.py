"""Finds the implementation of a NumPy function, or says what to write instead."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

import numpy as np

from eqsat.errors import Error

F = TypeVar("F", bound=Callable[..., Any])
# By NumPy's function, or by its description for the methods of all ufuncs.
IMPLEMENTATIONS: dict[object, Callable[..., Any]] = {}

_NUMPY_ERRORS = (ValueError, TypeError, IndexError, OverflowError)
MASK_ADVICE = "keep the shape and mask with np.where(condition, x, 0), or reduce with where="
_ADVICE = {
    **dict.fromkeys(
        ["argwhere", "extract", "compress", "unique", "trim_zeros"],
        f"the size of its result depends on the data, so {MASK_ADVICE}",
    ),
    "vectorize": "write the function with np.where, and call it on the whole array",
    "piecewise": "use np.select",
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
    except _NUMPY_ERRORS as error:
        raise Error(f"{name}: {error}") from error


def call(function: object, name: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    if function not in IMPLEMENTATIONS:
        raise Error(unsupported(name))
    implementation = IMPLEMENTATIONS[function]
    try:
        return implementation(*args, **kwargs)
    except _NUMPY_ERRORS as error:
        try:
            inspect.signature(implementation).bind(*args, **kwargs)
        except TypeError as misfit:
            message = f"cannot trace {name} with these arguments ({misfit}); leave it out"
            raise Error(message) from None
        raise Error(f"{name}: {error}") from error


def blank(shape: Sequence[int], dtype: Any = bool) -> Any:
    """A stand-in that takes no memory, from which NumPy works out a shape or a type."""
    return np.broadcast_to(np.zeros((), dtype), shape)
