import random

from hypothesis import given, settings

from eqsat.extract.solvers import greedy as greedy_module
from eqsat.extract.solvers.greedy import greedy
from eqsat.extract.solvers.local_search import improve
from eqsat.extract.solvers.problem import Option, Problem
from programs import seeds


def problem(roots, *classes):
    return Problem([[Option(cost, tuple(kids)) for cost, *kids in each] for each in classes], roots)


def assert_acyclic(problem, choice):
    order = problem.children_first(choice, range(len(choice)))
    for position, eclass in enumerate(order):
        assert set(problem.classes[eclass][choice[eclass]].children) <= set(order[:position])


def test_what_operands_share_is_paid_once():
    # As a tree, the first option costs 23 and the second 15.
    diamond = problem((3,), [(10,)], [(1, 0)], [(1, 0)], [(1, 1, 2), (15,)])
    assert diamond.cost(greedy(diamond)) == 13


def test_a_free_cycle_is_not_taken():
    loop = problem((0,), [(0, 1), (7,)], [(0, 0), (5,)])
    choice = improve(loop, greedy(loop))
    assert_acyclic(loop, choice)
    assert loop.cost(choice) == 5


def test_local_search_lets_separate_roots_share():
    # Alone, the second root is cheaper computed afresh than derived from the first.
    two = problem((0, 1), [(10,)], [(10,), (1, 0)])
    assert (two.cost(greedy(two)), two.cost(improve(two, greedy(two)))) == (20, 11)


def test_a_ladder_whose_tree_is_exponential_is_priced_exactly():
    rungs = 2 * greedy_module._CHUNK + 10
    steps = [[(1, n - 1, n - 2)] for n in range(2, rungs)]
    for shortcut, best in ((rungs + 0.5, rungs), (rungs - 0.5, rungs - 0.5)):
        ladder = problem((rungs,), [(1,)], [(1,)], *steps, [(0, rungs - 1), (shortcut,)])
        assert ladder.cost(greedy(ladder)) == best


@settings(max_examples=settings().max_examples * 5)
@given(seeds)
def test_choices_in_cyclic_graphs_are_acyclic_and_search_never_worsens_them(seed):
    rng = random.Random(seed)
    size = rng.randint(1, 12)

    def option(below):
        return rng.choice([0, 1, 2, 10]), *rng.sample(range(below), min(below, rng.randrange(3)))

    classes = [[option(n), *(option(size) for _ in range(rng.randrange(4)))] for n in range(size)]
    graph = problem(tuple(rng.choices(range(size), k=3)), *classes)
    for start in (greedy(graph), [0] * size):
        better = improve(graph, start)
        assert_acyclic(graph, start)
        assert_acyclic(graph, better)
        assert graph.cost(better) <= graph.cost(start)
