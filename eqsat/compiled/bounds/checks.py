"""Adds the bounds checks to a region, and threads the first fault through its control flow."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from eqsat.compiled.bounds.accesses import accesses
from eqsat.compiled.bounds.intervals import Interval, Intervals, fitted
from eqsat.ir.builder import Builder
from eqsat.ir.building.reductions import reduced
from eqsat.ir.building.slicing import row_of
from eqsat.ir.building.tensor import Tensor, region_of
from eqsat.ir.graph import Node, Region
from eqsat.ir.literal import Literal
from eqsat.ir.ops.control import PREDICATE
from eqsat.ir.redundancy import without_redundancy
from eqsat.ir.rewriter import map_nodes
from eqsat.ir.types import DType, Ints, TensorType
from eqsat.optimizer.offers.loops.trips import counters_of, trip_count
from eqsat.runtime.faults import Site

_NUMBER = TensorType((), DType.i64)


class _Fault(NamedTuple):
    site: Tensor  # its number, which is 0 as long as every index was in range
    bad_index: Tensor


def with_bounds_checks(region: Region) -> Region | None:
    """`region` with its fault as one more result, or None if no index can be out of range."""
    builder, sites = Builder(region.parameters), {Site(): 0}
    zero = Tensor(builder, builder.constant(Literal(_NUMBER, 0)))
    checker = _Checker(sites, _Fault(zero, zero), {})
    results = checker.inline(region, zero.siblings(range(len(region.parameters))))
    if not checker.has_checks:
        return None
    site, index = checker.fault
    fields = row_of(zero.table(np.array(list(sites), np.int64)), site)
    return checker.finish([*results, fields.op("concatenate", index.reshape(1), axis=0)])


class _Checker:
    """Builds one region. `fault` is the first among the nodes built so far."""

    def __init__(
        self, sites: dict[Site, int], fault: _Fault, parameters: Mapping[int, Interval | None]
    ) -> None:
        self.fault = self._initial = fault
        self._sites = sites
        self._builder = fault.site.builder
        self._intervals = Intervals(self._builder.nodes, parameters)

    @property
    def has_checks(self) -> bool:
        return self.fault is not self._initial

    def inline(self, region: Region, arguments: Sequence[Tensor]) -> list[Tensor]:
        return self._tensors(map_nodes(region, [x.value for x in arguments], self._checked))

    def finish(self, results: Sequence[Tensor]) -> Region:
        return without_redundancy(self._builder.finish(x.value for x in results))

    def _tensors(self, values: Sequence[int]) -> list[Tensor]:
        return self.fault.site.siblings(values)

    def _checked(self, _: int, node: Node, values: Ints) -> int | list[int]:
        operands = self._tensors(values)
        if node.op in ("while", "if", "case"):
            results = (self._loop if node.op == "while" else self._branches)(node, operands)
            if results is not None:
                self.fault = _Fault(*results[:2])
                return [x.value for x in results[2:]]
        for indices, site in accesses(node, operands):
            interval = self._intervals[indices.value]
            if not (interval and interval.is_within(Interval(0, site.last))):
                self._check(indices.convert(DType.i64), site)
        return self._builder.copy(node, values)

    def _check(self, indices: Tensor, site: Site) -> None:
        axes = tuple(range(len(indices.shape)))
        low, high = reduced("minimum", indices, axes), reduced("maximum", indices, axes)
        is_first = self.fault.site.equals(0) & ((low < 0) | (high > site.last))
        self.fault = _Fault(
            is_first.select(self._sites.setdefault(site, len(self._sites)), self.fault.site),
            is_first.select((low < 0).select(low, high), self.fault.bad_index),
        )

    def _inner(
        self, types: Sequence[TensorType], intervals: Mapping[int, Interval | None]
    ) -> tuple[_Checker, list[Tensor]]:
        """A checker for a region that takes the fault and then `types`, and those parameters."""
        builder = Builder([_NUMBER, _NUMBER, *types])
        site, index, *rest = (Tensor(builder, at) for at in range(len(builder.parameters)))
        known = {rest[at].value: interval for at, interval in intervals.items()}
        return _Checker(self._sites, _Fault(site, index), known), rest

    def _branches(self, node: Node, operands: Sequence[Tensor]) -> list[Tensor] | None:
        """The fault and the results, or None if no branch needs a check."""
        choice, *captures = operands
        intervals = {at: self._intervals[x.value] for at, x in enumerate(captures)}
        regions, has_checks = [], False
        for region in node.attrs.regions:
            inner, parameters = self._inner(region.parameters, intervals)
            results = inner.inline(region, parameters)
            regions.append(inner.finish([*inner.fault, *results]))
            has_checks |= inner.has_checks
        if not has_checks:
            return None
        return choice.results(node.op, *self.fault, *captures, regions=tuple(regions))

    def _loop(self, node: Node, operands: Sequence[Tensor]) -> list[Tensor] | None:
        """The fault and the final state, or None if the loop needs no check.

        A loop that steers by a bad index might never end, so a fault ends it. A counted loop keeps
        its condition instead, since the optimizer needs its trip count.
        """
        condition, body = node.attrs.regions
        trips = trip_count(node, operands, counters := counters_of(body))
        intervals = self._on_entry(body, operands, counters, trips)
        if self._needs_checks(condition, intervals if trips is None else {}):
            return self._rotated(node, operands, intervals)
        inner, parameters = self._inner(body.parameters, intervals)
        state = inner.inline(body, parameters)
        if not inner.has_checks:
            return None

        def goes_on(site: Tensor, _: Tensor, *rest: Tensor) -> list[Tensor]:
            (answer,) = site.siblings(site.builder.inline(condition, [x.value for x in rest]))
            return [answer & site.equals(0) if trips is None else answer]

        step = inner.finish([*inner.fault, *state])
        regions = region_of(goes_on, step.parameters), step
        return self.fault.site.results("while", self.fault.bad_index, *operands, regions=regions)

    def _needs_checks(self, region: Region, intervals: Mapping[int, Interval | None]) -> bool:
        inner, parameters = self._inner(region.parameters, intervals)
        inner.inline(region, parameters)
        return inner.has_checks

    def _rotated(
        self, node: Node, operands: Sequence[Tensor], intervals: Mapping[int, Interval | None]
    ) -> list[Tensor]:
        """Loop rotation: a condition cannot return a fault, so it moves to the end of the body."""
        condition, body = node.attrs.regions
        (enters,) = self.inline(condition, operands)
        shifted = {at + 1: interval for at, interval in intervals.items()}
        inner, (_, *parameters) = self._inner([PREDICATE, *body.parameters], shifted)
        state = inner.inline(body, parameters)
        (repeats,) = inner.inline(condition, [*state, *parameters[len(state) :]])
        step = inner.finish([*inner.fault, repeats, *state])
        goes_on = region_of(lambda site, _, going, *__: [going & site.equals(0)], step.parameters)
        site, index, _, *state = self.fault.site.results(
            "while", self.fault.bad_index, enters, *operands, regions=(goes_on, step)
        )
        return [site, index, *state]

    def _on_entry(
        self,
        body: Region,
        operands: Sequence[Tensor],
        counters: Mapping[int, int],
        trips: int | None,
    ) -> dict[int, Interval | None]:
        """The intervals of a loop's captures and counters, on entry to its body on any trip."""
        captures = range(len(body.results), len(operands))
        intervals = {at: self._intervals[operands[at].value] for at in captures}
        for at, step in counters.items():
            start = self._intervals[operands[at].value]
            if start and (trips is not None or not step):
                reach = step * max((trips or 0) - 1, 0)
                covered = Interval.around(*start, start.low + reach, start.high + reach)
                intervals[at] = fitted(covered, operands[at].dtype)
        return intervals
