"""Lets rules see across the edge of a loop that multiplies or solves with an invariant matrix.

    F = lu(diag(d) + U @ U.T);  while …: x = lu_solve(F, g(x))

The ops that make the matrix sink into the body, which is saturated with them. Extraction charges
an invariant e-node once for all trips, and loop-invariant code motion takes the chosen ones out.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from eqsat.extract.models.trip_counts import body_runs
from eqsat.extract.pricing import Priced
from eqsat.extract.solvers.greedy import greedy
from eqsat.extract.solvers.local_search import improve, overlay
from eqsat.extract.solvers.problem import Choice, Option, Problem
from eqsat.ir.ancestry import ancestors
from eqsat.ir.builder import Builder
from eqsat.ir.graph import Node, Region
from eqsat.ir.ops import LINEAR_ALGEBRA
from eqsat.ir.redundancy import without_redundancy
from eqsat.ir.types import Ints
from eqsat.optimizer.assumptions import within
from eqsat.optimizer.egraph.scheduler import Assumptions
from eqsat.optimizer.offers.loops.vectorizing.products import SOLVES

_SMALLEST_MATRIX = 1024  # elements
_MOST_SUNK = 64  # ops
_LONGEST_BODY = 300  # ops; a longer one would be cut into parts


@dataclass(frozen=True)
class OpenedLoop:
    """A loop whose body makes its own matrices, from more captures."""

    value: int
    operands: Ints
    body: Region
    given: Assumptions
    trips: float

    def cheapest(self, priced: Priced) -> Choice:
        """The choice with the least cost for each trip."""
        problem, invariant = priced.problem, self._invariant_classes(priced)

        def amortized(option: Option) -> Option:
            is_hoisted = invariant.issuperset(option.children)
            return option._replace(cost=option.cost / self.trips) if is_hoisted else option

        problem = Problem([list(map(amortized, each)) for each in problem.classes], problem.roots)
        bottom_up = greedy(problem)
        starts = overlay(problem, priced.input_choice(), bottom_up), bottom_up
        return min((improve(problem, start) for start in starts), key=problem.cost)

    def _invariant_classes(self, priced: Priced) -> set[int]:
        state, found, count = len(self.body.results), set[int](), -1

        def is_invariant(node: Node) -> bool:
            is_state = node.op == "parameter" and node.attrs["index"] < state
            return not is_state and found.issuperset(node.operands)

        while count < (count := len(found)):
            classes = enumerate(priced.snapshot.classes)
            found.update(eclass for eclass, nodes in classes if any(map(is_invariant, nodes)))
        return found

    def put_into(self, region: Region, body: Region) -> Region:
        """The region with this loop and that body. All its values keep their positions."""
        loop, builder = region.nodes[self.value], Builder(body.parameters)
        condition = loop.attrs.regions[0]
        test = builder.finish(builder.inline(condition, range(len(condition.parameters))))
        nodes = list(region.nodes)
        nodes[self.value] = replace(loop, operands=self.operands).with_regions([test, body])
        return replace(region, nodes=tuple(nodes))


def loops_with_matrices(region: Region, given: Assumptions) -> Iterator[OpenedLoop]:
    """Those of the region's loops in which something is known about a matrix."""
    trips = {id(node): runs[-1] for node, runs in body_runs(region)}
    for value, loop in enumerate(region.nodes):
        if loop.op != "while" or loop.has_effects or trips[id(loop)] < 2:
            continue
        body = loop.attrs.regions[1]
        if len(body.nodes) > _LONGEST_BODY:
            continue
        sunk, is_wanted = set[int](), False
        for captures, size in _invariant_matrices(body):
            made, read = _making(region.nodes, [loop.operands[at] for at in captures])
            if _has_structure(region.nodes, made, read, size, given):
                sunk.update(made)
                is_wanted = True
        if is_wanted:
            yield _opened(region, value, sorted(sunk), given, trips[id(loop)])


def _invariant_matrices(body: Region) -> Iterator[tuple[list[int], int]]:
    """For each one that a trip multiplies or solves with, its captures and its size."""
    nodes, varying = body.nodes, set(range(len(body.results)))
    for value, node in enumerate(nodes):
        if varying.isdisjoint(node.operands):
            continue
        varying.add(value)
        if node.op == "dot" or node.op in SOLVES:
            fixed = [x for x in node.operands if x not in varying]
            sizes = (nodes[x].tensor.size for x in fixed if nodes[x].tensor.rank > 1)
            if (size := max(sizes, default=0)) >= _SMALLEST_MATRIX:
                yield [x for x in ancestors(nodes, fixed) if x < len(body.parameters)], size


def _making(nodes: Sequence[Node], values: Sequence[int]) -> tuple[list[int], list[int]]:
    """The last ops that make these values, and the values that those ops start from."""

    def may_sink(node: Node) -> bool:
        node = nodes[node.operands[0]] if node.op == "project" else node
        return not (node.op in ("parameter", "barrier") or node.attrs.regions or node.has_effects)

    sinkable = [x for x in ancestors(nodes, values, passes=may_sink) if may_sink(nodes[x])]
    last = sinkable[-_MOST_SUNK:]
    # A tuple cannot be captured, so it sinks with its projections.
    made = {*last, *(nodes[x].operands[0] for x in last if nodes[x].op == "project")}
    read = {*values, *(operand for x in made for operand in nodes[x].operands)} - made
    return sorted(made), sorted(read)


def _has_structure(
    nodes: Sequence[Node], made: Sequence[int], read: Sequence[int], size: int, given: Assumptions
) -> bool:
    """Whether a matrix has an assumed fact, or is made from far less data or by linear algebra."""
    if any(subject in read for subject, _ in given):
        return True
    constants = (nodes[x].attrs["value"].data for x in made if nodes[x].op == "constant")
    data = sum(nodes[x].tensor.size for x in read) + sum(map(np.count_nonzero, constants))
    if made and 2 * data <= size:
        return True
    factorizations = (nodes[x] for x in made if nodes[x].op in LINEAR_ALGEBRA)
    # Nothing is better than the LU of a matrix about which nothing is known.
    return any(node.op != "lu" or node.operands[0] not in read for node in factorizations)


def _opened(
    region: Region, value: int, sunk: Sequence[int], given: Assumptions, trips: float
) -> OpenedLoop:
    nodes, loop = region.nodes, region.nodes[value]
    body = loop.attrs.regions[1]
    state, captures = len(body.results), loop.operands[len(body.results) :]
    more = {operand for x in sunk for operand in nodes[x].operands}.difference(sunk, captures)
    operands = (*loop.operands, *sorted(more))
    builder = Builder(nodes[x].tensor for x in operands)
    inside = {x: at for at, x in enumerate(operands) if at >= state}
    for x in sunk:
        inside[x] = builder.copy_mapped(nodes[x], inside)
    results = builder.inline(body, [*range(state), *(inside[x] for x in captures)])
    known = within(replace(loop, operands=operands), given)
    return OpenedLoop(value, operands, without_redundancy(builder.finish(results)), known, trips)
