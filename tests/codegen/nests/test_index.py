import itertools
import math
import random

from hypothesis import given, settings

from eqsat.codegen.nests.index import Index, Quotient, Var, flatten, unflatten
from programs import seeds


def value(index, point):
    def atom_value(atom):
        if isinstance(atom, Var):
            return point[atom]
        inner = value(atom.of, point)
        return inner // atom.by if isinstance(atom, Quotient) else inner % atom.by

    return index.constant + sum(atom_value(atom) * factor for atom, factor in index.terms)


@settings(max_examples=settings().max_examples * 10)
@given(seeds)
def test_simplification_keeps_the_value_and_the_bound(seed):
    rng = random.Random(seed)
    variables = [Var(name, rng.choice([1, 2, 3, 4, 8])) for name in "ijk"]
    points = list(itertools.product(*(range(variable.extent) for variable in variables)))
    known = [(Index.of(v), [point[n] for point in points]) for n, v in enumerate(variables)]
    for _ in range(10):
        (a, ours), (b, theirs) = known[-1], rng.choice(known)
        n = rng.choice([1, 2, 3, 4, 6, 8, 12])
        step = rng.choice(
            [
                lambda x, y, n=n: x * n + y,
                lambda x, y, n=n: x + n,
                lambda x, y, n=n: x // n,
                lambda x, y, n=n: x % n,
                lambda x, y, n=n: x // n * n + y % n,
            ]
        )
        index, numbers = step(a, b), list(map(step, ours, theirs))
        assert [value(index, dict(zip(variables, p, strict=True))) for p in points] == numbers
        assert max(numbers) <= index.largest
        known.append((index, numbers))


def test_a_reshape_and_its_inverse_cancel():
    shape = (5, 12, 1, 7)
    flat = Index.of(Var("i", math.prod(shape)))
    assert flatten(unflatten(flat, shape), shape) == flat


def test_lanes_stay_adjacent_where_a_vector_cannot_straddle_a_row():
    lane = Var("lane", 8)
    flat = Index.of(Var("step", 96)) * 8 + Index.of(lane)
    assert [index.stride(lane) for index in unflatten(flat, (12, 64))] == [0, 1]
    assert [index.stride(lane) for index in unflatten(flat, (64, 12))] == [None, None]
