"""Local search: switches one e-class at a time, by the exact change in DAG cost.

Reference counts tell which e-nodes a switch brings in and which it frees. This finds sharing
between separate users, which greedy extraction misses. Say the roots are A = {f(P), g(Q)} and B =
{h(Q)}, where P costs 2, Q costs 3 and each op 1. Greedy picks f(P), for a total of 7. But B pays
for Q anyway, so switching to g(Q) adds 1 and frees 3, for a total of 5.
"""

from __future__ import annotations

from typing import NamedTuple

from eqsat.extract.solvers.greedy import tree
from eqsat.extract.solvers.problem import Choice, Option, Problem, is_cheaper

_MOST_SWEEPS = 8
_HORIZON = 96  # e-classes that one move may touch, which keeps a sweep linear


def improve(problem: Problem, start: Choice) -> Choice:
    """A choice that is no dearer than `start`, by hill climbing.

    A move may bring in unused e-classes. They first have the e-nodes of `start`, and in a second
    descent the e-nodes that best reuse what is already paid for.
    """
    choice = _descend(problem, start)
    reusing = _descend(problem, tree(problem, {c: choice[c] for c in problem.used(choice)}))
    if not is_cheaper(problem.cost(reusing), problem.cost(choice)):
        return choice
    return _descend(problem, overlay(problem, reusing, start))


def overlay(problem: Problem, choice: Choice, others: Choice) -> Choice:
    """`choice` where it is used, and `others` elsewhere."""
    merged = list(others)
    for eclass in problem.used(choice):
        merged[eclass] = choice[eclass]
    return merged


def _descend(problem: Problem, start: Choice) -> Choice:
    selection = Selection(problem, start)
    for _ in range(_MOST_SWEEPS):
        improved = False
        for eclass in reversed(problem.used(selection.choice)):
            for position in selection.alternatives(eclass):
                move = selection.preview(eclass, position)
                if move and is_cheaper(move.added, move.removed):
                    improved |= selection.switch(eclass, position)
        if not improved:
            break
    return selection.choice


class Move(NamedTuple):
    added: float
    removed: float


class Selection:
    """A mutable choice, with a reference count for each e-class."""

    def __init__(self, problem: Problem, start: Choice) -> None:
        self.classes = problem.classes
        self.choice = list(start)
        self.uses = [0] * len(start)
        for root in problem.roots:
            self.uses[root] += 1
        for eclass in problem.used(start):
            for child in self.chosen(eclass).children:
                self.uses[child] += 1
        # No e-class is lower than its children, so a cycle through it stays at or above its level.
        self._level = [0] * len(start)
        for level, eclass in enumerate(problem.children_first(start, range(len(start)))):
            self._level[eclass] = level

    def chosen(self, eclass: int) -> Option:
        return self.classes[eclass][self.choice[eclass]]

    def alternatives(self, eclass: int) -> list[int]:
        positions = range(len(self.classes[eclass]) if self.uses[eclass] else 0)
        return [position for position in positions if position != self.choice[eclass]]

    def preview(self, eclass: int, position: int) -> Move | None:
        """The costs that a switch would add and remove, or None if it exceeds the horizon."""
        changes: dict[int, int] = {}
        added = self._count(self.classes[eclass][position], +1, changes, _HORIZON)
        removed = self._count(self.chosen(eclass), -1, changes, _HORIZON)
        return Move(added, removed) if len(changes) <= _HORIZON else None

    def switch(self, eclass: int, position: int, touched: set[int] | None = None) -> bool:
        """Chooses an e-node, unless that closes a cycle. Recounted e-classes join `touched`."""
        option = self.classes[eclass][position]
        if not self._lower_below(eclass, option):
            return False
        changes = {eclass: 0}
        if self.uses[eclass]:
            self._count(option, +1, changes, len(self.uses))
            self._count(self.chosen(eclass), -1, changes, len(self.uses))
        self.choice[eclass] = position
        for changed, change in changes.items():
            self.uses[changed] += change
        if touched is not None:
            touched.update(changes)
        return True

    def _count(self, option: Option, sign: int, changes: dict[int, int], most: int) -> float:
        """Adds or drops one use of `option`, and gives the cost of what comes or goes with it."""
        total, pending, edge = 0.0, [option], int(sign < 0)
        while pending and len(changes) <= most:
            cost, children = pending.pop()
            total += cost
            for child in children:
                change = changes.get(child, 0)
                changes[child] = change + sign
                if self.uses[child] + change == edge:
                    pending.append(self.classes[child][self.choice[child]])
        return total

    def _lower_below(self, eclass: int, option: Option) -> bool:
        """Updates the topological levels for `option`. False if it depends on `eclass` itself."""
        level, above, pending = self._level[eclass], set[int](), list(option.children)
        while pending:
            child = pending.pop()
            if child == eclass:
                return False
            if child not in above and self._level[child] >= level:
                above.add(child)
                pending += self.chosen(child).children
        for child in above:
            self._level[child] = level
        return True
