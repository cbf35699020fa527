import pytest

import eqsat
from eqsat.checking.check import check_rule
from eqsat.checking.properties.membership import is_testable
from eqsat.dsl.defaults import builtin_properties

MM = "([], []), ([1], [0])"
GRAM = "dot(x: f32[m, n], x, ([], []), ([1], [1]))"
AT_MOST = 'property at_most(min b): x: float means not(compare(x, const splat(b, x), "GT"))\n'
SORTED = """property sorted: x: signed[n]
  means compare(slice(x, [0], [max(n - 1, 0)], [1]), slice(x, [min(n, 1)], [n], [1]), "LE")\n"""
FAST = "requires fast_math"
CHOLESKY = """triangular_solve(cholesky(a, true) as l,
  triangular_solve(l, b, true, true, false, "NO_TRANSPOSE"), true, true, false, "{}")"""
TRUE = [
    "fact r: abs(x: float) is nonnegative",
    "fact r: x is positive is nonzero",
    "fact r: x is positive_definite is invertible",
    "fact r: x is lower is upper is diagonal",
    "fact r: transpose(x is banded(a, b), [1, 0]) is banded(b, a)",
    "fact r: transpose(x is one_hot(a), p) is one_hot(inverse(p)[a])",
    "fact r: (x: [n, n]) is permutation is one_hot(0)",
    "fact r: maximum(x is range(a, b), y is range(c, d)) is range(max(a, c), max(b, d))",
    f"fact r {FAST}: exp(x: float) is positive",
    f"fact r {FAST}: {GRAM} is semidefinite",
    f"fact r {FAST}: ((x is semidefinite) + (y is positive_definite)) is positive_definite",
    f"""fact r {FAST}: dot(x: [m, n] is orthogonal, y: [n, k] is orthogonal, {MM})
        is orthogonal""",
    f"fact r {FAST}: matrix_inverse(x is symmetric) is symmetric",
    f"fact r {FAST}: matrix_inverse(x is lower) is lower",
    f"{AT_MOST} fact r: maximum(x is at_most(a), y is at_most(b)) is at_most(max(a, b))",
    f"{SORTED} fact r: slice(x is sorted, _, _, _) is sorted",
    "rule r: abs(x is positive) => x if dtype(x) == dtype(result)",
    "rule r: abs(((x: signed) - y) is nonnegative) => x - y",
    "rule r: abs((const c: signed) is positive) => c",
    f"rule r {FAST}: solve(a is semidefinite, b) => {CHOLESKY.format('TRANSPOSE')}",
    f"rule r {FAST}: matrix_inverse(q: [n, n] is orthogonal) => transpose(q, [1, 0])",
    f"rule r {FAST}: dot(matrix_inverse(a: [n, n]), b: [n, k], {MM}) => solve(a, b)",
    f"""rule r {FAST}: solve(transpose(a, [1, 0]) is lower is invertible, b)
        => triangular_solve(a, b, true, false, false, "TRANSPOSE")""",
    "rule r: -(-x) => x pays if size(x) > 1000000",
]
FALSE = [
    "fact r: abs(x: signed) is nonnegative",
    "fact r: exp(x: float) is positive",
    "fact r: x is nonnegative is positive",
    "fact r: x is semidefinite is invertible",
    "fact r: (x: float[n, n]) is lower is invertible",
    "fact r: (x: [n, n]) is one_hot(0) is permutation",
    "fact r: transpose(x is banded(a, b), [1, 0]) is banded(a, b)",
    "fact r: ((x is lower) * y) is lower",
    "fact r: abs(x: float) is symmetric",
    "fact r: ((x is range(a, b)) + (y is range(c, d))) is range(a + c, b + d)",
    "fact r: maximum(x is range(a, b), y is range(c, d)) is range(a, b)",
    f"fact r: {GRAM} is semidefinite",
    f"fact r {FAST}: {GRAM} is positive_definite",
    f"fact r {FAST}: ((x: float) * x) is positive",
    f"fact r {FAST}: ((x is invertible) + (y is invertible)) is invertible",
    f"fact r {FAST}: dot(x: [n, n] is symmetric, y: [n, n] is symmetric, {MM}) is symmetric",
    f"fact r {FAST}: transpose(x is orthogonal, [1, 0]) is orthogonal",
    f"{AT_MOST} fact r: maximum(x is at_most(a), y is at_most(b)) is at_most(min(a, b))",
    f"{SORTED} fact r: (-(x is sorted)) is sorted",
    "rule r: abs(x: float is nonnegative) => x",
    "rule r: abs(((x: signed) - y) is nonzero) => x - y",
    f"rule r {FAST}: solve(a is positive_definite, b) => {CHOLESKY.format('NO_TRANSPOSE')}",
    f"rule r {FAST}: solve(a is symmetric, b) => {CHOLESKY.format('TRANSPOSE')}",
    f"rule r {FAST}: matrix_inverse(q is orthogonal) => q",
    f"rule r {FAST}: determinant(q is orthogonal) => 1",
    f"rule r {FAST}: dot(b: [n, n], matrix_inverse(a: [n, n]), {MM}) => solve(a, b)",
    f"""rule r {FAST}: matrix_inverse(dot(a: [n, n], b: [n, n], {MM}))
        => dot(matrix_inverse(a), matrix_inverse(b), {MM})""",
    "rule r: abs(x: signed) => x pays if size(x) > 1000000",
]


@pytest.mark.parametrize("text", TRUE)
def test_a_true_fact_or_rule_passes(rules, text):
    outcome = check_rule(*rules(text), 30, 0)
    assert outcome.error is None and outcome.instances >= 20


@pytest.mark.parametrize("text", FALSE)
def test_a_false_fact_or_rule_has_a_counterexample(rules, text):
    outcome = check_rule(*rules(text), 100, 0)
    assert "matched" not in outcome.error.message and "did not fire" not in outcome.error.message
    assert eqsat.parse(outcome.program)


def test_a_counterexample_shows_the_value_and_the_meaning(rules):
    outcome = check_rule(*rules("fact r: abs(x: i8) is nonnegative"), 100, 0)
    assert outcome.error.message == "fact 'r' concludes nonnegative of -128"
    assert eqsat.interpret(eqsat.parse(outcome.program)) == (-128, False)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("property odd: x\nfact r: abs(x) is odd", "property 'odd' needs a 'means'"),
        ("property odd: x means x + x\nfact r: abs(x) is odd", "must give booleans"),
        ("rule r: abs((-abs(x: f32)) is positive) => x", "satisfy its premises"),
    ],
)
def test_what_cannot_be_tested_says_why(rules, text, message):
    assert message in check_rule(*rules(text), 5, 0).error.message


def test_every_default_property_can_be_tested():
    assert all(map(is_testable, builtin_properties().values()))
