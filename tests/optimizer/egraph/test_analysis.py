import random

import numpy as np
import pytest

import eqsat
from eqsat.optimizer.pipeline import optimize_module
from programs import ops

BOUNDS = """
property within(max low, min high): x: float
fact of_tanh: tanh(x) is within(-1, 1)
fact of_abs: abs(x) is within(0, inf)
fact of_bounded_abs: abs(x is within(a, b)) is within(-inf, max(-a, b))
fact of_sum: (x is within(a, b)) + (y is within(c, d)) is within(a + c, b + d)
fact of_exp: exp(x) is within(0, inf)
fact implied: x is within(low, _) is nonnegative if low >= 0
rule needless_minimum: minimum(x is within(_, high), broadcast(const c)) => x
  if high <= scalar(c)
rule needless_abs: abs(x is nonnegative) => x
"""
X = np.ones(4, np.float32)


def optimized(function, rules, *assume, examples=(X,)):
    module = eqsat.trace(function, *examples)
    return optimize_module(module, rules, "size", "auto", False, eqsat.Limits(), assume)


def test_bounds_of_several_facts_merge_and_are_explained(rules):
    def function(x):
        return np.minimum(np.abs(np.abs(np.tanh(x)) + np.abs(np.tanh(x))), 2), np.exp(x)

    result = optimized(function, rules(BOUNDS))
    assert ops(result.module) == ["tanh", "abs", "add", "exp"]
    assert result.report.used.keys() == {r.name for r in rules(BOUNDS)} - {"of_exp"}


def test_a_bound_that_is_too_loose_enables_nothing(rules):
    result = optimized(lambda x: np.minimum(np.tanh(x) + np.tanh(x), 1.5), rules(BOUNDS))
    assert "minimum" in ops(result.module)


def test_a_union_keeps_the_facts_of_both_sides(rules):
    mine = rules(BOUNDS + "rule late: sin(x) => tanh(-(-x))")
    assert "minimum" not in ops(optimized(lambda x: np.minimum(np.sin(x), 1), mine).module)


def test_facts_do_not_depend_on_the_order_of_rules(rules):
    def function(x):
        return np.minimum(np.abs(np.exp(x) + np.abs(np.tanh(x))), 9) + np.abs(np.tanh(x))

    mine, outcomes = list(rules(BOUNDS)), set()
    for seed in range(4):
        random.Random(seed).shuffle(mine)
        result = optimized(function, mine)
        outcomes.add((str(result.module), str(result.report.applied)))
    assert len(outcomes) == 1


def test_facts_that_no_rule_can_use_are_not_derived(rules):
    assert optimized(lambda x: np.tanh(x) + np.exp(x), rules(BOUNDS)).report.applied == {}


def test_a_bound_that_tightens_for_ever_ends(rules):
    mine = rules(BOUNDS + "fact shrink: x is within(a, b) is within(a, b - 1)")
    assert (
        optimized(lambda x: np.minimum(np.tanh(x), -1e9), mine).report.stop_reason == "node limit"
    )


def test_an_assumption_reaches_captures_but_not_a_loops_state(rules):
    def function(x, y):
        return eqsat.fori_loop(0, 3, lambda i, s: np.abs(s) - np.abs(y) * s, x)

    def count(*assume):
        return str(optimized(function, rules(BOUNDS), *assume, examples=(X, X)).module).count("abs")

    assert [count(), count((0, "nonnegative")), count((1, "within(2, 3.5)"))] == [2, 2, 1]


def test_an_assumption_reaches_every_part_and_only_its_own_argument(rules):
    def function(x, *others):
        for other in others:
            x = np.sin(np.sin(x) * np.abs(other))
        return x

    assume = [(at, "nonnegative") for at in range(100, 201)]
    result = optimized(function, rules(BOUNDS), *assume, examples=[X] * 201)
    kept = {node.operands[0] for node in result.module.entry.body.nodes if node.op == "abs"}
    assert kept == set(range(1, 100))


@pytest.mark.parametrize(
    ("fact", "message"),
    [
        ("symetric", "did you mean 'symmetric'"),
        ("symmetric", "argument 0 is a tensor<4xf32>, which cannot be symmetric"),
        ("within(1)", "takes 2 arguments, got 1"),
        ("within(a, b)", "expected a fact such as"),
    ],
)
def test_a_bad_assumption_is_refused(rules, fact, message):
    with pytest.raises(eqsat.Error, match=message):
        optimized(np.abs, rules(BOUNDS), (0, fact))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("fact f: abs(x) is positiv", r"1:19: .*did you mean 'positive'"),
        ("fact f: abs(x)", "a fact ends with what it concludes"),
        ("fact f: x is positive", "must start with an op"),
        ("fact f: abs(x) is range(0, top)", "'top' is not bound"),
        ("rule r: abs(x) => x is positive", "only a pattern can ask for a fact"),
        ("property p(least a): x", "after 'min' or 'max'"),
        ("property p: x property p: y", "already declared"),
        ("property p: x means compare(y, 0, 'LT')".replace("'", '"'), "'y' is not bound"),
    ],
)
def test_a_mistake_in_a_fact_is_reported_on_loading(rules, text, message):
    with pytest.raises(eqsat.Error, match=message):
        rules(text)


def test_the_new_keywords_are_still_names(rules):
    mine = rules("""rule fact: -(-is) => is let property = 1 let pays = 2 if pays > property
                    rule property for means in abs: means(means(fact)) => means(fact)""")
    assert ops(optimized(lambda x: np.abs(np.abs(np.negative(-x))), mine).module) == ["abs"]


def test_advice_steers_the_search_like_a_guard(rules):
    def kept(least):
        mine = rules(f"rule r: abs(abs(x)) => abs(x) pays if size(x) > {least}")
        return len(ops(optimized(lambda x: np.abs(np.abs(x)), mine).module))

    assert [kept(3), kept(4)] == [1, 2]
