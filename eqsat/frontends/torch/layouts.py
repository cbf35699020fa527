"""The shapes and strides that PyTorch traced, at the sizes of one call."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch

from eqsat.errors import Error
from eqsat.ir.axes import inverse, pick
from eqsat.ir.types import DType, Ints, TensorType

_ELEMENT_TYPES = "i1 i8 i16 i32 i64 ui8 f16 bf16 f32 f64"
TORCH_TYPES = {
    DType[name]: getattr(torch, DType[name].numpy_name) for name in _ELEMENT_TYPES.split()
}
DTYPES = {theirs: ours for ours, theirs in TORCH_TYPES.items()}
_SYMBOLIC = torch.SymInt, torch.SymFloat, torch.SymBool


@dataclass(frozen=True)
class Layout:
    type: TensorType
    strides: Ints

    @cached_property
    def order(self) -> Ints:
        """The axes from the outermost in memory to the innermost. Those of extent 1 stay put."""
        shape = self.type.shape
        long = [axis for axis, extent in enumerate(shape) if extent > 1]
        by_stride = iter(sorted(long, key=lambda axis: -self.strides[axis]))
        return tuple(next(by_stride) if axis in long else axis for axis in range(len(shape)))

    @cached_property
    def stored(self) -> TensorType:
        """The type with its axes in that order, as native code takes and gives it."""
        return self.type.with_shape(pick(self.type.shape, self.order))

    @cached_property
    def dense_strides(self) -> Ints:
        """The strides without gaps or overlap. They are `strides` if those have none."""
        strides, step = [], 1
        for extent, stride in reversed(
            [*zip(self.stored.shape, pick(self.strides, self.order), strict=True)]
        ):
            strides.append(step if extent > 1 else stride)
            step *= max(1, extent)
        return pick(strides[::-1], inverse(self.order))

    @property
    def is_dense(self) -> bool:
        return self.strides == self.dense_strides


class OpenSizes:
    """The symbols of a graph with dynamic shapes, and where each shows in its arguments."""

    def __init__(self, placeholders: Sequence[Any]) -> None:
        self._readers: dict[Any, tuple[int, Callable[[Any], int]]] = {}
        for position, node in enumerate(placeholders):
            for size, read in _sizes_in(node.meta.get("val")):
                if isinstance(size, torch.SymInt) and size.node.expr.is_Symbol:
                    self._readers.setdefault(size.node.expr, (position, read))

    def of(self, arguments: Sequence[Any]) -> Ints:
        return tuple([read(arguments[position]) for position, read in self._readers.values()])

    def bound(self, sizes: Ints) -> Traced:
        return Traced(dict(zip(self._readers, sizes, strict=True)))


def _sizes_in(value: Any) -> Iterator[tuple[Any, Callable[[Any], int]]]:
    if not isinstance(value, torch.Tensor):
        yield value, int
    elif value.layout is torch.strided:
        for method in (torch.Tensor.size, torch.Tensor.stride):
            for axis, size in enumerate(method(value)):
                yield size, _reader(method, axis)


def _reader(method: Callable[[Any, int], int], axis: int) -> Callable[[Any], int]:
    return lambda x: method(x, axis)


class Traced:
    """What PyTorch inferred for each node, with the symbols replaced by these sizes."""

    def __init__(self, sizes: dict[Any, int]) -> None:
        import sympy

        self._sizes = {symbol: sympy.Integer(size) for symbol, size in sizes.items()}
        self._known: dict[Any, Any] = {}

    def __getitem__(self, node: Any) -> Any:
        """A layout, a number, None or a tuple of those. An `Error` if eqsat cannot hold it."""
        if node not in self._known:
            if "val" not in node.meta:
                raise Error("PyTorch gives no type for it")
            self._known[node] = self._concrete(node.meta["val"])
        return self._known[node]

    def is_number(self, node: Any) -> bool:
        """Whether the node is a number that follows from the sizes."""
        try:
            return isinstance(self[node], int | float)
        except Error:
            return False

    def _concrete(self, value: Any) -> Any:
        if isinstance(value, tuple | list):
            return tuple(map(self._concrete, value))
        if isinstance(value, _SYMBOLIC):
            if (number := value.node.expr.xreplace(self._sizes)).free_symbols:
                raise Error("a size or a number depends on data")
            return value.node.pytype(number)
        if value is None or isinstance(value, int | float):
            return value
        if not isinstance(value, torch.Tensor):
            raise Error(f"eqsat has no {type(value).__name__}")
        if value.device.type != "cpu" or value.layout is not torch.strided or value.is_nested:
            raise Error("eqsat has only strided tensors on the CPU")
        if value.dtype not in DTYPES:
            raise Error(f"is not translated for {value.dtype}")
        tensor = TensorType(self._concrete(value.shape), DTYPES[value.dtype])
        return Layout(tensor, self._concrete(value.stride()))
