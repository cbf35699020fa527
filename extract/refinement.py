"""Refinement: local search under the whole-program cost, which accounts for fusion.

Node costs cannot tell whether a value is stored. Say an e-class holds both `s * dot(a, b)` and
`dot(s * a, b)`: which is cheaper depends on the neighbours that the multiply can fuse with.
Refinement switches to the other e-node, prices a window of the program around it before and after,
and keeps the switch if the cost fell. Windows and a work budget keep the time linear.

`cross` takes its changes from another extraction, and `descend` tries one e-node at a time.
"""

from __future__ import annotations

import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import islice

from eqsat.extract.pricing import Priced
from eqsat.extract.solvers.local_search import Selection
from eqsat.extract.solvers.problem import Choice, is_cheaper
from eqsat.extract.solvers.traversal import reach
from eqsat.ir.builder import Builder
from eqsat.ir.graph import Node
from eqsat.ir.ops import VIEWS
from eqsat.ir.types import TensorType, parts_of

Change = list[tuple[int, int]]  # e-classes and their new positions, children first

_MARGIN = 24  # e-classes of a window, beyond those that change
_MOST_USERS = 16  # of one e-class, to look at for a window
# The work budget, counted in the nodes of the windows that are priced.
_WORK_FOR_AN_OP = 41
_RENEWED_WORK = 1800
_FIRST_WORK, _BRIEF_WORK = 4000, 400  # at most, until a gain renews it
_CACHE_HITS_PER_EVALUATION = 10
_NOTABLE_GAIN = 0.01  # of the whole cost; it renews the budget
_REFUND = 3  # a gain that is notable only within its window pays for this many tries
_MOST_SWEEPS = 3
_LEAST_SIZE = 1 / 64  # of the largest tensor, for a value to be worth trying single e-nodes on


