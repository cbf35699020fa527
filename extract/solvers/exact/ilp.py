"""One part as an integer linear program for HiGHS, with lazy constraints against cycles.

For a root A = {f(B), g(C)}, the constraints are A = f + g = 1, f <= B and g <= C, and the objective
is the cost of the chosen e-nodes. If B = {h(A), k}, a solution may take the cycle f, h.
`exclude_cycles` then adds A <= g + k and B <= g + k, and the solver runs again.
"""

from __future__ import annotations

import math
import time
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import highspy
import numpy as np

from eqsat.extract.solvers.exact.graph import children_of
from eqsat.extract.solvers.exact.landmarks import landmarks
from eqsat.extract.solvers.exact.needs import Needs
from eqsat.extract.solvers.exact.parts import Part
from eqsat.extract.solvers.problem import Choice
from eqsat.extract.solvers.traversal import cyclic_components

_SCALED_COST = 1e6  # The solver's tolerances are absolute
_MOST_LANDMARKS = 8
_OPTIONS: Mapping[str, Any] = {
    "output_flag": False,
    "threads": 1,
    "mip_rel_gap": 0.0,
    "mip_abs_gap": 1e-7,
}


class Outcome(NamedTuple):
    found: dict[int, int]  # the position of each used e-class; there may be cycles
    lower_bound: float
    finished: bool


class IntegerProgram:
    """A 0-1 variable for each e-node, and for each e-class their sum."""

    def __init__(self, part: Part, choice: Choice) -> None:
        self._part = part
        graph = part.graph
        self._class_column = {eclass: column for column, eclass in enumerate(graph)}
        nodes = [(eclass, position) for eclass in graph for position in graph[eclass]]
        self._node_column = {node: column for column, node in enumerate(nodes, len(graph))}
        costs = np.array([0.0] * len(graph) + [graph[c][position].cost for c, position in nodes])
        scale = float(np.abs(costs).max()) if part.has_rewards else part.cost(choice)
        costs = np.minimum(costs, 2 * scale)  # Any such e-node is too dear already.
        self._unit = scale / _SCALED_COST
        lower = np.zeros(len(costs))
        lower[[self._class_column[root] for root in part.roots]] = 1
        self._highs = highspy.Highs()  # type: ignore[no-untyped-call]
        for name, value in _OPTIONS.items():
            self._highs.setOptionValue(name, value)
        columns = np.arange(len(costs), dtype=np.int32)
        self._highs.addVars(len(costs), lower, np.ones(len(costs)))
        self._highs.changeColsCost(len(costs), columns, costs / self._unit)
        self._highs.changeColsIntegrality(len(costs), columns, np.ones(len(costs), np.uint8))
        self._constrain(Needs(graph, choice))

    def _constrain(self, needs: Needs) -> None:
        graph, used = self._part.graph, self._class_column
        readers: dict[int, list[int]] = {eclass: [] for eclass in graph}
        for eclass, options in graph.items():
            self._at_most([used[eclass]], self._columns(eclass, options), exactly=True)
            below = {p: needs.below(eclass, option.children) for p, option in options.items()}
            children = children_of(options)
            for child in children:
                # Counting indirect needs too keeps the relaxation from paying half for a diamond.
                direct = {p for p, option in options.items() if child in option.children}
                needing = [
                    p for p in options if p in direct or needs.contains(eclass, below[p], child)
                ]
                self._at_most(self._columns(eclass, needing), [used[child]])
                readers[child] += self._columns(eclass, direct)
            for needed in needs.nearest(eclass):
                if needed not in children:
                    self._at_most([used[eclass]], [used[needed]])
        if self._part.has_rewards:
            for eclass in sorted(graph.keys() - set(self._part.roots)):
                self._at_most([used[eclass]], readers[eclass])

    def _columns(self, eclass: int, positions: Iterable[int]) -> list[int]:
        return [self._node_column[eclass, position] for position in positions]

    def _at_most(self, left: Sequence[int], right: Sequence[int], exactly: bool = False) -> None:
        columns = np.array([*left, *right], np.int32)
        signs = np.array([1.0] * len(left) + [-1.0] * len(right))
        self._highs.addRow(0 if exactly else -math.inf, 0, len(columns), columns, signs)

    def exclude_cycles(self, found: Mapping[int, int]) -> bool:
        """Cuts off these positions if they have a cycle, and says whether they had."""
        graph = self._part.graph
        cycles = cyclic_components({c: graph[c][p].children for c, p in found.items()})
        for members in cycles:
            # If any of these e-classes is used, the lowest of them reads none of them.
            inside = set(members)
            exits = [
                self._node_column[eclass, position]
                for eclass in members
                for position, option in graph[eclass].items()
                if inside.isdisjoint(option.children)
            ]
            for eclass in members:
                self._at_most([self._class_column[eclass]], exits)
        for members in cycles[:_MOST_LANDMARKS]:
            for nodes in landmarks(graph, found, members[0]):
                self._at_most(
                    [self._class_column[members[0]]], [self._node_column[n] for n in nodes]
                )
        return bool(cycles)

    def solve(self, start: Choice, nodes: int, deadline: float) -> Outcome:
        values = np.zeros(len(self._class_column) + len(self._node_column))
        for eclass in self._part.used(start):
            values[[self._class_column[eclass], self._node_column[eclass, start[eclass]]]] = 1
        highs = self._highs
        highs.setOptionValue("mip_max_nodes", nodes)
        highs.setOptionValue("time_limit", max(0.0, deadline - time.monotonic()))
        solution = highspy.HighsSolution()
        solution.col_value = values.tolist()
        highs.setSolution(solution)
        # HiGHS fixes the size of its pool for each calling thread, and the caller may have used it.
        with ThreadPoolExecutor(1) as executor:
            executor.submit(highs.run).result()
        info = highs.getInfo()
        if info.primal_solution_status == highspy.kSolutionStatusFeasible:
            values = np.array(highs.getSolution().col_value)
        found = dict(node for node, column in self._node_column.items() if values[column] > 0.5)
        if not self._part.has_rewards:
            found = {eclass: found[eclass] for eclass in self._part.used(found)}
        finished = highs.getModelStatus() == highspy.HighsModelStatus.kOptimal
        return Outcome(found, info.mip_dual_bound * self._unit, finished)
