"""Restates reductions so that it does not matter how often their initial value enters.

In the IR it enters once. StableHLO lets it enter any number of times, and XLA does add it to each
partial sum, skips it in padding, and drops it from a reduction of one element. So
`reduce(x, 1000, add)` is printed as `1000 + reduce(x, -0.0, add)`. An initial value `c` with
`body(c, c) = c` stays, and each form here has such a one, so printing again changes nothing.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import TypeAlias

from eqsat.ir.axes import other_axes, pick
from eqsat.ir.builder import Builder
from eqsat.ir.building.batching import inline_batched
from eqsat.ir.building.constants import Constants
from eqsat.ir.building.reductions import identity
from eqsat.ir.building.tensor import Tensor, region_of, repeat
from eqsat.ir.graph import Node, Region
from eqsat.ir.literal import Literal
from eqsat.ir.ops.contraction import COMBINERS, identity_of
from eqsat.ir.ops.layout import dilated
from eqsat.ir.ops.windows import Sliding
from eqsat.ir.rewriter import map_nodes
from eqsat.ir.types import DType, Ints, TensorType, parts_of
from eqsat.reference.folding import fold

Tensors: TypeAlias = Sequence[Tensor]

_IDEMPOTENT = ("maximum", "minimum", "and", "or")


def with_neutral_initial_values(region: Region) -> Region:
    """Of the region's own nodes; the printer comes back for those of nested regions."""
    if not any(node.op in _RESTATED for node in region.nodes):
        return region
    builder = Builder(region.parameters)
    constants = Constants(builder, fold)

    def restated(_: int, node: Node, operands: Ints) -> int | list[int]:
        if node.op in _RESTATED:
            tensors = [Tensor(builder, operand) for operand in operands]
            split = -len(parts_of(node.type))
            inputs, inits = tensors[:split], tensors[split:]
            if _is_ambiguous(node, inputs[0], [constants.value_of(x.value) for x in inits]):
                results = [x.value for x in _RESTATED[node.op](node, inputs, inits)]
                return results[0] if isinstance(node.type, TensorType) else results
        return builder.copy(node, operands)

    return builder.finish(map_nodes(region, range(len(region.parameters)), restated))


def combining(combiner: str, scalar: TensorType) -> Region:
    """The body that an op's `combiner` stands for."""
    return region_of(lambda a, b: [b if combiner == "replace" else a.op(combiner, b)], [scalar] * 2)


def _body(node: Node) -> Region:
    if node.attrs.regions:
        return node.attrs.regions[-1]
    return combining(node.attrs["combiner"], node.tensor.with_shape(()))


def _combiner(node: Node) -> str | None:
    """The op that is the whole body, if there is one."""
    body = _body(node)
    last = body.nodes[body.results[0]]
    is_whole = len(body.results) == 1 and sorted(last.operands) == [0, 1]
    return last.op if is_whole and last.op in COMBINERS else None


def _is_ambiguous(node: Node, x: Tensor, inits: Sequence[Literal | None]) -> bool:
    combiner, size = _combiner(node), parts_of(node.type)[0].size
    if not size or not x.type.size:
        return False
    if combiner and (init := inits[0]):
        is_zero_sum = combiner == "add" and init.data == 0
        if is_zero_sum or init == identity_of(combiner, x.dtype):
            return False
    if node.op == "select_and_scatter" and not combiner:
        return False  # only StableHLO makes one, and it is printed as it was written
    is_one_element = node.op in ("reduce", "reduce_with") and size == x.type.size
    return is_one_element or not _is_fixed_point(_body(node), inits)


def _is_fixed_point(body: Region, inits: Sequence[Literal | None]) -> bool:
    """Whether body(inits, inits) = inits. None stands for any value."""
    builder = Builder(body.result_types)
    constants = Constants(builder, fold)
    starts = [builder.constant(init) if init else at for at, init in enumerate(inits)]

    def simplified(_: int, node: Node, operands: Ints) -> int:
        picks_one = node.op in _IDEMPOTENT or node.op == "select"
        if picks_one and operands[-1] == operands[-2]:
            return operands[-1]
        return builder.copy(node, operands)

    return all(
        result == start or (init and init == constants.value_of(result))
        for result, start, init in zip(
            map_nodes(body, starts * 2, simplified), starts, inits, strict=True
        )
    )


def _applied(body: Region, totals: Tensors, elements: Tensors) -> list[Tensor]:
    first = elements[0]
    operands = [x.value for x in (*map(first.like, totals), *elements)]
    return first.siblings(inline_batched(first.builder, body, operands, first.shape))


