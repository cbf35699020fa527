import random
from functools import reduce

import numpy as np
import pytest

import eqsat
from eqsat.optimizer.offers import contractions
from programs import assert_consistent

ALONE = [rule for rule in eqsat.default_rules() if rule.name == "contraction_order"]


def optimized(function, *shapes, dtype=np.float64, rules=ALONE, fast_math=True):
    rng = np.random.default_rng(0)
    arguments = [rng.integers(-2, 3, shape).astype(dtype) for shape in shapes]
    result = eqsat.optimize(eqsat.trace(function, *arguments), rules, "flops", fast_math=fast_math)
    got, want = eqsat.interpret(result.module, *arguments), function(*arguments)
    np.testing.assert_allclose(got, want, rtol=1e-12)
    return result


def network(left, right, operator, state):
    t = np.einsum("awb,cvd->awbcvd", left, right)
    return np.einsum("abcdst,bsd->atc", np.einsum("awbcvd,wstv->abcdst", t, operator), state)


NETWORK = (8, 5, 8), (8, 5, 8), (5, 2, 2, 5), (8, 2, 8)


def test_a_network_gets_the_order_of_an_exhaustive_search():
    def best(left, right, operator, state):
        t = np.einsum("awb,bsd->awsd", left, state)
        return np.einsum("adtv,cvd->atc", np.einsum("awsd,wstv->adtv", t, operator), right)

    report = optimized(network, *NETWORK).report
    assert report.cost_after <= optimized(best, *NETWORK, rules=[]).report.cost_after
    assert report.used == {"contraction_order": 1}


def test_it_needs_fast_math_and_can_be_disabled():
    for options in ({"fast_math": False}, {"rules": []}):
        report = optimized(network, *NETWORK, **options).report
        assert report.cost_after == report.cost_before


def test_a_long_chain_of_square_matrices_is_bracketed_from_the_vector():
    report = optimized(lambda *xs: reduce(np.matmul, xs), *[(12, 12)] * 14, (12,)).report
    assert report.cost_after == 14 * 2 * 12 * 12


def test_a_sum_of_broadcast_products_is_a_network():
    def function(a, b, v):
        return (a[:, :, None] * b[None] * v).sum((1, 2))

    assert optimized(function, (30, 30), (30, 30), (30,)).report.cost_after == 2 * 2 * 30 * 30


def test_a_product_with_another_reader_stays():
    def function(a, b, v):
        return np.concatenate([((product := a @ b) @ v)[None], product])

    assert optimized(function, (30, 30), (30, 30), (30,)).report.applied == {}


def test_f16_keeps_its_order():
    module = eqsat.trace(lambda a, v: a @ a @ v, np.ones((40, 40), "e"), np.ones(40, "e"))
    assert eqsat.optimize(module, ALONE, fast_math=True).report.applied == {}


@pytest.mark.parametrize("seed", range(60))
def test_every_offer_equals_its_network(seed, monkeypatch):
    monkeypatch.setattr(contractions, "_LEAST_WORK", 0)
    monkeypatch.setattr(contractions, "_WORTH_OFFERING", np.inf)
    rng = random.Random(seed)
    extents = {label: rng.choice([1, 2, 3, 3]) for label in "abcdef"}
    terms = ["".join(rng.sample("abcdef", rng.randint(0, 3))) for _ in range(rng.randint(3, 11))]
    used = sorted(set("".join(terms)))
    equation = f"{','.join(terms)}->{''.join(rng.sample(used, rng.randint(0, min(3, len(used)))))}"
    shapes = ([extents[label] for label in term] for term in terms)
    arguments = [np.asarray(np.random.default_rng(seed).integers(1, 4, s), float) for s in shapes]
    module = eqsat.trace(lambda *xs: np.einsum(equation, *xs), *arguments)
    result = eqsat.optimize(module, ALONE, fast_math=True)
    assert_consistent(result.egraph, arguments)


def test_an_unknown_builtin_is_an_error(rules):
    with pytest.raises(eqsat.Error, match="did you mean 'contraction_order'"):
        optimized(network, *NETWORK, rules=rules("builtin contraction_ordr"))
