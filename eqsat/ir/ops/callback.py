"""The op that calls Python. It has effects, so calls keep their order and their number.

The op holds a slot number and no function. Whoever runs the program binds the slots for that run,
so programs that differ only in their functions have one digest, and may share machine code.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from eqsat.errors import Error
from eqsat.ir.ops.definition import Attribute, Op, Trait, integer
from eqsat.ir.types import Array, TensorType, TupleType


@dataclass(frozen=True)
class Callback:
    """`function` gets arrays that it may keep, and must return arrays of the types `results`."""

    function: Callable[..., Sequence[Array]]
    operands: tuple[TensorType, ...]
    results: tuple[TensorType, ...]


_BOUND: ContextVar[Mapping[int, Callback]] = ContextVar("callbacks")


@contextmanager
def callbacks_bound(callbacks: Mapping[int, Callback]) -> Iterator[None]:
    """Gives the slots their functions, for the programs that this thread runs in the block."""
    token = _BOUND.set(callbacks)
    try:
        yield
    finally:
        _BOUND.reset(token)


def bound_callback(slot: int) -> Callback:
    if (callback := _BOUND.get({}).get(slot)) is None:
        raise Error("a program with a Python callback runs only through the eqsat.jit that made it")
    return callback


def _is_types(value: object) -> bool:
    return isinstance(value, tuple) and all(isinstance(each, TensorType) for each in value)


OPS = [
    Op(
        "callback",
        None,
        None,
        lambda *operands, slot, results: TupleType(results),
        (integer("slot"), Attribute("results", "tensor types", _is_types)),
        Trait.STRUCTURAL,
    ),
]
