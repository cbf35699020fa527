import pytest

import eqsat
from eqsat.ir.types import DType
from programs import build, ops, splat, tensor


def fires(module, rules, **options):
    return bool(eqsat.optimize(module, rules, **options).report.applied)


def with_number(op, number, first=False, dtype="f32"):
    def body(builder, x):
        operands = [x, splat(builder, number, x)]
        return builder.add(op, *(operands[::-1] if first else operands))

    return build(body, tensor(3, dtype=dtype))


def test_a_commutative_op_matches_in_either_order(rules):
    mine = rules("rule r for f in multiply | divide: f(x, 1) => x")
    assert fires(with_number("multiply", 1), mine)
    assert fires(with_number("multiply", 1, first=True), mine)
    assert fires(with_number("divide", 1), mine)
    assert not fires(with_number("divide", 1, first=True), mine)


def test_a_number_matches_by_its_bits(rules):
    mine = rules("rule r: x + -0.0 => x")
    assert fires(with_number("add", -0.0), mine)
    assert not fires(with_number("add", 0.0), mine)
    assert not fires(with_number("add", 0, dtype="i32"), rules("rule r: x + 0.5 => x"))


def test_a_kind_restricts_a_variable_in_both_directions(rules):
    mine = rules("rule r: (x: integer) * 2 <=> x + x")
    for dtype, expected in (("i32", True), ("f32", False)):
        assert fires(with_number("multiply", 2, dtype=dtype), mine) == expected
        assert (
            fires(build(lambda b, x: b.add("add", x, x), tensor(3, dtype=dtype)), mine) == expected
        )


def test_a_repeated_variable_must_be_one_value(rules):
    mine = rules("rule r: maximum(x, x) => x")
    assert fires(build(lambda b, x: b.add("maximum", x, x), tensor(3)), mine)
    assert not fires(build(lambda b, x, y: b.add("maximum", x, y), tensor(3), tensor(3)), mine)


def test_a_repeated_attribute_must_be_one_value(rules):
    mine = rules("""rule r for f in binary_elementwise:
                      f(transpose(x, p), transpose(y, p)) <=> transpose(f(x, y), p)""")

    def program(p, q):
        def body(b, x, y):
            x, y = b.add("transpose", x, permutation=p), b.add("transpose", y, permutation=q)
            return b.add("subtract", x, y)

        return build(body, tensor(2, 2, 2), tensor(2, 2, 2))

    same = eqsat.optimize(program((1, 2, 0), (1, 2, 0)), mine).module
    assert ops(same) == ["subtract", "transpose"]
    assert not fires(program((1, 2, 0), (2, 0, 1)), mine)


def test_a_fast_math_rule_waits_for_fast_math(rules):
    mine = rules("rule log_of_exp requires fast_math: log(exp(x: float)) => x")
    module = build(lambda b, x: b.add("log", b.add("exp", x)), tensor(3))
    assert ops(eqsat.optimize(module, mine).module) == ["exp", "log"]
    assert ops(eqsat.optimize(module, mine, fast_math=True).module) == []


@pytest.mark.parametrize("attribute", [{"precision": "HIGHEST"}, {"dtype": DType.f64}])
def test_an_attribute_that_a_rule_does_not_mention_is_never_lost(rules, attribute):
    def program(**extra):
        def body(builder, x, y):
            x = builder.add("transpose", x, permutation=(1, 0))
            return builder.add("dot", x, y, batch=((0, 1), (0, 1)), contract=((), ()), **extra)

        return build(body, tensor(3, 3), tensor(3, 3))

    (dot,) = eqsat.optimize(program(**attribute)).module.entry.body.nodes[2:]
    assert attribute.items() <= dict(dot.attrs).items()
    as_product = rules("rule r: dot(x, y, batch=([0, 1], [0, 1])) => x * y if rank(result) == 2")
    assert fires(program(), as_product) and not fires(program(**attribute), as_product)


def test_a_guard_without_a_value_skips_the_match_and_is_counted(rules):
    mine = rules("rule r: abs(abs(x)) => abs(x) if shape(x)[1] > 0")

    def body(b, *values):
        return [b.add("abs", b.add("abs", x)) for x in values]

    report = eqsat.optimize(build(body, tensor(3), tensor(3, 3)), mine).report
    assert (report.applied, report.skipped) == ({"r": 1}, {"r": 1})


@pytest.mark.parametrize(
    "condition",
    [
        "[1, 0] + [0] + [1, 0] == [1, 0, 2, 4, 3]",
        "[5, 3] ++ [3] == [5, 3, 3] and [4, 5, 6] - [5] == [4, 6]",
        "[7, 8, 9][[2, 0]] == [9, 7] and [7, 8, 9][1:] == [8, 9] and [7, 8][-1] == 8",
        "ranks([7, 2, 5]) == [2, 0, 1] and inverse([1, 2, 0]) == [2, 0, 1]",
        "replace([0, 1, 2], [0, 2], [8, 9]) == [8, 1, 9] and sorted([2, 1]) == [1, 2]",
        "unit_axes(x) == [1] and squeezed(x) == [2, 3] and squeezed_axes(x, [2, 1]) == [1]",
        "axes(x) == identity(3) and size(x) == 6 and dtype(x) == f32",
        "1 + 2 * 3 == 7 and 7 // 2 == 3 and 1 < 2 <= 2 and not 1 < 2 < 2",
        "rank(x) == 3 or shape(x)[9] == 1",
        "min(3, 2) == 2 and max(3, 2) == 3 and any(false, true) and not all(false, true)",
    ],
)
def test_expressions(rules, condition):
    module = build(lambda b, x: b.add("abs", b.add("abs", x)), tensor(2, 1, 3))
    assert fires(module, rules(f"rule r: abs(abs(x)) => abs(x) if {condition}"))
    assert not fires(module, rules(f"rule r: abs(abs(x)) => abs(x) if not ({condition})"))
