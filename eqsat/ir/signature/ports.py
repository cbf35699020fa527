"""The declared inputs and outputs of a program."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from eqsat.errors import Error
from eqsat.ir.types import Ints, TensorType


class Port(NamedTuple):
    """An input or an output. An open size is its name, or None; so is an open rank or dtype."""

    name: str
    shape: tuple[int | str | None, ...] | None
    dtype: np.dtype[Any] | None

    @property
    def is_open(self) -> bool:
        return self.shape is None or not all(isinstance(size, int) for size in self.shape)

    def check(self, shape: Ints) -> None:
        declared = shape if self.shape is None else self.shape
        pairs = zip(declared, shape, strict=False)
        if len(declared) != len(shape) or any(a != b for a, b in pairs if isinstance(a, int)):
            raise Error(f"argument '{self.name}' must have the shape {declared}, got {shape}")


class Interface(NamedTuple):
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]

    @property
    def is_open(self) -> bool:
        return any(port.is_open for port in self.inputs)


def ports_of(types: Sequence[TensorType], names: Sequence[str], prefix: str) -> tuple[Port, ...]:
    """The ports are numbered after `prefix`, unless there is a name for each."""
    if len(names) != len(types):
        names = [f"{prefix}{number}" for number in range(len(types))]
    return tuple(Port(n, t.shape, t.dtype.numpy) for n, t in zip(names, types, strict=True))
