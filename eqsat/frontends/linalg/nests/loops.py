"""A nest of loops run all at once: a scalar of its body is a tensor with an axis for each loop."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from eqsat.frontends.linalg.nests.affine import Expression, Linear
from eqsat.frontends.linalg.splats import filled, uniform
from eqsat.ir.axes import other_axes, pick
from eqsat.ir.builder import Builder
from eqsat.ir.building.slicing import sliced
from eqsat.ir.building.tensor import Tensor, stack
from eqsat.ir.literal import Literal
from eqsat.ir.types import DType, Ints, TensorType


@dataclass(frozen=True)
class Varying:
    """A scalar that changes with these loops alone, or else a whole tensor that stays the same."""

    tensor: Tensor
    loops: Ints = ()


# An index stays a formula for as long as it can, since reading at one may be a mere slice.
Value: TypeAlias = Varying | Expression


@dataclass(frozen=True)
class Loops:
    builder: Builder
    extents: Ints

    def over(self, value: Value, loops: Ints) -> Tensor:
        """With one axis for each of `loops`, which may leave out those of one trip."""
        value = self.varying(value)
        shape = pick(self.extents, loops)
        if not value.loops:
            return filled(value.tensor, shape)
        own = [loop for loop in value.loops if loop in loops]
        x = value.tensor.reshape(*pick(self.extents, own))
        if len(own) == len(loops):
            return x.transpose(map(own.index, loops))
        return x.broadcast(shape, map(loops.index, own))

    def varying(self, value: Value) -> Varying:
        if isinstance(value, Varying):
            return value
        type = TensorType(pick(self.extents, value.loops), DType.i64)
        like = Tensor(self.builder, self.builder.constant(Literal(type, 0)))
        indices = {loop: like.iota(axis) for axis, loop in enumerate(value.loops)}
        return Varying(value.evaluate(indices, like), value.loops)

    def map(self, function: Callable[..., Tensor], *values: Value) -> Varying:
        """`function` is elementwise."""
        loops = _joined(value.loops for value in values)
        return Varying(function(*(self.over(value, loops) for value in values)), loops)

    def bounds(self, index: Linear) -> tuple[int, int]:
        """The least and the greatest of its values."""
        pairs = zip(index.loops, index.steps, strict=True)
        ends = [step * (self.extents[loop] - 1) for loop, step in pairs]
        low, high = (sum(side(0, end) for end in ends) for side in (min, max))
        return index.offset + low, index.offset + high

    def read(self, x: Tensor, indices: Sequence[Value]) -> Varying:
        """The element at these indices, which are clamped to the tensor."""
        if scalar := uniform(x):
            return Varying(scalar)
        uses = Counter(loop for index in indices for loop in index.loops)
        ranges = list(map(range, x.shape))
        kept: list[int] = []  # the axes that are left once those with a constant index are gone
        gathered: list[int] = []  # positions in `kept`
        for axis, index in enumerate(indices):
            if isinstance(index, Linear) and sum(uses[loop] for loop in index.loops) <= 1:
                low, high = self.bounds(index)
                if low >= 0 and high < x.shape[axis]:
                    (step,) = index.steps or (1,)
                    ranges[axis] = range(low, high + 1, abs(step))[:: 1 if step > 0 else -1]
                    kept += [axis] * len(index.loops)
                    continue
            gathered.append(len(kept))
            kept.append(axis)
        x = sliced(x, ranges)
        x = x.reshape(*pick(x.shape, kept))
        return self._gather(x, [indices[axis] for axis in kept], tuple(gathered))

    def _gather(self, x: Tensor, indices: Sequence[Value], axes: Ints) -> Varying:
        """Each of the other axes runs with a loop of its own."""
        whole = tuple(indices[axis].loops[0] for axis in other_axes(len(indices), axes))
        if not axes:
            return Varying(x, whole)
        loops = _joined(indices[axis].loops for axis in axes)
        result = x.op(
            "gather",
            stack([self.over(indices[axis], loops) for axis in axes], len(loops)),
            window=tuple(range(len(loops), len(loops + whole))),
            collapsed=axes,
            batch=((), ()),
            index_map=axes,
            index_axis=len(loops),
            sizes=tuple(1 if axis in axes else extent for axis, extent in enumerate(x.shape)),
        )
        return Varying(result, loops + whole)


def _joined(orders: Iterable[Ints]) -> Ints:
    distinct = set(filter(None, orders))
    return distinct.pop() if len(distinct) == 1 else tuple(sorted(set().union(*distinct)))
