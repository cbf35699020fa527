import json
import sys

import numpy as np
import pytest

import eqsat
from eqsat.cli import main
from eqsat.proving.axioms import Axiom
from eqsat.proving.proof import proof_of
from eqsat.proving.prove import prove_rule
from eqsat.proving.refutation import Search
from eqsat.proving.symbolic.solver import Solver

FAST = "requires fast_math"
MATMUL = "([], []), ([1], [0])"
WRONG = {
    "negative zero": "rule r: (x: float) + 0 => x",
    "overflow": "rule r: ((x: float) * 2) * 0.5 => x",
    "one value of 2^32": 'rule r: compare((x: ui32) * 2654435761, 12345, "EQ") => 0',
    "wrap-around": 'rule r: compare(abs(x: signed), 0, "GE") => 1',
    "a long iota": 'rule r: compare(iota(s, a, t): integer, 0, "LT") => 0',
    "one extent": "rule r: reverse(x: [n], [0]) => x if n == 12345 or n == 1",
    "not the inverse": "rule r: broadcast(transpose(x, p), s, a) => broadcast(x, s, a[p])",
    "a stride": """rule r: slice(slice(x, a, _, s), b, _, t)
                   => slice(x, plus(a, b), limits(plus(a, b), shape(result), times(s, t)),
                            times(s, t))""",
    "another type": "rule r: convert(x: f32, _) => x",
    "an invalid op": "rule r: -(x: float) => transpose(-x, [1, 0])",
    "a clip": f"rule r {FAST}: minimum(x: float, 6) => x",
    "a new logarithm": f"rule r {FAST}: log((x: float) * y) => log(x) + log(y)",
    "a new division": f"rule r {FAST}: (x: float) + y => x + y * y / y",
    "rounding across sums": """rule r: reduce((x: f32[2]) + y, 0, a, "add")
                               => reduce(x, 0, a, "add") + reduce(y, 0, a, "add")""",
    "an initial value twice": """rule r: reduce(concatenate(x: i32[_], y, axis=0), v, [0], "add")
                                 => reduce(x, v, [0], "add") + reduce(y, v, [0], "add")""",
    "the order of inverses": f"""rule r {FAST}: solve(dot(p: [n, n], q: [n, n], {MATMUL}), y)
                                 => solve(p, solve(q, y))""",
    "a sum out of range": """fact r:
        (((x: i8) is range(a, b)) + (_ is range(c, d))) is range(a + c, b + d)""",
    "underflow": "fact r: (((x: float) is positive) * (y is positive)) is positive",
    "a product of symmetric matrices": f"""fact r {FAST}:
        dot((x: [n, n]) is symmetric, (y: [n, n]) is symmetric, {MATMUL}) is symmetric""",
    "a singular Gram matrix": f"""fact r {FAST}:
        dot(x: float[_, _], x, ([], []), ([0], [0])) is positive_definite""",
    "a difference of semidefinite matrices": f"""fact r {FAST}:
        ((x is semidefinite) - (y is semidefinite)) is semidefinite""",
}
# The right side has no value where the left has one, which the checker does not count as wrong.
UNDEFINED = {
    "a guarded root": f"""rule r {FAST}: select(compare(x: float, 0, "GE"), sqrt(x) * 0, 0)
                          => sqrt(x) * 0""",
    "a division of an empty sum": f"""rule r {FAST}:
        reduce((x: float) / broadcast(v, _, []), 0, a, "add")
        => reduce(x, 0, a, "add") / broadcast(v, shape(result), [])""",
}
# Each is proved by way of the axiom.
BY_AXIOM = [
    (Axiom.commutativity, "rule r: (x: i8) * transpose(y, p) => transpose(y, p) * x"),
    (Axiom.ieee_special_values, "rule r: abs(x: f32) / abs(y: f32) => abs(x / y)"),
    (Axiom.elementary_signs, "fact r: tanh(cosh(x: f32)) is nonnegative"),
    (Axiom.exponential, f"rule r {FAST}: log(exp(x: f32) * exp(y)) => x + y"),
    (Axiom.exponential, f"rule r {FAST}: sinh(x: f32) / cosh(x) => tanh(x)"),
    (Axiom.trigonometry, f"rule r {FAST}: sin((x: f32) + y) => sin(x) * cos(y) + cos(x) * sin(y)"),
    (
        Axiom.order_of_accumulation,
        'rule r: reduce(reverse(x: f32, _), v, [0, 1], "add"): [] => reduce(x, v, [1, 0], "add")',
    ),
    (
        Axiom.inverse,
        f"""rule r {FAST}:
            matrix_inverse(dot(p: f64[n, n], matrix_inverse(q: f64[n, n]), {MATMUL}): f64)
            => dot(q, matrix_inverse(p), {MATMUL})""",
    ),
    (
        Axiom.determinant,
        f"""rule r {FAST}:
            log_determinant(dot(p: f64[n, n], q: f64[n, n], ([], []), ([0], [0])): f64)
            => log_determinant(p) + log_determinant(q)""",
    ),
    (Axiom.factorizations, f"fact r {FAST}: eigh(_: f64[_, _])[1] is orthogonal"),
    (
        Axiom.matrix_properties,
        f"""fact r {FAST}:
            (dot(x is orthogonal, (y: [n, n]) is permutation, {MATMUL}): [n, n]) is invertible""",
    ),
    (
        Axiom.semidefinite,
        f"""fact r {FAST}:
            (dot(x: f64[_, _], x, ([], []), ([0], [0])) * matrix_inverse(y is semidefinite))
            is semidefinite""",
    ),
]


