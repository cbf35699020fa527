"""Does an op for all trips at once. What all trips share is computed once, and is not repeated."""

from __future__ import annotations

from collections.abc import Sequence

from eqsat.ir.builder import Builder
from eqsat.ir.building.batching import batched_attributes, has_loop, shared_operands
from eqsat.ir.building.tensor import Tensor
from eqsat.ir.graph import Node, Region
from eqsat.ir.ops import VIEWS
from eqsat.ir.redundancy import without_redundancy
from eqsat.ir.rewriter import map_nodes
from eqsat.ir.types import MAX_RANK, Ints, TensorType, parts_of
from eqsat.optimizer.offers.loops.vectorizing.lanes import Known, Lanes, Unbatchable
from eqsat.optimizer.offers.loops.vectorizing.products import with_shared_matrix
from eqsat.optimizer.offers.loops.vectorizing.windows import Windows

_MOST_ELEMENTS = 1 << 48


class Vectorizer:
    """Raises `Unbatchable` where it fails."""

    def __init__(self, builder: Builder, count: int) -> None:
        self.builder = builder
        self.count = count
        self.known = Known(builder.nodes)

    def inline(self, region: Region, arguments: Sequence[Lanes]) -> tuple[Lanes, ...]:
        def lifted(_: int, node: Node, operands: tuple[Lanes, ...]) -> Lanes | list[Lanes]:
            results = self.apply(node, list(operands))
            return results[0] if isinstance(node.type, TensorType) else results

        return map_nodes(region, arguments, lifted)

    def apply(self, node: Node, operands: list[Lanes]) -> list[Lanes]:
        """Each result of `node`, which is no projection."""
        if node.has_effects or node.op in ("barrier", "effect"):
            raise Unbatchable
        if not any(operand.varies for operand in operands):
            whole = self.builder.copy(node, tuple(operand.tensor.value for operand in operands))
            return [Lanes(Tensor(self.builder, value)) for value in self.builder.results(whole)]
        self.check_types(*parts_of(node.type), *(operand.tensor.type for operand in operands))
        first, *others = operands
        match node.op:
            case "select" if (choice := self.decided(first)) is not None:
                return [others[0 if choice else 1]]
            case "dynamic_slice":
                return [self.windows(first, others, node.tensor.shape).read(first)]
            case "dynamic_update_slice":
                return [Lanes(self._updated(*operands), True)]
            case "gather" | "scatter":
                return [Lanes(self._indexed(node, *operands), True)]
            case "while":
                return self._loop(node, operands)
            case "if" | "case":
                return self._branch(node, first, others)
        if product := with_shared_matrix(node, operands):
            return [Lanes(product, True)]
        own = len(operands) - shared_operands(node)
        attrs = batched_attributes(node, (self.count,))
        if attrs is None or any(operand.varies for operand in operands[own:]):
            raise Unbatchable
        x, *rest = (x.spread(self.count) if at < own else x.tensor for at, x in enumerate(operands))
        return [Lanes(result, True) for result in x.results(node.op, *rest, **attrs)]

    def check_types(self, *types: TensorType) -> None:
        """Each must have elements, and room for more axes."""
        for type in types:
            if not 0 < type.size * self.count <= _MOST_ELEMENTS or type.rank + 2 > MAX_RANK:
                raise Unbatchable

    def windows(self, x: Lanes, starts: Sequence[Lanes], sizes: Ints) -> Windows:
        return Windows(self.known, self.count, x.tensor.shape[x.varies :], starts, sizes)

    def decided(self, predicate: Lanes) -> bool | None:
        """Its value, if that is known and the same everywhere."""
        nodes, value = self.builder.nodes, predicate.tensor.value
        while nodes[value].op in VIEWS:
            value = nodes[value].operands[0]
        known = self.known[value]
        return None if known is None or known.any() != known.all() else bool(known.all())

    def _updated(self, x: Lanes, update: Lanes, *starts: Lanes) -> Tensor:
        whole, block = x.spread(self.count), update.spread(self.count)
        windows = self.windows(x, starts, block.shape[1:])
        if windows.moving:
            return windows.scattered(whole, block, "replace")
        return windows.with_block(whole, block)

    def _indexed(self, node: Node, x: Lanes, indices: Lanes, *updates: Lanes) -> Tensor:
        """The trips are a new axis of the indices, and a batching axis if each has its own `x`."""
        attrs, own = {**node.attrs, "sorted": False}, x.varies or bool(updates)

        def shifted(axes: Ints, by: int = 1) -> Ints:
            return tuple(axis + by for axis in axes)

        ours, theirs = attrs["batch"]
        attrs["batch"] = (0,) * own + shifted(ours, own), (0,) * own + shifted(theirs)
        attrs |= {name: shifted(attrs[name], own) for name in ("collapsed", "index_map")}
        attrs |= {"window": shifted(attrs["window"]), "index_axis": attrs["index_axis"] + 1}
        if not updates:
            attrs["sizes"] = (1,) * own + attrs["sizes"]
        others = (each.spread(self.count) for each in (indices, *updates))
        return (x.spread(self.count) if own else x.tensor).op(node.op, *others, **attrs)

    def _region(
        self, region: Region, operands: Sequence[Lanes], spread: Sequence[bool]
    ) -> tuple[Region, list[bool]]:
        """The region for all trips, and which results vary. Those in `spread` are made to."""
        inner = Vectorizer(Builder(operand.tensor.type for operand in operands), self.count)
        arguments = [Lanes(Tensor(inner.builder, at), x.varies) for at, x in enumerate(operands)]
        pairs = list(zip(inner.inline(region, arguments), spread, strict=True))
        results = [(x.spread(self.count) if must else x.tensor).value for x, must in pairs]
        varies = [x.varies or must for x, must in pairs]
        return without_redundancy(inner.builder.finish(results)), varies

    def _loop(self, node: Node, operands: list[Lanes]) -> list[Lanes]:
        """An inner loop, whose condition must be the same on all trips of the outer one."""
        condition, body = node.attrs.regions
        while True:
            before = [operand.varies for operand in operands[: len(body.results)]]
            step, after = self._region(body, operands, before)
            if after == before:
                break
            operands[: len(after)] = (
                Lanes(x.spread(self.count), True) if varies else x
                for x, varies in zip(operands, after, strict=False)
            )
        test, (diverges,) = self._region(condition, operands, [False])
        if diverges:
            raise Unbatchable
        first, *others = (operand.tensor for operand in operands)
        return list(map(Lanes, first.results("while", *others, regions=(test, step)), after))

    def _branch(self, node: Node, selector: Lanes, captures: list[Lanes]) -> list[Lanes]:
        regions, spread = node.attrs.regions, [True] * len(parts_of(node.type))
        if not selector.varies:
            branches = tuple(self._region(region, captures, spread)[0] for region in regions)
            tensors = (capture.tensor for capture in captures)
            return [
                Lanes(x, True) for x in selector.tensor.results(node.op, *tensors, regions=branches)
            ]
        # Every trip runs every branch, and a loop that it never asked for may not end.
        if any(map(has_loop, regions)):
            raise Unbatchable
        results = [x.spread(self.count) for x in self.inline(regions[-1], captures)]
        for index, region in enumerate(regions[:-1]):
            is_taken = selector.tensor if node.op == "if" else selector.tensor.equals(index)
            results = [
                is_taken.broadcast(other.shape, [0]).select(x.spread(self.count), other)
                for x, other in zip(self.inline(region, captures), results, strict=True)
            ]
        return [Lanes(result, True) for result in results]
