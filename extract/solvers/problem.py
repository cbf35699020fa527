"""The extraction problem, reduced to costs and e-class numbers."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeAlias

from eqsat.ir.types import Ints

# For each e-class, the position of its chosen e-node. It has no cycle, even where it is not used.
Choice: TypeAlias = list[int]

LARGEST_COST = 1e200  # so that no sum overflows
_NOISE = 1e-12


class Option(NamedTuple):
    """An e-node, as a solver sees it."""

    cost: float
    children: Ints  # distinct e-classes


class Solution(NamedTuple):
    choice: Choice
    lower_bound: float | None = None  # on the cost of any choice
    optimal: bool = False


@dataclass(frozen=True)
class Problem:
    """An e-graph with costs. Each e-class has a finite term; costs are finite, of any sign."""

    classes: Sequence[Sequence[Option]]
    roots: Ints

    @cached_property
    def users(self) -> list[list[tuple[int, int]]]:
        """For each e-class, the e-class and position of each e-node that reads it."""
        users: list[list[tuple[int, int]]] = [[] for _ in self.classes]
        for eclass, options in enumerate(self.classes):
            for position, option in enumerate(options):
                for child in option.children:
                    users[child].append((eclass, position))
        return users

    def children_first(
        self, choice: Choice, starts: Iterable[int], skipped: Iterable[int] = ()
    ) -> list[int]:
        """The e-classes that `starts` need, without the `skipped` and what only those need."""
        order: list[int] = []
        seen = set(skipped)
        stack = [(start, False) for start in starts][::-1]
        while stack:
            eclass, leaving = stack.pop()
            if leaving:
                order.append(eclass)
            elif eclass not in seen:
                seen.add(eclass)
                stack.append((eclass, True))
                children = self.classes[eclass][choice[eclass]].children
                stack += [(child, False) for child in reversed(children)]
        return order

    def used(self, choice: Choice) -> list[int]:
        return self.children_first(choice, self.roots)

    def cost(self, choice: Choice) -> float:
        """The DAG cost: each e-node that the roots need, counted once."""
        return sum(self.classes[eclass][choice[eclass]].cost for eclass in self.used(choice))


def is_cheaper(cost: float, other: float) -> bool:
    """Whether `cost` is below `other` by more than rounding error."""
    return cost + _NOISE * abs(cost) < other
