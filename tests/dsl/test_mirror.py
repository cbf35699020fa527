import pytest

import eqsat
from eqsat.dsl.syntax.parser import parse_statements
from eqsat.errors import Source


def parsed(text):
    return parse_statements(Source("mine.rules", text))


@pytest.mark.parametrize(
    ("body", "image"),
    [
        ("dot(-x, y, b, c) => -dot(x, y, b, c)", "dot(y, -x, b, c) => -dot(y, x, b, c)"),
        (
            "dot(x, y, (p, q), contract=([i], [j])) => x if [p, q] == [i, j]",
            "dot(y, x, (q, p), contract=([j], [i])) => x if [p, q] == [i, j]",
        ),
        (
            "dot(x, y, b, c) => x let l = lhs_labels(x, b, c, v)[c[0][0]] if b == ([], [v[1]])",
            "dot(y, x, b, c) => x let l = rhs_labels(x, b, c, v)[c[1][0]] if b == ([v[1]], [])",
        ),
        (
            "dot(dot(x, y), z) => dot(x, z, batching(l, m, o), k) let k = (l, dot_labels(l, m, o))",
            "dot(z, dot(y, x)) => dot(z, x, batching(m, l, o), k) let k = (dot_labels(m, l, o), l)",
        ),
    ],
)
def test_the_image_is_the_rule_that_one_would_write(body, image):
    first, second = parsed(f"rule left mirrored as right requires fast_math: {body}")
    assert (first.name.head, first.lhs) == ("left", parsed(f"rule left: {body}")[0].lhs)
    assert [second] == parsed(f"rule right requires fast_math: {image}")


def test_a_fact_can_be_mirrored():
    _, image = parsed("fact a mirrored as b: dot(x is lower, y) is upper")
    assert [image] == parsed("fact b: dot(y, x is lower) is upper")


def test_the_keyword_is_still_a_name(rules):
    (rule,) = rules("rule mirrored for mirrored in abs: mirrored(mirrored(x)) => mirrored(x)")
    assert rule.name == "mirrored"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("rule a mirrored as b: -(-x) => x", "only a rule with a dot"),
        ("rule a mirrored as a: dot(x, 0) => 0", "'a' is already defined"),
        ("rule a mirrored as b for f in dot: dot(f(x, y), 0) => 0", "dot in a family"),
        ("rule a mirrored as b: dot(x...) => 0", "both of its sides"),
        ("rule a mirrored as b: dot(x, 0, p) => 0 if p[rank(x)] == []", r"as \[0\] or \[1\]"),
    ],
)
def test_what_has_no_mirror_image_is_refused(rules, text, message):
    with pytest.raises(eqsat.Error, match=message):
        rules(text)


def test_both_images_are_default_rules():
    by_name = {rule.name: rule for rule in eqsat.default_rules()}
    left, right = by_name["scale_out_of_lhs"], by_name["scale_out_of_rhs"]
    assert left.file == right.file == "scales.rules"
    assert left.directions[0].lhs != right.directions[0].lhs
