"""A sequence whose length is known while reading, so that the IR sees only its tensors."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import TypeAlias

from eqsat.errors import Error
from eqsat.ir.building.tensor import Tensor
from eqsat.ir.types import DType


@dataclass(frozen=True)
class TensorSequence:
    dtype: DType
    items: tuple[Tensor, ...]

    def __post_init__(self) -> None:
        for x in self.items:
            if x.dtype is not self.dtype:
                raise Error(f"a sequence of {self.dtype} cannot hold a {x.type}")


Data: TypeAlias = Tensor | TensorSequence


def flattened(values: Iterable[Data]) -> list[Tensor]:
    """The tensors that stand for these values as the operands or results of a region."""
    return [x for value in values for x in ([value] if isinstance(value, Tensor) else value.items)]


def regrouped(tensors: Iterable[Tensor], models: Iterable[Data]) -> list[Data]:
    """The inverse of `flattened(models)`, with other tensors."""
    rest = iter(tensors)
    return [
        next(rest)
        if isinstance(model, Tensor)
        else TensorSequence(model.dtype, tuple(islice(rest, len(model.items))))
        for model in models
    ]


def sequence_lengths(values: Iterable[Data]) -> list[int | None]:
    """None for a tensor."""
    return [None if isinstance(value, Tensor) else len(value.items) for value in values]


def only_tensors(values: Sequence[Data], role: str) -> list[Tensor]:
    if any(isinstance(value, TensorSequence) for value in values):
        raise Error(f"{role} must be tensors, but one is a sequence")
    return flattened(values)
