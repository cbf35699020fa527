"""Maps a region over leading batch axes, which is what `enzyme.batch` does to its callee."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from eqsat.errors import Error
from eqsat.ir.builder import Builder
from eqsat.ir.building.slicing import row_of, with_row
from eqsat.ir.building.tensor import Tensor, repeat
from eqsat.ir.graph import Node, Region
from eqsat.ir.literal import Literal
from eqsat.ir.ops import ELEMENTWISE, LINEAR_ALGEBRA
from eqsat.ir.ops.control import PREDICATE
from eqsat.ir.ops.windows import Sliding
from eqsat.ir.rewriter import map_nodes
from eqsat.ir.types import Ints, TensorType, parts_of

_ON_LAST_AXES = "reinterpret", "fft", "top_k", "barrier", *LINEAR_ALGEBRA
_REDUCTIONS = "reduce", "reduce_with", "reduce_window", "reduce_window_with"


def inline_batched(builder: Builder, region: Region, arguments: Sequence[int], batch: Ints) -> Ints:
    return _Batcher(builder, batch).inline(region, arguments)


def batched_attributes(node: Node, batch: Ints) -> dict[str, Any] | None:
    """Those with which the op does a whole batch at once, if there are any.

    Every operand gets the batch axes, except for a padding value and an initial value.
    """
    attrs, shape = dict(node.attrs), batch + parts_of(node.type)[0].shape
    leading, zeros, ones = tuple(range(len(batch))), (0,) * len(batch), (1,) * len(batch)

    def shifted(axes: Ints) -> Ints:
        return tuple(axis + len(batch) for axis in axes)

    match node.op:
        case "concatenate" | "sort":
            attrs["axis"] += len(batch)
        case "reverse" | "reduce" | "reduce_with":
            attrs["axes"] = shifted(attrs["axes"])
        case "iota":
            attrs |= {"shape": shape, "axis": attrs["axis"] + len(batch)}
        case "transpose":
            attrs["permutation"] = leading + shifted(attrs["permutation"])
        case "reshape":
            attrs["shape"] = shape
        case "broadcast":
            attrs |= {"shape": shape, "axes": leading + shifted(attrs["axes"])}
        case "slice":
            attrs["start"] = zeros + attrs["start"]
            attrs["limit"] = batch + attrs["limit"]
            attrs["stride"] = ones + attrs["stride"]
        case "pad":
            attrs = {name: zeros + widths for name, widths in attrs.items()}
        case "reduce_window" | "reduce_window_with":
            attrs |= vars(Sliding.of(attrs).with_more_axes(len(batch), 0))
        case "dot":
            attrs["batch"] = tuple(leading + shifted(axes) for axes in attrs["batch"])
            attrs["contract"] = tuple(map(shifted, attrs["contract"]))
        case op if op not in ELEMENTWISE and op not in _ON_LAST_AXES:
            return None
    return attrs


def shared_operands(node: Node) -> int:
    """How many of its last operands are scalars that a whole batch has to share."""
    return len(node.operands) // 2 if node.op == "pad" or node.op in _REDUCTIONS else 0


class _Batcher:
    def __init__(self, builder: Builder, batch: Ints) -> None:
        self.builder = builder
        self.batch = batch
        self.leading = tuple(range(len(batch)))

    def inline(self, region: Region, arguments: Sequence[int]) -> Ints:
        def batched(_: int, node: Node, operands: Ints) -> int | list[int]:
            made = self._node(region, node, list(operands))
            return made[0] if isinstance(node.type, TensorType) else list(made)

        return map_nodes(region, arguments, batched)

    def _shifted(self, axes: Ints) -> Ints:
        return tuple(axis + len(self.batch) for axis in axes)

    def _node(self, region: Region, node: Node, operands: list[int]) -> Ints:
        if node.has_effects:
            raise Error("cannot batch an op that is not modelled")
        if not parts_of(node.type):
            return ()
        # Every instance runs every branch and trip, and a loop that it never asked for may not end.
        if any(map(has_loop, node.attrs.regions)):
            return self._one_by_one(node, operands)
        match node.op:
            case "constant":
                return (self._repeated(node.attrs["value"], self.batch + node.tensor.shape),)
            case "reduce" if (init := region.nodes[node.operands[1]]).op == "constant":
                attrs = {**node.attrs, "axes": self._shifted(node.attrs["axes"])}
                start = self.builder.constant(init.attrs["value"])
                return (self.builder.add("reduce", operands[0], start, **attrs),)
            case "if":
                return self._branch(node, operands)
            case "while":
                return self._loop(node, operands)
        if shared_operands(node) or (batched := batched_attributes(node, self.batch)) is None:
            return self._one_by_one(node, operands)
        return self.builder.results(self.builder.add(node.op, *operands, **batched))

    def _one_by_one(self, node: Node, operands: list[int]) -> Ints:
        size, rank = math.prod(self.batch), len(self.batch)
        stacks = [Tensor(self.builder, operand) for operand in operands]
        stacks = [x.reshape(size, *x.shape[rank:]) for x in stacks]
        types = parts_of(node.type)

        def step(i: Tensor, *state: Tensor) -> list[Tensor]:
            first, *others = (row_of(x, i) for x in state[len(types) :])
            results = zip(state, first.results(node.op, *others, **node.attrs), strict=False)
            return [with_row(x, i, row) for x, row in results]

        blank = [stacks[0].full(0, (size, *type.shape), type.dtype) for type in types]
        return tuple(
            x.reshape(*self.batch, *x.shape[1:]).value for x in repeat(size, step, blank, *stacks)
        )

    def _repeated(self, value: Literal, shape: Ints) -> int:
        if value.is_splat:
            return self.builder.constant(Literal(value.type.with_shape(shape), value.data))
        axes = self._shifted(tuple(range(value.type.rank)))
        return self.builder.add("broadcast", self.builder.constant(value), shape=shape, axes=axes)

    def _spread(self, per_instance: int, like: int) -> int:
        shape = self.builder.type(like).shape
        return self.builder.add("broadcast", per_instance, shape=shape, axes=self.leading)

    def _choose(self, predicate: int, on_true: Sequence[int], on_false: Sequence[int]) -> Ints:
        return tuple(
            self.builder.add("select", self._spread(predicate, yes), yes, no)
            for yes, no in zip(on_true, on_false, strict=True)
        )

    def _branch(self, node: Node, operands: list[int]) -> Ints:
        predicate, *captures = operands
        return self._choose(predicate, *(self.inline(r, captures) for r in node.attrs.regions))

    def _loop(self, node: Node, operands: list[int]) -> Ints:
        """Runs until every instance has finished; those that are done keep their state."""
        condition, body = node.attrs.regions
        types = [self.builder.type(operand) for operand in operands]
        state = range(len(types))

        test = _Batcher(Builder(types), self.batch)
        (running,) = test.inline(condition, state)
        none = test.builder.constant(Literal(PREDICATE, False))
        any_running = test.builder.add("reduce", running, none, axes=self.leading, combiner="or")

        step = _Batcher(Builder(types), self.batch)
        (running,) = step.inline(condition, state)
        stepped = step._choose(running, step.inline(body, state), state[: len(body.results)])

        regions = test.builder.finish([any_running]), step.builder.finish(stepped)
        return self.builder.add_with_regions("while", operands, regions)


def has_loop(region: Region) -> bool:
    own = any(node.op == "while" for node in region.nodes)
    return own or any(map(has_loop, region.inner_regions()))
