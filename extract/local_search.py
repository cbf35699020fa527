"""Improves a choice one e-class at a time, by the exact change in the whole program's cost.

This finds what bottom-up choices miss: that separate users could share one form of a value.
"""

from __future__ import annotations

from eqsat.extract.problem import Choice, Option, Problem

_MOST_SWEEPS = 8
_HORIZON = 64  # e-classes that one move may touch, which keeps a sweep linear
_NOISE = 1e-9


def improve(problem: Problem, start: Choice) -> Choice:
    """`start` must be acyclic over all e-classes, used or not. So is the result."""
    search = _Search(problem, start)
    for _ in range(_MOST_SWEEPS):
        needed = problem.children_first(search.choice, problem.roots)
        if not sum(map(search.improve_class, reversed(needed))):
            break
    return search.choice


class _Search:
    def __init__(self, problem: Problem, start: Choice) -> None:
        self.classes = problem.classes
        self.choice = list(start)
        self.uses = [0] * len(start)
        for root in problem.roots:
            self.uses[root] += 1
        for eclass in problem.children_first(start, problem.roots):
            for child in self.chosen(eclass).children:
                self.uses[child] += 1
        # No e-class is lower than its children, so a cycle through it stays at or above its level.
        self.level = [0] * len(start)
        for level, eclass in enumerate(problem.children_first(start, range(len(start)))):
            self.level[eclass] = level

    def chosen(self, eclass: int) -> Option:
        return self.classes[eclass][self.choice[eclass]]

    def improve_class(self, eclass: int) -> bool:
        improved = False
        for position in range(len(self.classes[eclass]) if self.uses[eclass] else 0):
            if position != self.choice[eclass]:
                improved |= self._try(eclass, position)
        return improved

    def _try(self, eclass: int, position: int) -> bool:
        option = self.classes[eclass][position]
        changes: dict[int, int] = {}
        added = self._count(option, +1, changes)
        removed = None if added is None else self._count(self.chosen(eclass), -1, changes)
        if added is None or removed is None or added >= removed * (1 - _NOISE):
            return False
        if not self._lower_below(eclass, option):
            return False
        self.choice[eclass] = position
        for changed, change in changes.items():
            self.uses[changed] += change
        return True

    def _count(self, option: Option, sign: int, changes: dict[int, int]) -> float | None:
        """Adds or drops one use of `option`, and gives the cost of what comes or goes with it."""
        total, pending = 0.0, [option]
        while pending:
            if len(changes) > _HORIZON:
                return None
            option = pending.pop()
            total += option.cost
            for child in option.children:
                before = self.uses[child] + changes.get(child, 0)
                changes[child] = changes.get(child, 0) + sign
                if min(before, before + sign) == 0:
                    pending.append(self.chosen(child))
        return total

    def _lower_below(self, eclass: int, option: Option) -> bool:
        """Makes the levels fit `option`, unless it needs `eclass` itself."""
        level, above, pending = self.level[eclass], set[int](), list(option.children)
        while pending:
            child = pending.pop()
            if child == eclass:
                return False
            if child not in above and self.level[child] >= level:
                above.add(child)
                pending += self.chosen(child).children
        for child in above:
            self.level[child] = level
        return True