@pytest.mark.parametrize("text", WRONG.values(), ids=WRONG)
def test_a_wrong_rule_has_no_proof_and_a_counterexample(text, rules):
    (rule,) = rules(text)
    found = proof_of(rule.directions[0], rule.requires_fast_math, Solver())
    assert found.doubt
    outcome = prove_rule(rule)
    assert outcome.verdict == "refuted"
    eqsat.parse(outcome.program)


@pytest.mark.parametrize("text", UNDEFINED.values(), ids=UNDEFINED)
def test_a_right_side_that_may_have_no_value_is_not_proved(text, rules):
    (rule,) = rules(text)
    assert not proof_of(rule.directions[0], True, Solver()).is_found


def test_a_counterexample_runs_and_shows_the_difference(rules):
    (rule,) = rules(WRONG["one value of 2^32"])
    left, right = eqsat.interpret(eqsat.parse(prove_rule(rule).program))
    assert not np.array_equal(left, right)


@pytest.mark.parametrize(("axiom", "text"), BY_AXIOM, ids=[axiom.name for axiom, _ in BY_AXIOM])
def test_what_an_axiom_proves_holds_in_the_interpreter(axiom, text, rules):
    (rule,) = rules(text)
    found = proof_of(rule.directions[0], rule.requires_fast_math, Solver())
    assert found.is_found
    assert axiom in found.axioms
    search = Search(rule, rule.directions[0])
    assert search.at_random(4) is None
    assert search.has_witness


def test_each_axiom_is_tested():
    assert {axiom for axiom, _ in BY_AXIOM} == set(Axiom)


@pytest.mark.parametrize(
    "text",
    [
        "rule r: -x => x if size(x) < 0",
        "rule r: -x => x if dtype(x) == i1",
        "rule r: -(x: [n]) => x if n > 3 and n < 4",
        "rule r: -((x: f32) is positive is negative) => x"
        '\nproperty negative: x: float means compare(x, 0, "LT")',
    ],
)
def test_conditions_that_nothing_satisfies_prove_nothing(text, rules, monkeypatch):
    monkeypatch.setattr("eqsat.proving.prove._INSTANCES", 1)
    monkeypatch.setattr("eqsat.proving.refutation._MOST_ATTEMPTS", 50)
    outcome = prove_rule(rules(text)[0])
    assert outcome.verdict == "unknown"
    assert "no instance" in outcome.reason


def test_a_rule_for_tensors_too_large_to_check_is_proved(rules):
    (rule,) = rules("rule r: reverse(reverse(x: [n], a), a) => x if n > 100000")
    assert prove_rule(rule).verdict == "proved"


def test_a_guard_on_the_rank_bounds_a_proof_and_higher_ranks_are_tested(rules):
    (rule,) = rules("rule r: reverse(x, a) => x if rank(x) == 5 or a == []")
    assert proof_of(rule.directions[0], False, Solver()).max_rank == 4
    assert prove_rule(rule).verdict == "refuted"


def test_a_doubt_at_a_rank_beyond_the_budget_leaves_no_proof(rules):
    (rule,) = rules(
        """rule r: convolution(x, w, a, b, c, stride, low, high, dx, dw, 1, 1)
           => convolution(x, w, a, b, c, stride, high, low, dx, dw, 1, 1)"""
    )
    assert not proof_of(rule.directions[0], False, Solver()).is_found


def test_a_verdict_does_not_depend_on_the_rules_before_it(rules):
    first, second = rules(f"{WRONG['a stride']}\nrule other: transpose(-x, p) => -transpose(x, p)")
    before = prove_rule(first)
    prove_rule(second)
    assert prove_rule(first) == before


RULES = f"""
rule twice: -(-x) => x
rule turn: transpose(transpose(x, p), q) => transpose(x, p[q]) if rank(x) <= 2
rule spectrum {FAST}: fft(-(x: f32), k, n) => -fft(x, k, n)
rule zero: (x: f32) + 0 => x
"""


@pytest.fixture
def prove(tmp_path, capfd):
    (path := tmp_path / "my.rules").write_text(RULES)
    return lambda *words: (main(["rules", "prove", str(path), *words]), *capfd.readouterr())


def test_the_command_states_the_scope_of_a_proof(prove):
    assert prove("--only", "t*") == (
        0,
        "",
        "twice: proved for any shape, over IEEE floats and bit-vectors\n"
        "turn: proved for every extent up to rank 4, over IEEE floats and bit-vectors\n"
        "2 rules: 2 proved, 0 refuted, 0 unknown\n",
    )


def test_json_has_a_row_for_each_rule(prove):
    status, output, errors = prove("--json")
    rows = json.loads(output)["rules"]
    assert (status, json.loads(output)["version"]) == (1, 1)
    assert [(row["name"], row["verdict"], row["max_rank"]) for row in rows] == [
        ("twice", "proved", None),
        ("turn", "proved", 4),
        ("spectrum", "unknown", None),
        ("zero", "refuted", None),
    ]
    assert rows[2]["reason"] == "fft is not encoded"
    assert "func.func" in rows[3]["program"]
    assert "2 proved, 1 refuted, 1 unknown" in errors


def test_without_z3_the_command_names_the_extra(prove, monkeypatch):
    monkeypatch.setitem(sys.modules, "z3", None)
    status, _, errors = prove()
    assert status == 1
    assert "pip install 'eqsat[prove]'" in errors