class Refinement:
    def __init__(
        self, priced: Priced, start: Choice, cost: float, deadline: float, is_brief: bool = False
    ) -> None:
        self._deadline = deadline
        self._priced = priced
        self._problem = priced.problem
        self._selection = Selection(priced.problem, start)
        self._costs: dict[object, float] = {}
        self._whole_cost = cost
        ops = sum(map(bool, self._selection.uses))
        self._work = min(_WORK_FOR_AN_OP * ops, _BRIEF_WORK if is_brief else _FIRST_WORK)
        self._reserve = 0 if is_brief else _WORK_FOR_AN_OP * ops - self._work  # for refunds

    @property
    def choice(self) -> Choice:
        return self._selection.choice

    def cross(self, other: Choice) -> None:
        """Crossover: adopts each independent difference of `other` that helps, largest first."""
        changes = self._differences(other)
        for change in sorted(changes, key=lambda each: -max(self._size(c) for c, _ in each)):
            self._try(change)

    def descend(self) -> None:
        """Hill climbing, by switching one e-node at a time."""
        for _ in range(_MOST_SWEEPS):
            gains = [self._try([move]) for move in self._moves() if self._selection.uses[move[0]]]
            if not any(gains) or self._work <= 0:
                return

    def _moves(self) -> list[tuple[int, int]]:
        """The switches to try: of large values, best first, and none that doubles node costs."""
        selection, most = self._selection, abs(self._problem.cost(self.choice))
        sizes = {eclass: self._size(eclass) for eclass in self._problem.used(self.choice)}
        least = _LEAST_SIZE * max(sizes.values(), default=0)
        ranked = []
        for eclass in (eclass for eclass, size in sizes.items() if size >= least):
            nodes = self._priced.snapshot.classes[eclass]
            # Another view of the same computation seldom changes what fuses.
            moves = sorted(
                (nodes[position].op in VIEWS, move.added - move.removed, position)
                for position in selection.alternatives(eclass)
                if (move := selection.preview(eclass, position))
            )
            ranked += [
                (is_view, -sizes[eclass] / turn, eclass, position)
                for turn, (is_view, added, position) in enumerate(moves, 1)
                if added <= most
            ]
        return [(eclass, position) for _, _, eclass, position in sorted(ranked)]

    def _size(self, eclass: int) -> int:
        """The bytes of the largest tensor that the chosen e-node touches."""
        node = self._node(eclass)
        types = (node.type, *self._priced.snapshot.operand_types(node))
        return max((part.bytes for type in types for part in parts_of(type)), default=0)

    def _node(self, eclass: int) -> Node:
        return self._priced.snapshot.classes[eclass][self.choice[eclass]]

    def _differences(self, other: Choice) -> list[Change]:
        """The differences from `other`, grouped by the e-classes that only one choice uses."""
        problem, uses = self._problem, self._selection.uses
        theirs = problem.used(other)
        shared = {eclass for eclass in theirs if uses[eclass]}
        links: defaultdict[int, list[int]] = defaultdict(list)
        for choice, used in ((self.choice, problem.used(self.choice)), (other, theirs)):
            for eclass in used:
                for child in problem.classes[eclass][choice[eclass]].children:
                    # A constant joins nothing: it is cheap, and has users everywhere.
                    if child not in shared and problem.classes[child][choice[child]].children:
                        links[eclass].append(child)
                        links[child].append(eclass)
        leaders: dict[int, int] = {}
        changes: defaultdict[int, Change] = defaultdict(list)
        for eclass in theirs:
            if self.choice[eclass] != other[eclass] or eclass not in shared:
                if eclass not in leaders:
                    leaders.update(dict.fromkeys(reach([eclass], links.__getitem__), eclass))
                changes[leaders[eclass]].append((eclass, other[eclass]))
        return [each for each in changes.values() if any(eclass in shared for eclass, _ in each)]

    def _try(self, change: Change) -> bool:
        if self._work <= 0 or time.monotonic() >= self._deadline:
            return False
        undo = [(eclass, self.choice[eclass]) for eclass, _ in reversed(change)]
        touched: set[int] = set()
        if (made := self._switch(change, touched)) < len(change):
            self._switch(undo[len(change) - made :], touched)
            return False
        after = {eclass for eclass in touched if self._selection.uses[eclass]}
        self._switch(undo, set())
        before = {eclass for eclass in touched if self._selection.uses[eclass]}
        changed = (before ^ after) | {eclass for eclass, _ in change}
        window = changed | self._surroundings(sorted(before))
        work, old_cost = self._work, self._cost(window)
        self._switch(change, set())
        if is_cheaper(new_cost := self._cost(window), old_cost):
            if old_cost - new_cost > _NOTABLE_GAIN * abs(self._whole_cost):
                self._work = max(self._work, _RENEWED_WORK)
            elif old_cost - new_cost > _NOTABLE_GAIN * abs(old_cost):
                refund = min(self._reserve, _REFUND * (work - self._work))
                self._work, self._reserve = self._work + refund, self._reserve - refund
            return True
        self._switch(undo, set())
        return False

    def _switch(self, change: Change, touched: set[int]) -> int:
        """Applies `change` until a switch would close a cycle. Returns how many were made."""
        for made, (eclass, position) in enumerate(change):
            if not self._selection.switch(eclass, position, touched):
                return made
        return len(change)

    def _surroundings(self, centre: Sequence[int]) -> set[int]:
        """The used e-classes near `centre` that could fuse: no tuples and no projections."""
        order = [eclass for eclass in centre if self._is_plain(eclass)]
        seen = set(order)
        for eclass in order:
            if len(order) >= len(centre) + _MARGIN:
                break
            for neighbour in self._neighbours(eclass):
                if neighbour not in seen and self._is_plain(neighbour):
                    seen.add(neighbour)
                    order.append(neighbour)
        return seen

    def _is_plain(self, eclass: int) -> bool:
        node = self._node(eclass)
        return isinstance(node.type, TensorType) and node.op != "project"

    def _neighbours(self, eclass: int) -> Iterable[int]:
        node, uses = self._node(eclass), self._selection.uses
        yield from node.operands
        if (node.operands or node.op == "parameter") and uses[eclass] <= _MOST_USERS:
            readers = self._problem.users[eclass]
            users = (user for user, place in readers if uses[user] and self.choice[user] == place)
            yield from islice(users, _MOST_USERS)

    def _cost(self, window: set[int]) -> float:
        """The cost of `window` as a region: outside operands are inputs, outside uses results."""
        selection = self._selection
        nodes = {c: self._node(c) for c in sorted(window) if selection.uses[c]}
        nodes = {
            eclass: node
            for eclass, node in nodes.items()
            if node.op != "parameter" and (node.op != "project" or node.operands[0] in nodes)
        }
        inside = Counter(child for eclass in nodes for child in selection.chosen(eclass).children)
        kept = [eclass for eclass in nodes if selection.uses[eclass] > inside[eclass]]
        key = tuple((eclass, self.choice[eclass]) for eclass in nodes), tuple(kept)
        if key in self._costs:
            self._work -= len(nodes) // _CACHE_HITS_PER_EVALUATION + 1
            return self._costs[key]
        given = [eclass for eclass in inside if eclass not in nodes]
        builder = Builder(self._node(eclass).tensor for eclass in given)
        values = {eclass: value for value, eclass in enumerate(given)}
        for eclass in self._problem.children_first(self.choice, nodes, skipped=given):
            values[eclass] = builder.copy_mapped(nodes[eclass], values)
        self._work -= len(builder.nodes)
        results = [result for eclass in kept for result in builder.results(values[eclass])]
        self._costs[key] = self._priced.model.total_cost(builder.finish(results))
        return self._costs[key]
