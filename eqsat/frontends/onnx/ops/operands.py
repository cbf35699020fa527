"""Axes and options, as ONNX's ops have them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias, TypeVar

from eqsat.errors import Error
from eqsat.frontends.onnx.scope import GraphScope
from eqsat.ir.axes import check_axes
from eqsat.ir.building.tensor import Tensor
from eqsat.ir.types import Array, Ints

Floats: TypeAlias = tuple[float, ...]
Table: TypeAlias = dict[str, Callable[..., Any]]
_Choice = TypeVar("_Choice")


def axes_in(rank: int, axes: Iterable[int]) -> Ints:
    """Negative ones count from the end."""
    found = tuple(axis + rank if -rank <= axis < 0 else axis for axis in axes)
    check_axes("axes", found, rank)
    return found


def axis_of(x: Tensor, axis: int) -> int:
    return axes_in(len(x.shape), [axis])[0]


def choose(attribute: str, value: str, choices: Mapping[str, _Choice]) -> _Choice:
    if value not in choices:
        raise Error(f"{attribute} {value!r} is not supported, only {', '.join(choices)}")
    return choices[value]


def values_for_size(scope: GraphScope, x: Tensor) -> Array:
    """The elements of an input on which the size of the op's result depends."""
    if (array := scope.computed(x)) is None:
        raise Error("the size of its result depends on data")
    return array


def move_axis(x: Tensor, source: int, target: int) -> Tensor:
    order = list(range(len(x.shape)))
    order.insert(axis_of(x, target), order.pop(axis_of(x, source)))
    return x.transpose(order)
