"""Maps a region over leading batch axes, which is what `enzyme.batch` does to its callee."""

from __future__ import annotations

from collections.abc import Sequence

from eqsat.errors import Error
from eqsat.ir.builder import Builder
from eqsat.ir.graph import Node, Region
from eqsat.ir.literal import Literal
from eqsat.ir.ops import ELEMENTWISE
from eqsat.ir.ops.contraction import identity_of
from eqsat.ir.ops.control import PREDICATE
from eqsat.ir.types import Ints


def inline_batched(builder: Builder, region: Region, arguments: Sequence[int], batch: Ints) -> Ints:
    return _Batcher(builder, batch).inline(region, arguments)


class _Batcher:
    def __init__(self, builder: Builder, batch: Ints) -> None:
        self.builder = builder
        self.batch = batch
        self.leading = tuple(range(len(batch)))

    def inline(self, region: Region, arguments: Sequence[int]) -> Ints:
        values: list[Ints] = [(argument,) for argument in arguments]
        for node in region.nodes[len(arguments) :]:
            operands = [part for operand in node.operands for part in values[operand]]
            if node.op == "project":
                values.append((operands[node.attrs["index"]],))
            elif node.op == "if":
                values.append(self._branch(node, operands))
            elif node.op == "while":
                values.append(self._loop(node, operands))
            else:
                values.append((self._tensor_op(region, node, operands),))
        return tuple(values[result][0] for result in region.results)

    def _shifted(self, axes: Ints) -> Ints:
        return tuple(axis + len(self.batch) for axis in axes)

    def _tensor_op(self, region: Region, node: Node, operands: list[int]) -> int:
        attrs, shape = dict(node.attrs), self.batch + node.tensor.shape
        match node.op:
            case "constant":
                return self._repeated(attrs["value"], shape)
            case "reduce":
                return self._reduce(node, region.nodes[node.operands[1]], *operands)
            case "iota":
                attrs |= {"shape": shape, "axis": attrs["axis"] + len(self.batch)}
            case "transpose":
                attrs["permutation"] = self.leading + self._shifted(attrs["permutation"])
            case "reshape":
                attrs["shape"] = shape
            case "broadcast":
                attrs |= {"shape": shape, "axes": self.leading + self._shifted(attrs["axes"])}
            case "slice":
                attrs["start"] = (0,) * len(self.batch) + attrs["start"]
                attrs["limit"] = self.batch + attrs["limit"]
                attrs["stride"] = (1,) * len(self.batch) + attrs["stride"]
            case "dot":
                attrs["batch"] = tuple(self.leading + self._shifted(a) for a in attrs["batch"])
                attrs["contract"] = tuple(map(self._shifted, attrs["contract"]))
            case op if op not in ELEMENTWISE:
                raise Error(f"cannot batch {op}")
        return self.builder.add(node.op, *operands, **attrs)

    def _repeated(self, value: Literal, shape: Ints) -> int:
        if value.is_splat:
            return self.builder.constant(Literal(value.type.with_shape(shape), value.data))
        axes = self._shifted(tuple(range(value.type.rank)))
        return self.builder.add("broadcast", self.builder.constant(value), shape=shape, axes=axes)

    def _spread(self, per_instance: int, like: int) -> int:
        shape = self.builder.type(like).shape
        return self.builder.add("broadcast", per_instance, shape=shape, axes=self.leading)

    def _reduce(self, node: Node, unbatched_init: Node, x: int, init: int) -> int:
        combiner, axes = node.attrs["combiner"], self._shifted(node.attrs["axes"])
        shared = unbatched_init.op == "constant"
        start = (
            unbatched_init.attrs["value"] if shared else identity_of(combiner, node.tensor.dtype)
        )
        total = self.builder.add(
            "reduce", x, self.builder.constant(start), axes=axes, combiner=combiner
        )
        return total if shared else self.builder.add(combiner, self._spread(init, total), total)

    def _choose(self, predicate: int, on_true: Sequence[int], on_false: Sequence[int]) -> Ints:
        return tuple(
            self.builder.add("select", self._spread(predicate, yes), yes, no)
            for yes, no in zip(on_true, on_false, strict=True)
        )

    def _branch(self, node: Node, operands: list[int]) -> Ints:
        predicate, *captures = operands
        if any(map(_has_loop, node.attrs.regions)):
            # Every instance runs both branches, and a loop that it never asked for may not end.
            raise Error("cannot batch a loop inside a branch")
        return self._choose(predicate, *(self.inline(r, captures) for r in node.attrs.regions))

    def _loop(self, node: Node, operands: list[int]) -> Ints:
        """Runs until every instance has finished; those that are done keep their state."""
        condition, body = node.attrs.regions
        if _has_loop(body):
            raise Error("cannot batch a loop inside a loop")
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


def _has_loop(region: Region) -> bool:
    own = any(node.op == "while" for node in region.nodes)
    return own or any(map(_has_loop, region.inner_regions()))
