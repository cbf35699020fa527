"""Every extractor against brute force, on small cyclic e-graphs."""

import itertools
import random
from dataclasses import replace

import pytest
from hypothesis import given, settings

from eqsat.extract.extractors import METHODS, THOROUGH
from eqsat.extract.solvers.exact import needs
from eqsat.extract.solvers.exact.search import search
from eqsat.extract.solvers.greedy import greedy
from eqsat.extract.solvers.problem import Option, Problem
from eqsat.extract.solvers.traversal import cyclic_components
from programs import seeds

COSTS = [[0, 1, 2, 10], [0, 0, 0, 1], [-3, -1, 0, 1, 4], [1e-9, 3e-9, 7e-9], [1, 2, 1e7, 1e7 + 1]]


def random_problem(seed, most=8):
    """The first e-node of each e-class reads earlier ones, and is often the dearest."""
    rng = random.Random(seed)
    size, costs = rng.randint(2, most), rng.choice(COSTS)

    def option(below, extra=0):
        children = rng.sample(range(below), min(below, rng.choice([0, 1, 1, 1, 2, 2, 3])))
        return Option(rng.choice(costs) + extra, tuple(children))

    classes = [
        [option(n, rng.choice([0, max(costs)])), *(option(size) for _ in range(rng.randrange(3)))]
        for n in range(size)
    ]
    for options in classes:
        rng.shuffle(options)
    return Problem(classes, tuple(rng.choices(range(size), k=rng.randint(1, 3))))


def cost_of(problem, choice, starts):
    """None if there is a cycle."""
    done = set()

    def visit(eclass, path):
        children = problem.classes[eclass][choice[eclass]].children
        if eclass in path or not all(c in done or visit(c, {*path, eclass}) for c in children):
            return False
        done.add(eclass)
        return True

    if all(visit(start, ()) for start in starts):
        return sum(problem.classes[eclass][choice[eclass]].cost for eclass in done)
    return None


def brute_force(problem):
    choices = itertools.product(*(range(len(options)) for options in problem.classes))
    return min(c for each in choices if (c := cost_of(problem, each, problem.roots)) is not None)


def close(cost):
    return pytest.approx(cost, rel=1e-10, abs=0)


@settings(max_examples=settings().max_examples * 10)
@given(seeds)
def test_every_extractor_is_valid_and_ilp_is_optimal(seed):
    problem = random_problem(seed)
    best, costs = brute_force(problem), {}
    for name, extractor in METHODS.items():
        choice, bound, optimal = extractor.solve(problem)
        assert cost_of(problem, choice, range(len(choice))) is not None
        costs[name] = cost_of(problem, choice, problem.roots)
        assert problem.cost(choice) == close(costs[name])
        assert bound is None or bound <= best or bound == close(best)
        assert not optimal or costs[name] == close(best)
        assert optimal or name != "ilp"
    assert costs["auto"] <= costs["greedy"] or costs["auto"] == close(costs["greedy"])


@settings(max_examples=settings().max_examples * 3)
@given(seeds)
def test_ilp_finds_the_optimum_from_a_poor_start_and_with_a_short_memory(seed):
    problem = random_problem(seed)
    negated = [
        [Option(1 / (1 + abs(cost)), kids) for cost, kids in each] for each in problem.classes
    ]
    start = greedy(Problem(negated, problem.roots))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(needs, "_SPAN", 3)
        patch.setattr(needs, "_MASK", 7)
        solution = search(problem, start, THOROUGH)
    assert solution.optimal
    assert cost_of(problem, solution.choice, problem.roots) == close(brute_force(problem))


def shared_work(groups):
    """In each group three roots cost 10 each, or 1 each with a shared e-class that costs 15."""
    classes = [[Option(1, ())]]
    for _ in range(groups):
        classes.append([Option(15, (0,))])
        classes += [[Option(10, ()), Option(1, (len(classes) - 1,))]] * 3
    return Problem(classes, tuple(c for c in range(len(classes)) if c % 4 != 1 and c))


def test_neighbourhoods_improve_a_part_that_is_too_large_to_solve():
    problem = shared_work(30)
    start = METHODS["greedy"].solve(problem).choice
    effort = replace(THOROUGH, largest_part=50, neighbourhoods=6)
    solution = search(problem, start, effort)
    assert (
        solution.lower_bound <= 30 * 18 + 1 <= problem.cost(solution.choice) < problem.cost(start)
    )
    assert not solution.optimal
    assert search(problem, start, effort) == solution


def test_independent_parts_are_solved_one_by_one():
    problem = shared_work(30)
    problem = Problem(problem.classes, (0, *problem.roots))
    solution = search(problem, greedy(problem), replace(THOROUGH, largest_part=7))
    assert (problem.cost(solution.choice), solution.optimal) == (30 * 18 + 1, True)


def test_no_time_leaves_the_greedy_choice():
    problem = shared_work(2)
    solution = METHODS["ilp"].solve(problem, seconds=0)
    assert (problem.cost(solution.choice), solution.optimal) == (60, False)


def test_a_long_cycle_is_found_without_recursion():
    ring = {n: [(n + 1) % 20_000] for n in range(20_000)} | {-1: [5]}
    assert [len(component) for component in cyclic_components(ring)] == [20_000]
