"""Improves a choice one e-class at a time, by the exact change in the sum of its costs.

This finds what bottom-up choices miss: that separate users could share one form of a value.
"""

from __future__ import annotations

from typing import NamedTuple

from eqsat.extract.solvers.greedy import tree
from eqsat.extract.solvers.problem import Choice, Option, Problem, is_cheaper

_MOST_SWEEPS = 8
_HORIZON = 96  # e-classes that one move may touch, which keeps a sweep linear


def improve(problem: Problem, start: Choice) -> Choice:
    """A move brings in unused e-classes as `start` has them, and then as they best reuse others."""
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
    """A choice that changes, and how often each e-class is used."""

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
        """The costs that would come and go with a switch, unless it reaches too far."""
        changes: dict[int, int] = {}
        added = self._count(self.classes[eclass][position], +1, changes, _HORIZON)
        removed = self._count(self.chosen(eclass), -1, changes, _HORIZON)
        return Move(added, removed) if len(changes) <= _HORIZON else None

    def switch(self, eclass: int, position: int, touched: set[int] | None = None) -> bool:
        """Fails if it would close a cycle. `touched` gains the e-classes whose uses it counts."""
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
        """Makes the levels fit `option`, unless it needs `eclass` itself."""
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
