"""Unrolled loops: finds values that the same ops compute, and offers them as one batched value.

This is superword-level parallelism on tensors. A search starts where siblings meet: in a
concatenation, a chain of updates or an accumulation, or as products with one matrix.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from functools import reduce
from itertools import groupby
from typing import NamedTuple

import numpy as np

from eqsat.ir.ancestry import ancestors
from eqsat.ir.building.tensor import Tensor
from eqsat.ir.ops.contraction import COMBINERS
from eqsat.ir.types import DType, Ints
from eqsat.optimizer.offers.loops.accesses import single_window
from eqsat.optimizer.offers.loops.bundles import Bundles, likeness
from eqsat.optimizer.offers.loops.memory import fits_in_memory
from eqsat.optimizer.offers.loops.trips import window_of
from eqsat.optimizer.offers.loops.vectorizing.lanes import Known, Lanes, Unbatchable
from eqsat.optimizer.offers.loops.vectorizing.products import SOLVES, merged
from eqsat.optimizer.offers.loops.vectorizing.totals import accumulation_builtin, over_trips
from eqsat.optimizer.offers.loops.vectorizing.windows import Windows
from eqsat.optimizer.offers.offer import Offers

_FEWEST = 3  # siblings; rules merge pairs
_WRITES = "dynamic_update_slice", "scatter"
SIBLINGS = "batch_siblings"


class _Update(NamedTuple):
    value: int
    starts: Ints
    kind: tuple[str, Ints]  # the combiner and the window's sizes


def offer_batched_siblings(offers: Offers) -> None:
    _Search(offers).where_siblings_meet()


def offer_sibling_products(offers: Offers, with_others: bool) -> None:
    """Offers rows of one product for those products that no other form takes the place of."""
    nodes, groups = offers.region.nodes, defaultdict[Hashable, list[int]](list)
    for value, node in enumerate(nodes):
        if node.op in ("dot", "convolution") or node.op in SOLVES:
            for side, shared in enumerate(node.operands[:2]):
                groups[side, shared, likeness(nodes, value)].append(value)
    products = [values for values in groups.values() if len(values) >= _FEWEST]
    if products or with_others:
        search = _Search(offers)
        search.where_siblings_meet()
        if not with_others:
            offers.equal.clear()
        for values in reversed(products):
            with suppress(Unbatchable):
                search.products(values)


class _Search:
    def __init__(self, offers: Offers) -> None:
        self.offers, self.nodes = offers, offers.region.nodes
        self.known = Known(offers.builder.nodes)
        self.visits = Counter[int]()
        self.taken: set[int] = set()  # the values that belong to a tree or an offer already

    def where_siblings_meet(self) -> None:
        for value, node in reversed(list(enumerate(self.nodes))):
            if value in self.taken:
                continue
            with suppress(Unbatchable):
                if node.op == "concatenate":
                    self._concatenation(value)
                elif node.op in COMBINERS:
                    self._accumulation(value)
                elif node.op in _WRITES:
                    self._updates(value)

    def _leaves(self, root: int) -> list[int]:
        """Of the tree of one op below `root`, from left to right."""
        top, leaves, pending = self.nodes[root], [], list(self.nodes[root].operands[::-1])
        while pending:
            node = self.nodes[value := pending.pop()]
            if (node.op, node.attrs) == (top.op, top.attrs) and self.offers.uses[value] == 1:
                self.taken.add(value)
                pending += node.operands[::-1]
            else:
                leaves.append(value)
        return leaves

    def _bundles(self, values: Sequence[int]) -> Bundles | None:
        """Those below `values`, if they are worth batching."""
        if len(set(values)) < _FEWEST:
            return None
        bundles = Bundles(self.offers, tuple(values), self.visits)
        return bundles if bundles.is_promising else None

    def _claim(self, form: Tensor, parts: Iterable[Bundles]) -> bool:
        """Whether `form` fits in memory. If so, no other search starts at what it replaces."""
        nodes, replaced = form.builder.nodes, [x for bundles in parts for x in bundles.replaced]
        new = [nodes[x] for x in ancestors(nodes, [form.value], range(len(self.nodes)))]
        read = (x for node in new for x in node.operands if x < len(self.nodes))
        if fits := fits_in_memory(new, (nodes[x] for x in (*read, *replaced))):
            self.taken.update(replaced)
        return fits

    def _offer(self, value: int, form: Tensor, parts: Iterable[Bundles], *builtins: str) -> None:
        if self._claim(form, parts):
            self.offers.offer(value, form, {SIBLINGS, *builtins})

    def _concatenation(self, root: int) -> None:
        axis, leaves = self.nodes[root].attrs["axis"], self._leaves(root)
        if len(leaves) < _FEWEST:
            return
        parts, found = list[Tensor](), list[Bundles]()
        for _, run in groupby(leaves, lambda value: likeness(self.nodes, value)):
            if bundles := self._bundles(values := list(run)):
                found.append(bundles)
                parts.append(merged(bundles.batched(), axis))
            else:
                parts += map(self.offers.tensor, values)
        if found:
            first, *others = parts
            self._offer(
                root, first.op("concatenate", *others, axis=axis) if others else first, found
            )

    def _accumulation(self, root: int) -> None:
        combiner = self.nodes[root].op
        builtin = accumulation_builtin(combiner, self.nodes[root].tensor.dtype)
        if not builtin or builtin not in self.offers.builtins:
            return
        if len(leaves := self._leaves(root)) < _FEWEST:
            return
        alike = defaultdict[Hashable, list[int]](list)
        for leaf in sorted(leaves):
            alike[likeness(self.nodes, leaf)].append(leaf)
        terms, found = list[Tensor](), list[Bundles]()
        for values in alike.values():
            if (bundles := self._bundles(values)) and bundles.reads_rows:
                found.append(bundles)
                terms.append(over_trips(combiner, bundles.batched()))
            else:
                terms += map(self.offers.tensor, values)
        if found:
            self._offer(root, reduce(lambda x, y: x.op(combiner, y), terms), found, builtin)

    def _updates(self, root: int) -> None:
        """A chain of updates of windows that have one size, and are disjoint along one axis."""
        chain, value = list[_Update](), root
        while value == root or self.offers.uses[value] == 1:
            if not (update := self._update(value)) or (chain and update.kind != chain[0].kind):
                break
            chain.append(update)
            self.taken.add(value)
            value = self.nodes[value].operands[0]
        chain.sort(key=lambda update: update.starts)
        if not (bundles := self._bundles([update.value for update in chain])):
            return
        x, (combiner, sizes) = self.offers.tensor(value), chain[0].kind
        tables = np.array([update.starts for update in chain]).T
        if (np.diff(np.sort(tables), axis=1).min(axis=1) >= sizes).any():
            starts = [Lanes(x.full(table, table.shape, DType.i64), True) for table in tables]
            windows = Windows(self.known, len(chain), x.shape, starts, sizes)
            rows = bundles.batched().reshape(len(chain), *sizes)
            if combiner != "replace":
                rows = windows.read(Lanes(x)).tensor.op(combiner, rows)
            self._offer(root, windows.written(x, rows), [bundles])

    def _update(self, value: int) -> _Update | None:
        """The write of one window that is known and in bounds."""
        node = self.nodes[value]
        if node.op not in _WRITES or not node.tensor.rank:
            return None
        if node.op == "scatter":
            operands = map(self.offers.tensor, node.operands)
            if self.known[node.operands[1]] is None or not (
                window := single_window(node, *operands)
            ):
                return None
            indices, sizes, update = (
                [start.value for start in window[0]],
                window[1],
                node.operands[2],
            )
        else:
            (_, indices, sizes), update = window_of(self.nodes, value), node.operands[1]
        starts = tuple(int(start) for x in indices if (start := self.known[x]) is not None)
        if len(starts) < len(sizes):
            return None
        axes = zip(starts, sizes, node.tensor.shape, strict=True)
        is_inside = all(0 <= start <= extent - size and size for start, size, extent in axes)
        kind = node.attrs.get("combiner", "replace"), sizes
        return _Update(update, starts, kind) if is_inside else None

    def products(self, values: list[int]) -> None:
        """Their operands must be rows of one tensor, so that none is computed from another."""
        is_free = self.taken.isdisjoint(values)
        if is_free and (bundles := self._bundles(values)) and bundles.is_regular:
            rows = bundles.batched()
            for row, value in enumerate(values if self._claim(rows, [bundles]) else ()):
                self.offers.offer(value, rows.at(0, row), [SIBLINGS])