def _reduce(node: Node, inputs: Tensors, inits: Tensors) -> Tensors:
    x, init, combiner = inputs[0].widened(), inits[0].widened(), node.attrs["combiner"]
    total = x.op("reduce", identity(combiner, x), **node.attrs)
    return [total.like(init).op(combiner, total).convert(node.tensor.dtype)]


def _reduce_window(node: Node, inputs: Tensors, inits: Tensors) -> Tensors:
    init, combiner, rank = inits[0].widened(), node.attrs["combiner"], node.tensor.rank
    x = _padded(inputs[0].widened(), init, Sliding.of(node.attrs))
    unpadded = {"low": (0,) * rank, "high": (0,) * rank, "base_dilation": (1,) * rank}
    total = x.op("reduce_window", identity(combiner, x), **{**node.attrs, **unpadded})
    return [total.like(init).op(combiner, total).convert(node.tensor.dtype)]


def _padded(x: Tensor, init: Tensor, sliding: Sliding) -> Tensor:
    interior = tuple(step - 1 for step in sliding.base_dilation)
    if not any(sliding.low + sliding.high + interior):
        return x
    return x.op("pad", init, low=sliding.low, high=sliding.high, interior=interior)


def _select_and_scatter(node: Node, inputs: Tensors, inits: Tensors) -> Tensors:
    (x, source), combiner = inputs, str(_combiner(node))
    total = x.op(node.op, source, identity(combiner, x), **node.attrs)
    return [total.like(inits[0]).op(combiner, total)]


def _reduce_with(node: Node, inputs: Tensors, inits: Tensors) -> Tensors:
    """The initial values become the first elements, and a flag gives the body an identity."""
    body, axes, number = _body(node), tuple(sorted(node.attrs["axes"])), len(inputs)
    kept, shape = other_axes(len(inputs[0].shape), axes), parts_of(node.type)[0].shape
    length = math.prod(pick(inputs[0].shape, axes))
    if length == 1:
        return _applied(body, inits, [x.reshape(*shape) for x in inputs])

    def skipping_absent(*both: Tensor) -> list[Tensor]:
        (*totals, has_total), (*elements, has_element) = both[: number + 1], both[number + 1 :]
        choices = zip(totals[0].inline(body, *totals[1:], *elements), totals, elements, strict=True)
        results = [has_total.select(has_element.select(c, a), b) for c, a, b in choices]
        return [*results, has_total | has_element]

    rows = [x.transpose(kept + axes).reshape(*shape, length) for x in inputs]
    first, *others = (
        init.broadcast((*shape, 1), ()).op("concatenate", row, axis=len(shape))
        for init, row in zip(inits, rows, strict=True)
    )
    present = first.full(True, first.shape, DType.i1)
    absent = [*(init.full(0) for init in inits), present.full(False)]
    regions = (region_of(skipping_absent, [x.type for x in absent * 2]),)
    return first.results(node.op, *others, present, *absent, axes=(len(shape),), regions=regions)[
        :number
    ]


def _reduce_window_with(node: Node, inputs: Tensors, inits: Tensors) -> Tensors:
    """A loop over the offsets within a window."""
    sliding, shape, number = Sliding.of(node.attrs), parts_of(node.type)[0].shape, len(inputs)
    spans, zeros = tuple(map(dilated, shape, sliding.stride)), (0,) * len(shape)

    def step(offset: Tensor, *state: Tensor) -> Tensors:
        starts = [
            (offset / math.prod(sliding.window[axis + 1 :])).op("remainder", offset.like(extent))
            * sliding.window_dilation[axis]
            for axis, extent in enumerate(sliding.window)
        ]
        sources = [
            Tensor(x.builder, x.builder.constant(literal)) if literal else x
            for x, literal in zip(state[number:], small, strict=True)
        ]
        boxes = (x.op("dynamic_slice", *starts, sizes=spans) for x in sources)
        elements = [x.op("slice", start=zeros, limit=spans, stride=sliding.stride) for x in boxes]
        return _applied(_body(node), state[:number], elements)

    padded = [_padded(x, init, sliding) for x, init in zip(inputs, inits, strict=True)]
    # The reader would copy these into the body, and then print another text.
    small = [Constants(x.builder, fold).written_in(x.value) for x in padded]
    totals = [init.broadcast(shape, ()) for init in inits]
    return repeat(math.prod(sliding.window), step, totals, *padded)


_RESTATED: dict[str, Callable[[Node, Tensors, Tensors], Tensors]] = {
    "reduce": _reduce,
    "reduce_window": _reduce_window,
    "reduce_with": _reduce_with,
    "reduce_window_with": _reduce_window_with,
    "select_and_scatter": _select_and_scatter,
}
