import re

import numpy as np
import pytest

import eqsat
from eqsat.checking.check import check_rule
from eqsat.checking.drafting import SAMPLERS
from eqsat.dsl.terms import NAMEABLE
from eqsat.ir.ops import ELEMENTWISE, OPS
from eqsat.optimizer.egraph.query import Pattern

DOT = "dot(transpose(x, p), y, batch=(bx, by), contract=(cx, cy))"
ABSORBED = "dot(x, y, batch=(p[bx], by), contract=(p[cx], cy))"
FAULTS = {
    "negative zero": "rule r: x + 0.0 => x",
    "NaN times zero": "rule r: x * 0.0 => 0.0",
    "not the inverse": "rule r: broadcast(transpose(x, p), s, a) => broadcast(x, s, a[p])",
    "wrong order, right type": """rule r: transpose(transpose(x, p), q) => transpose(x, q[p])
                                    if shape(x) == shape(x)[p] == shape(result)""",
    "dot's axis order": f"rule r: {DOT} => {ABSORBED}",
    "dot, right type": f"rule r: {DOT} => {ABSORBED} if shape(x)[p] == shape(x)",
    "rounding": "rule r: ((a: float) + b) + c => a + (b + c)",
    "rounding across sums": """rule r: reduce((x: float) + y, 0, a, "add")
                               => reduce(x, 0, a, "add") + reduce(y, 0, a, "add")""",
    "one ulp": "rule r: (x: float) / const c => x * const eval(1 / c)",
    "overflow": "rule r: log(exp(x: float)) => x",
    "wrap-around": "rule r: ((x: signed) * 2) / 2 => x",
    "NaN in a comparison": 'rule r: not compare(x: real, y, "LT") => compare(x, y, "GE")',
    "one op of many": "rule r for f in abs | floor | ceil | sign | tanh: f(f(x: float)) => f(x)",
    "one length": "rule r: concatenate(x, y..., axis=d) => concatenate(y..., x, axis=d)",
    "second pattern": "rule r: -(x: signed), abs(x) => 0 - x, x",
    "clamped start": """rule r: dynamic_slice(dynamic_slice(x, i, sizes=s), j, sizes=t)
                        => dynamic_slice(x, i + j, sizes=t)""",
    "fast math, sign": "rule r requires fast_math: sqrt((x: float) * x) => x",
    "fast math, domain": "rule r requires fast_math: log((x: float) * y) => log(x) + log(y)",
    "fast math, a little": "rule r requires fast_math: (x: f32) / 3 => x * 0.3333",
    "fast math, infinity": """rule r requires fast_math:
                              exp((x: float) + const c) => exp(x + const c + const c - const c)""",
}
SOUND = [
    "rule r: (x: real) + -0.0 => x",
    "rule r: 1 / sqrt(x: float) => rsqrt(x)",
    f"""rule r: {DOT} => transpose({ABSORBED}, identity(bx) + ranks(free) + identity(rest))
          let free = p[axes(x) - bx - cx] let rest = axes(y) - by - cy""",
    'rule r: reduce(reverse(x, a), init, a, "add") => reduce(x, init, a, "add")',
    "rule r requires fast_math: (a + b) * c <=> a * c + b * c",
    "rule r requires fast_math: exp(a) * exp(b) => exp(a + b)",
    """rule r: concatenate(slice(x, a, b, s), slice(x, c, e, s), axis=d) => slice(x, a, e, s)
         if s[d] == 1 and b[d] == c[d] and a == replace(c, [d], [a[d]])
         if e == replace(b, [d], [e[d]])""",
]


@pytest.fixture
def check(rules):
    return lambda text, instances=100, seed=0: check_rule(*rules(text), instances, seed)


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_found_with_a_program_that_shows_it(check, rules, fault, seed):
    outcome = check(FAULTS[fault], seed=seed)
    assert re.match(r".*my\.rules:1:6: error: rule 'r' ", str(outcome.error))
    module = eqsat.parse(outcome.program)
    if "turns" in outcome.error.message:
        results = eqsat.interpret(module)
        left, right = results[: len(results) // 2], results[len(results) // 2 :]
        assert [x.tobytes() for x in left] != [x.tobytes() for x in right]
    else:
        with pytest.raises(eqsat.Error, match=re.escape(outcome.error.message)):
            eqsat.optimize(module, rules(FAULTS[fault]))


def test_a_counterexample_is_small(check):
    outcome = check("rule r: (x: f32) + 0.0 => x")
    assert outcome.error.message == "rule 'r' turns 0.0 into -0.0"
    assert [x.shape for x in eqsat.interpret(eqsat.parse(outcome.program))] == [(), ()]


@pytest.mark.parametrize("rule", SOUND)
def test_a_sound_rule_passes(check, rule):
    outcome = check(rule)
    assert outcome.error is None and outcome.instances >= 20


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("rule r: abs(x) => x if rank(x) < 0", "matched none"),
        ("rule r: exp(x: integer) => x", "matched none"),
        ("rule r: abs(x) => x if [1][2] == 1", r"matched none.*no value at .*my\.rules:1:\d+"),
        ("rule r requires fast_math: (x: float) / 0 => x", "without a definite value"),
    ],
)
def test_a_rule_that_cannot_be_tested_fails(check, monkeypatch, rule, message):
    monkeypatch.setattr("eqsat.checking.survey._MOST_OVERTIME", 200)
    assert re.search(message, check(rule, 10).error.message)


def test_a_rule_that_egglog_does_not_fire_fails(check, monkeypatch):
    match = Pattern._match

    def never(pattern, *term):
        pattern._facts.append("(= 0 1)")
        return match(pattern, *term)

    monkeypatch.setattr(Pattern, "_match", never)
    assert "did not fire" in check("rule r: -(-x) => x", 5).error.message


def test_every_op_has_instances(check):
    assert SAMPLERS.keys() == NAMEABLE
    for op in sorted(NAMEABLE - ELEMENTWISE):
        header, term = ("", f"{op}(x)[0]") if OPS[op].results > 1 else (f"for f in {op}", "f(x...)")
        outcome = check(f"rule r {header}: {term} as t => reshape(t, shape(t))", 8)
        assert outcome.error is None and outcome.instances >= 8, op


def test_each_op_of_a_family_is_tried(check):
    # Each rule is wrong for one op only.
    for op in np.random.default_rng(0).choice(sorted(ELEMENTWISE), 6, replace=False):
        rule = f"""rule r for f in elementwise: f(x...) as t => reshape(t, s)
                     let s = [shape(t), [7, 7]][[0, 1][f == "{op}"]]"""
        assert "invalid op" in check(rule, 25).error.message


def test_the_seed_decides_the_outcome(check):
    def summary(outcomes):
        return [(outcome.instances, outcome.program) for outcome in outcomes]

    first, again, other = (
        [check(f, seed=seed) for f in [*FAULTS.values()][:4]] for seed in (3, 3, 4)
    )
    assert summary(first) == summary(again) != summary(other)
