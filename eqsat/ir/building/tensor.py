"""A value under construction, with operators, so that a decomposition reads as its algorithm."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from eqsat.ir.builder import Builder
from eqsat.ir.graph import Region
from eqsat.ir.literal import Literal
from eqsat.ir.types import Array, DType, Ints, TensorType

Operand: TypeAlias = "Tensor | complex"


def _binary(
    op: str, reflected: bool = False, **attributes: str
) -> Callable[[Tensor, Operand], Tensor]:
    def apply(x: Tensor, y: Operand) -> Tensor:
        lhs, rhs = (x.like(y), x) if reflected else (x, x.like(y))
        return lhs.op(op, rhs, **attributes)

    return apply


@dataclass(frozen=True, eq=False)
class Tensor:
    builder: Builder
    value: int

    @property
    def type(self) -> TensorType:
        return self.builder.type(self.value)

    @property
    def shape(self) -> Ints:
        return self.type.shape

    @property
    def dtype(self) -> DType:
        return self.type.dtype

    @property
    def literal(self) -> Literal | None:
        """Its value, if it is a constant."""
        node = self.builder.nodes[self.value]
        return node.attrs["value"] if node.op == "constant" else None

    def results(self, op: str, *others: Tensor, **attributes: Any) -> list[Tensor]:
        """Of `op` on this tensor and the others."""
        whole = self.builder.add(op, self.value, *(x.value for x in others), **attributes)
        return self.siblings(self.builder.results(whole))

    def op(self, op: str, *others: Tensor, **attributes: Any) -> Tensor:
        (result,) = self.results(op, *others, **attributes)
        return result

    def siblings(self, values: Iterable[int]) -> list[Tensor]:
        return [Tensor(self.builder, value) for value in values]

    def inline(self, region: Region, *others: Tensor) -> list[Tensor]:
        return self.siblings(self.builder.inline(region, [x.value for x in (self, *others)]))

    def full(self, data: Array | complex, shape: Ints = (), dtype: DType | None = None) -> Tensor:
        type = TensorType(shape, dtype or self.dtype)
        return Tensor(self.builder, self.builder.constant(Literal(type, data)))

    def table(self, array: Array) -> Tensor:
        return self.full(array, np.shape(array))

    def iota(self, axis: int, dtype: DType = DType.i64) -> Tensor:
        return Tensor(
            self.builder, self.builder.add("iota", shape=self.shape, axis=axis, dtype=dtype)
        )

    def like(self, operand: Operand) -> Tensor:
        """A number or a scalar, spread over this tensor's shape."""
        if not isinstance(operand, Tensor):
            return self.full(operand, self.shape)
        return operand if operand.shape == self.shape else operand.broadcast(self.shape, ())

    def convert(self, dtype: DType) -> Tensor:
        return self if dtype is self.dtype else self.op("convert", dtype=dtype)

    def widened(self) -> Tensor:
        """f16 and bf16 as f32."""
        return self.convert(self.dtype.accumulator)

    def reshape(self, *shape: int) -> Tensor:
        return self if shape == self.shape else self.op("reshape", shape=shape)

    def transpose(self, permutation: Iterable[int]) -> Tensor:
        order = tuple(permutation)
        return self if order == tuple(sorted(order)) else self.op("transpose", permutation=order)

    def swap_axes(self, first: int, second: int) -> Tensor:
        order = list(range(len(self.shape)))
        order[first], order[second] = order[second], order[first]
        return self.transpose(order)

    def broadcast(self, shape: Ints, axes: Iterable[int]) -> Tensor:
        return self.op("broadcast", shape=shape, axes=tuple(axes))

    def broadcast_to(self, shape: Ints) -> Tensor:
        """As NumPy does, with the last axes in line."""
        axes = range(len(shape) - len(self.shape), len(shape))
        return self if shape == self.shape else self.broadcast(shape, axes)

    def reverse(self, axes: Iterable[int]) -> Tensor:
        chosen = tuple(axes)
        return self.op("reverse", axes=chosen) if chosen else self

    def pad(self, value: Tensor, low: Ints, high: Ints) -> Tensor:
        return self.op("pad", value, low=low, high=high, interior=(0,) * len(low))

    def slice(self, axis: int, start: int, limit: int) -> Tensor:
        rank = len(self.shape)
        starts, limits = [0] * rank, list(self.shape)
        starts[axis], limits[axis] = start, limit
        return self.op("slice", start=tuple(starts), limit=tuple(limits), stride=(1,) * rank)

    def at(self, axis: int, position: int) -> Tensor:
        """Without that axis."""
        shape = list(self.shape)
        del shape[axis]
        return self.slice(axis, position, position + 1).reshape(*shape)

    def select(self, on_true: Operand, on_false: Operand) -> Tensor:
        model = on_true if isinstance(on_true, Tensor) else on_false
        assert isinstance(model, Tensor)
        return self.op("select", model.like(on_true), model.like(on_false))

    def is_nan(self) -> Tensor:
        return ~self.equals(self)

    def conjugate(self) -> Tensor:
        return self.op("real").op("complex", -self.op("imag")) if self.dtype.is_complex else self

    def __neg__(self) -> Tensor:
        return self.op("negate")

    def __invert__(self) -> Tensor:
        return self.op("not")

    def __abs__(self) -> Tensor:
        return self.op("abs")

    __add__, __sub__ = _binary("add"), _binary("subtract")
    __mul__, __truediv__ = _binary("multiply"), _binary("divide")
    __rtruediv__ = _binary("divide", reflected=True)
    __and__, __or__, __xor__ = _binary("and"), _binary("or"), _binary("xor")
    __lshift__, __rshift__ = _binary("shift_left"), _binary("shift_right_logical")
    __lt__, __gt__ = _binary("compare", direction="LT"), _binary("compare", direction="GT")
    __le__, __ge__ = _binary("compare", direction="LE"), _binary("compare", direction="GE")
    equals = _binary("compare", direction="EQ")


def stack(parts: Sequence[Tensor], axis: int) -> Tensor:
    """Along a new axis."""
    first, *others = (x.reshape(*x.shape[:axis], 1, *x.shape[axis:]) for x in parts)
    return first.op("concatenate", *others, axis=axis)


def region_of(function: Callable[..., Iterable[Tensor]], types: Iterable[TensorType]) -> Region:
    builder = Builder(types)
    parameters = (Tensor(builder, value) for value in range(len(builder.parameters)))
    return builder.finish([result.value for result in function(*parameters)])


def repeat(
    trips: int, step: Callable[..., Sequence[Tensor]], state: Sequence[Tensor], *captures: Tensor
) -> list[Tensor]:
    """The state after `step(i, *state, *captures)` for each i below `trips`."""
    if not trips:
        return list(state)
    operands = [state[0].full(0, dtype=DType.i64), *state, *captures]
    types = [operand.type for operand in operands]
    condition = region_of(lambda i, *_: [i < trips], types)
    body = region_of(lambda i, *rest: [i + 1, *step(i, *rest)], types)
    return operands[0].results("while", *operands[1:], regions=(condition, body))[1:]
