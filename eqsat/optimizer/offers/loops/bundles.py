"""A bundle is one value for each trip of an unrolled loop. Its operands are bundles in turn."""

from __future__ import annotations

import heapq
from collections import Counter
from collections.abc import Hashable, Sequence

import numpy as np

from eqsat.ir.building.slicing import sliced
from eqsat.ir.building.tensor import Tensor, stack
from eqsat.ir.graph import Node
from eqsat.ir.ops import VIEWS
from eqsat.ir.ops.layout import dilated
from eqsat.ir.types import DType, Ints, TensorType, parts_of
from eqsat.ir.work import PRODUCTS
from eqsat.optimizer.offers.loops.vectorizing.lanes import Lanes
from eqsat.optimizer.offers.loops.vectorizing.vectorizer import Vectorizer
from eqsat.optimizer.offers.offer import Offers

_LARGEST_TABLE = 1 << 16  # elements of the constants of a bundle together
_FEWEST_WITHOUT_PRODUCT = 8  # siblings; fewer elementwise kernels cost about what one does
_MOST_VISITS = 4  # so that all searches of a region together take linear time
_NEVER_BUNDLED = "parameter", "effect", "barrier", "opaque", "callback", "while", "if", "case"


def likeness(nodes: Sequence[Node], value: int) -> Hashable:
    """Equal for values that one batched op can compute."""
    node = nodes[value]
    if node.op in _NEVER_BUNDLED or (
        node.op == "project" and nodes[node.operands[0]].op in _NEVER_BUNDLED
    ):
        return value
    operands = tuple(nodes[operand].type for operand in node.operands)
    if node.op == "slice":
        return node.op, node.type, operands, node.attrs["stride"]
    return node.op, node.type, operands, None if node.op == "constant" else node.attrs


class Bundles:
    """Those from which `root` is computed, as far down as their values are alike."""

    def __init__(self, offers: Offers, root: Ints, visits: Counter[int]) -> None:
        """`visits` counts the searches that have passed each value."""
        self._offers, self._nodes, self._root = offers, offers.region.nodes, root
        self._operands: dict[Ints, list[Ints]] = {}  # of the bundles that one op computes
        self._regular: set[Ints] = set()  # those that need no values to be stacked
        shared = self._descend(visits)
        for bundle, operands in reversed(list(self._operands.items())):
            if all(_is_uniform(each) or each in self._regular for each in operands):
                self._regular.add(bundle)
            elif bundle in shared:  # its values are computed anyway
                del self._operands[bundle]
        self._order = self._reached()

    @property
    def is_regular(self) -> bool:
        return self._root in self._regular

    @property
    def replaced(self) -> list[int]:
        return [value for bundle in self._order if bundle in self._operands for value in bundle]

    @property
    def reads_rows(self) -> bool:
        """Whether some bundle is slices of one tensor."""
        return any(map(self._is_rows, self._order))

    @property
    def is_promising(self) -> bool:
        """Whether it has a product with a shared matrix, or else many rows and nothing to stack."""
        batched = [bundle for bundle in self._order if bundle in self._operands]
        ops = {self._nodes[bundle[0]].op for bundle in batched}
        is_many = len(self._root) >= _FEWEST_WITHOUT_PRODUCT and not ops <= VIEWS
        return (is_many and self.is_regular and self.reads_rows) or any(
            self._nodes[bundle[0]].op in PRODUCTS and any(map(_is_uniform, self._operands[bundle]))
            for bundle in batched
        )

    def batched(self) -> Tensor:
        """The values of the root, along a new first axis."""
        vectorizer = Vectorizer(self._offers.builder, len(self._root))
        made: dict[Ints, list[Lanes]] = {}
        for bundle in self._order:
            operands = [made[each] for each in self._operands.get(bundle, ())]
            made[bundle] = self._results(vectorizer, bundle, operands)
        return made[self._root][0].spread(len(self._root))

    def _results(
        self, vectorizer: Vectorizer, bundle: Ints, operands: list[list[Lanes]]
    ) -> list[Lanes]:
        node, tensors = self._nodes[bundle[0]], list(map(self._offers.tensor, bundle))
        if _is_uniform(bundle):
            return [Lanes(tensors[0])]
        vectorizer.check_types(*parts_of(node.type))
        if bundle not in self._operands:
            return [Lanes(stack(tensors, 0), True)]
        match node.op:
            case "constant":
                table = np.stack([self._nodes[value].attrs["value"].array() for value in bundle])
                return [Lanes(tensors[0].table(table), True)]
            case "project":
                return [operands[0][node.attrs["index"]]]
            case "slice":
                return [self._sliced(vectorizer, bundle, operands[0][0])]
        return vectorizer.apply(node, [each[0] for each in operands])

    def _descend(self, visits: Counter[int]) -> set[Ints]:
        """Finds the operands, readers first, and gives the bundles that others read too."""
        nodes, uses, reads = self._nodes, self._offers.uses, Counter(self._root)
        pending, seen = [(-max(self._root), self._root)], {self._root}
        shared, owned = set[Ints](), set[int]()
        while pending:
            _, bundle = heapq.heappop(pending)
            node = nodes[bundle[0]]
            if _is_uniform(bundle) or len({likeness(nodes, value) for value in bundle}) > 1:
                continue
            if node.op == "constant" and node.tensor.size * len(bundle) > _LARGEST_TABLE:
                continue
            # A value in two bundles is that of a recurrence, which would be followed trip by trip.
            if node.op not in VIEWS and node.operands and isinstance(node.type, TensorType):
                if not owned.isdisjoint(bundle) or visits[bundle[0]] >= _MOST_VISITS:
                    continue
                owned.update(bundle)
                visits.update(bundle)
                if any(reads[value] < uses[value] for value in bundle):
                    shared.add(bundle)
            operands = list(zip(*(nodes[value].operands for value in bundle), strict=True))
            if node.op == "project" and len({likeness(nodes, x) for x in operands[0]}) > 1:
                continue
            self._operands[bundle] = operands
            for each in operands:
                reads.update(each)
                if each not in seen:
                    seen.add(each)
                    heapq.heappush(pending, (-max(each), each))
        return shared

    def _reached(self) -> list[Ints]:
        """The bundles that the root needs, operands first."""
        found, pending = {self._root}, [self._root]
        while pending:
            new = set(self._operands.get(pending.pop(), ())) - found
            found |= new
            pending += new
        return sorted(found, key=lambda bundle: (max(bundle), bundle))

    def _is_rows(self, bundle: Ints) -> bool:
        is_slice = bundle in self._operands and self._nodes[bundle[0]].op == "slice"
        return is_slice and _is_uniform(self._operands[bundle][0])

    def _sliced(self, vectorizer: Vectorizer, bundle: Ints, x: Lanes) -> Lanes:
        first = self._nodes[bundle[0]]
        strides, tables = first.attrs["stride"], [self._nodes[v].attrs["start"] for v in bundle]
        starts = [Lanes(x.tensor.full(t, t.shape, DType.i64), True) for t in np.array(tables).T]
        spans = tuple(map(dilated, first.tensor.shape, strides))
        block, varies = vectorizer.windows(x, starts, spans).read(x)
        ranges = zip(block.shape, (1,) * varies + strides, strict=True)
        return Lanes(sliced(block, [range(0, extent, step) for extent, step in ranges]), varies)


def _is_uniform(bundle: Ints) -> bool:
    return len(set(bundle)) == 1
