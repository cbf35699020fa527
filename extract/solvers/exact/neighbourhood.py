"""Large neighbourhood search: a random subproblem around a choice, small enough for the ILP."""

from __future__ import annotations

import heapq
from collections.abc import Sequence
from random import Random

from eqsat.extract.solvers.exact.graph import Graph
from eqsat.extract.solvers.exact.parts import Part
from eqsat.extract.solvers.greedy import settle
from eqsat.extract.solvers.problem import Choice, Option, Problem


def neighbourhood(
    problem: Problem, choice: Choice, focus: Sequence[int], most: int, random: Random
) -> tuple[Part, Choice]:
    """The used e-nodes, and about `most` more: the shortest detours of the e-classes in `focus`.

    A detour ends in used e-classes, and its length is what it adds, under blurred costs.
    The choice that is returned differs only where it is not used.
    """
    used, choice = problem.used(choice), list(choice)
    step = random.choice([0.01, 0.1, 1.0]) * abs(problem.cost(choice)) / len(used)
    blur = [random.lognormvariate(0, 1) for _ in problem.classes]
    lengths = [0.0] * len(choice)

    def length(eclass: int, option: Option) -> float:
        own = (max(option.cost, 0.0) + step) * blur[eclass]
        return own + sum([lengths[child] for child in option.children])

    for eclass, position, total in settle(problem, length, used):
        choice[eclass], lengths[eclass] = position, total

    graph: Graph = {c: {choice[c]: problem.classes[c][choice[c]]} for c in used}
    queue: list[tuple[float, int, int]] = []

    def open_class(eclass: int, above: float) -> None:
        for position, option in enumerate(problem.classes[eclass]):
            heapq.heappush(queue, (above + length(eclass, option), eclass, position))

    for eclass in focus:
        open_class(eclass, 0.0)
    while queue and most > 0:
        total, eclass, position = heapq.heappop(queue)
        pending = [(eclass, position)]
        while pending:
            eclass, position = pending.pop()
            most -= position not in graph[eclass]
            option = graph[eclass][position] = problem.classes[eclass][position]
            for child in option.children:
                if child not in graph:
                    graph[child] = {}
                    pending.append((child, choice[child]))
                    open_class(child, total - lengths[child])
    order = problem.children_first(choice, graph)
    return Part({eclass: graph[eclass] for eclass in order}, problem.roots), choice
