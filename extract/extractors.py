"""The extractors, on plain problems and on programs."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

from eqsat.extract.pricing import Priced
from eqsat.extract.refinement import Refinement
from eqsat.extract.solvers.exact.search import Effort, search
from eqsat.extract.solvers.greedy import greedy, tree
from eqsat.extract.solvers.local_search import improve, overlay
from eqsat.extract.solvers.problem import Choice, Problem, Solution, is_cheaper

BRIEF = Effort(
    largest_problem=10_000,
    largest_part=250,
    enodes=500,
    solver_nodes=20,
    runs=3,
    neighbourhoods=0,
    least_gain=0.05,
)
THOROUGH = Effort(largest_part=3000, enodes=30_000, solver_nodes=200, runs=30, neighbourhoods=10)
_PROMISING_GAIN = 0.1


@dataclass(frozen=True)
class Method:
    name: str
    shares: bool = True  # whether it pays once for an e-class with several users
    effort: Effort | None = None  # of integer programming

    def solve(self, problem: Problem, seconds: float | None = None) -> Solution:
        """Extracts from a plain problem. With `seconds`, the ILP runs up to that long."""
        effort = self.effort if seconds is None or not self.effort else Effort.lasting(seconds)
        choice = improve(problem, greedy(problem)) if self.shares else tree(problem)
        return search(problem, choice, effort) if effort else Solution(choice)

    def choose(self, priced: Priced, deadline: float = math.inf, frugal: bool = False) -> Solution:
        """Extracts a program: greedy extraction, local search, refinement, and then the ILP.

        The bound and the optimality proof are about node costs, which the program's cost may
        overrule. `frugal` lets `auto` cut the last two short where the first two gain little.
        """
        problem = priced.problem
        if not self.shares:
            return Solution(tree(problem))
        bottom_up = greedy(problem)
        starts = [overlay(problem, priced.input_choice(), bottom_up), bottom_up]
        improved = [improve(problem, start) for start in starts]
        start = min(improved, key=problem.cost)
        is_brief = frugal and self.effort is BRIEF
        is_brief &= problem.cost(start) > (1 - _PROMISING_GAIN) * problem.cost(starts[0])
        choice = _best(priced, [*improved, starts[0]], deadline, descend=True, is_brief=is_brief)
        if not self.effort or is_brief:
            return Solution(choice)
        solution = search(problem, start, replace(self.effort, deadline=deadline))
        if is_cheaper(problem.cost(solution.choice), problem.cost(start)):
            choice = _best(priced, [choice, solution.choice], deadline, descend=False)
        return solution._replace(choice=choice)


def _best(
    priced: Priced, candidates: list[Choice], deadline: float, descend: bool, is_brief: bool = False
) -> Choice:
    """The candidate with the lowest whole-program cost, refined with pieces of the others."""
    problem = priced.problem
    if priced.model.is_additive:
        return min(candidates, key=lambda each: (problem.cost(each), len(problem.used(each))))
    distinct = {tuple((c, each[c]) for c in problem.used(each)): each for each in candidates[::-1]}
    scored = [(priced.program_cost(each), each) for each in reversed(distinct.values())]
    (cost, best), *others = sorted(scored, key=lambda pair: pair[0])
    refinement = Refinement(priced, best, cost, deadline, is_brief)
    for _, other in others:
        refinement.cross(other)
    if descend:
        refinement.descend()
    refined = refinement.choice
    return refined if refined != best and priced.program_cost(refined) < cost else best


METHODS = {
    extractor.name: extractor
    for extractor in (
        Method("auto", effort=BRIEF),
        Method("tree", shares=False),
        Method("greedy"),
        Method("ilp", effort=THOROUGH),
    )
}
