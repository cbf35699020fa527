"""The interface of operand samplers, which draw attributes and operand types for a result type."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from eqsat.checking.choices import Choices
from eqsat.ir.types import DType, Ints, TensorType

T = TypeVar("T")


@dataclass
class OpDraft:
    """One op of a pattern, as its `OperandSampler` sees it. An ill-typed draw is retried."""

    op: str
    result: TensorType
    known: Sequence[TensorType | None]  # the operands whose type is already settled
    choices: Choices
    settle: Callable[[str, Any], Any]  # an attribute's value, given a proposal or None
    part: int = 0  # which of several results `result` is
    dtypes: frozenset[DType] = frozenset(DType)  # a bound on those that all its operands allow
    attributes: dict[str, Any] = field(default_factory=dict)

    def attribute(self, name: str, proposal: T) -> T:
        """Sets an attribute to `proposal`, overridden where the pattern dictates a value."""
        value: T = self.settle(name, proposal)
        self.attributes[name] = value
        return value

    def dictated(self, name: str) -> Any:
        return self.settle(name, None)

    def known_shape(self, operand: int) -> Ints | None:
        type = self.known[operand]
        return type.shape if type else None

    def shaped(self, *shapes: Sequence[int]) -> list[TensorType]:
        return [self.result.with_shape(tuple(shape)) for shape in shapes]


OperandSampler = Callable[[OpDraft], list[TensorType]]


def placed(*groups: tuple[Sequence[int], Sequence[int]]) -> Ints:
    """The shape that has, for each pair of axes and extents, those extents at those axes."""
    extents = {axis: n for axes, shape in groups for axis, n in zip(axes, shape, strict=True)}
    return tuple(extents[axis] for axis in range(len(extents)))


def columns(rows: Sequence[Sequence[int]], width: int) -> list[Ints]:
    return [tuple(row[i] for row in rows) for i in range(width)]
