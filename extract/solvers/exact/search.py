"""The ILP search: presolve, an integer program for each part, then large neighbourhood search.

An e-class that every choice needs is paid for anyway, so the problem splits there. In a chain of
ten layers whose outputs are all needed, each layer is a part: ten small programs instead of one
large one. Parts are solved smallest first, while the `Effort` lasts. For the others, random
neighbourhoods of the current choice are solved, and their gaps give the lower bound.
"""

from __future__ import annotations

import math
import time
from dataclasses import dataclass, replace
from random import Random

from eqsat.extract.solvers.exact.graph import size
from eqsat.extract.solvers.exact.neighbourhood import neighbourhood
from eqsat.extract.solvers.exact.parts import Part, split
from eqsat.extract.solvers.local_search import improve
from eqsat.extract.solvers.problem import Choice, Problem, Solution, is_cheaper
from eqsat.extract.solvers.traversal import reach

_UNLIMITED = 2**31 - 1
_FIRST_NEIGHBOURHOOD = 200
_ENODES_A_SECOND = 400  # beyond which the solver is unlikely to get past its first relaxation


@dataclass(frozen=True, kw_only=True)
class Effort:
    """Limits on the ILP search. Without a deadline, the result does not depend on the machine."""

    largest_problem: int = _UNLIMITED  # in e-nodes; a larger one is not even presolved
    largest_part: int  # in e-nodes; a larger one does not go to the solver
    enodes: int  # of all the parts that go to the solver
    solver_nodes: int  # of branch and bound, in one run
    runs: int  # for one part; each cuts off the cycles of the last
    neighbourhoods: int
    least_gain: float = 0.0  # share of the cost that a part must be able to save
    deadline: float = math.inf

    @staticmethod
    def lasting(seconds: float) -> Effort:
        return Effort(
            largest_part=int(min(_ENODES_A_SECOND * seconds, _UNLIMITED)),
            enodes=_UNLIMITED,
            solver_nodes=_UNLIMITED,
            runs=_UNLIMITED,
            neighbourhoods=_UNLIMITED,
            deadline=time.monotonic() + seconds,
        )

    @property
    def seconds(self) -> float:
        return self.deadline - time.monotonic()

    def share(self, fraction: float) -> Effort:
        return replace(self, deadline=time.monotonic() + fraction * self.seconds)


def search(problem: Problem, start: Choice, effort: Effort) -> Solution:
    if sum(map(len, problem.classes)) > effort.largest_problem:
        return Solution(start)
    choice = list(start)
    order = problem.children_first(choice, range(len(choice)))
    whole = Part({c: dict(enumerate(problem.classes[c])) for c in order}, problem.roots)
    gap, unsolved = _solve_parts(whole, choice, effort)
    bound = problem.cost(choice) - gap
    open_classes = {eclass for part in unsolved for eclass in part.graph}
    if open_classes:
        choice = _search_neighbourhoods(problem, choice, open_classes, effort)
    cost = problem.cost(choice)
    optimal = not unsolved or not is_cheaper(bound, cost)
    return Solution(choice, cost if optimal else bound, optimal)


def _solve_parts(whole: Part, choice: Choice, effort: Effort) -> tuple[float, list[Part]]:
    """Improves `choice`. Gives how far from the optimum it may still be, and in which parts."""
    gap, unsolved, enodes = 0.0, [], effort.enodes
    least_gain = effort.least_gain * abs(whole.cost(choice))
    for part in sorted(split(whole, choice), key=lambda part: size(part.graph)):
        bound, count = part.simple_bound(), size(part.graph)
        if not is_cheaper(bound, part.cost(choice)):
            continue
        solved = False
        if count <= min(enodes, effort.largest_part) and part.cost(choice) - bound >= least_gain:
            enodes -= count
            found_bound, solved = _solve(part, choice, effort.share(1 / 3))
            bound = max(bound, found_bound)
        if not solved:
            gap += max(0.0, part.cost(choice) - bound)
            unsolved.append(part)
    return gap, unsolved


def _solve(part: Part, choice: Choice, effort: Effort) -> tuple[float, bool]:
    """Improves `choice`. Gives a lower bound, and whether it is reached."""
    from eqsat.extract.solvers.exact.ilp import IntegerProgram

    program, bound = IntegerProgram(part, choice), -math.inf
    for _ in range(effort.runs):
        outcome = program.solve(choice, effort.solver_nodes, effort.deadline)
        bound = max(bound, outcome.lower_bound)
        if not is_cheaper(part.cost(outcome.found), part.cost(choice)) and not part.has_rewards:
            return bound, outcome.finished
        if not program.exclude_cycles(outcome.found):
            if is_cheaper(part.cost(outcome.found), part.cost(choice)):
                for eclass, position in outcome.found.items():
                    choice[eclass] = position
            return bound, outcome.finished
        if not outcome.finished:
            break
    return bound, False


def _search_neighbourhoods(
    problem: Problem, choice: Choice, open_classes: set[int], effort: Effort
) -> Choice:
    """Large neighbourhood search. Neighbourhoods grow while the solver finishes them."""
    random, most = Random(0), _FIRST_NEIGHBOURHOOD
    for _ in range(effort.neighbourhoods):
        if effort.seconds <= 0:
            break
        focus = _focus(problem, choice, open_classes, random)
        part, choice = neighbourhood(problem, choice, focus, most, random)
        before = problem.cost(choice)
        _, unsolved = _solve_parts(part, choice, effort.share(1 / 2))
        most = max(1, most * 2 // 3) if unsolved else min(most * 5 // 4 + 1, effort.largest_part)
        if is_cheaper(problem.cost(choice), before):
            choice = improve(problem, choice)
    return choice


def _focus(problem: Problem, choice: Choice, open_classes: set[int], random: Random) -> list[int]:
    """A random cluster of used e-classes that are near each other in the e-graph."""
    used = open_classes.intersection(problem.used(choice))

    def neighbours(eclass: int) -> list[int]:
        users = [user for user, _ in problem.users[eclass]]
        children = [child for option in problem.classes[eclass] for child in option.children]
        return [each for each in users + children if each in open_classes]

    nearest = [each for each in reach([random.choice(sorted(used))], neighbours) if each in used]
    return nearest[: math.ceil(len(nearest) ** random.uniform(0.5, 1))]
