import pytest

import eqsat
from eqsat.ir.literal import Literal
from eqsat.ir.types import DType
from programs import assert_consistent, build, ops, small_integers, splat, tensor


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


VECTORS = "([], []), ([0], [0])"


@pytest.mark.parametrize(
    ("pattern", "inner", "outer", "built"),
    [
        ("dot(dot(x, y), z)", "HIGH", "HIGH", "HIGH"),
        ("dot(dot(x, y), z)", "HIGHEST", "DEFAULT", "HIGHEST"),
        ("dot(dot(x, y), z)", "DEFAULT", "HIGH", "HIGH"),
        ("dot(dot(x, y), z)", "DEFAULT", "DEFAULT", "DEFAULT"),
        ("dot(dot(x, y, precision=_), z, precision=_)", "HIGHEST", "HIGH", "HIGHEST"),
    ],
)
def test_a_new_dot_has_the_highest_precision_matched(rules, pattern, inner, outer, built):
    def body(b, x, y, z):
        xy = b.add("dot", x, y, batch=((), ()), contract=((), ()), precision=inner)
        return b.add("dot", xy, z, batch=((), ()), contract=((1,), (0,)), precision=outer)

    module = build(body, *[tensor(64)] * 3)
    rule = f"{pattern} => x * broadcast(dot(y, z, {VECTORS}), shape(x), [])"
    better = eqsat.optimize(module, rules(f"rule r requires fast_math: {rule}"), fast_math=True)
    (dot,) = (node for node in better.module.entry.body.nodes if node.op == "dot")
    assert dot.attrs["precision"] == built
    assert bool(fires(module, rules(f"rule r: {rule}"))) == (inner == outer or "=_" in pattern)


def test_a_dot_made_of_elementwise_products_has_full_precision(rules):
    def body(b, x, y):
        zero = b.constant(Literal(tensor(), 0))
        return b.add("reduce", b.add("multiply", x, y), zero, axes=(0,), combiner="add")

    mine = rules(f'rule r: reduce(x * y, 0, [0], "add") => dot(x, y, {VECTORS})')
    better = eqsat.optimize(build(body, tensor(8), tensor(8)), mine, cost="size").module
    assert better.entry.body.nodes[-1].attrs["precision"] == "HIGHEST"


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


@pytest.mark.parametrize(
    ("annotation", "expected"),
    [
        ("f32", True),
        ("f64", False),
        ("integer | float", True),
        ("complex", False),
        ("[2, 3, 3]", True),
        ("[_, _]", False),
        ("float[m, n, n]", True),
        ("[n, n, _]", False),
        ("[m, m + 1, _]", True),
        ("[_..., n, n]", True),
        ("[2, 3, 3, _...]", True),
        ("[2, 3, 3, _, _...]", False),
        ("[]", False),
    ],
)
def test_types_and_shapes_restrict_any_term(rules, annotation, expected):
    module = build(lambda b, x: b.add("abs", b.add("abs", x)), tensor(2, 3, 3))
    for pattern in (f"abs(abs(x: {annotation}))", f"abs(abs(x): {annotation})"):
        assert fires(module, rules(f"rule r: {pattern} => abs(x)")) == expected


def test_the_rest_of_a_list_is_bound_and_spliced(rules):
    mine = rules("""rule r: reshape(x: [batch..., m, 1], s)
                      => transpose(x, [axes(batch)..., r + 1, r])
                      let r = len(batch)
                      if s == [batch..., 1, m] and max(batch...) == 4""")
    module = build(lambda b, x: b.add("reshape", x, shape=(2, 4, 1, 3)), tensor(2, 4, 3, 1))
    assert "transpose" in ops_found(module, mine)


def ops_found(module, rules):
    """Checks every e-node against the others of its e-class."""
    egraph = eqsat.optimize(module, rules).egraph
    assert_consistent(egraph, small_integers(module))
    return [node.op for nodes in egraph.classes for node in nodes]


def test_a_named_term_has_a_type_and_can_be_used_again(rules):
    mine = rules("rule r: abs(abs(reshape(x, _)) as inner) => inner if shape(inner) == [6]")

    def program(shape):
        def body(b, x):
            return b.add("abs", b.add("abs", b.add("reshape", x, shape=shape)))

        return build(body, tensor(2, 3))

    assert ops(eqsat.optimize(program((6,)), mine).module) == ["reshape", "abs"]
    assert not fires(program((3, 2)), mine)


@pytest.mark.parametrize("number", [1, 2, 5, 32])
def test_spreads_that_repeat_together_have_one_length(rules, number):
    mine = rules("""rule r for f in binary_elementwise:
                      f(concatenate(x..., axis=d), concatenate(y..., axis=d))
                      => concatenate(f(x, y)..., axis=d)
                      if all((shape(x) == shape(y))...)""")

    def body(b, *values):
        halves = [b.add("concatenate", *values[i::2], axis=0) for i in (0, 1)]
        return b.add("subtract", *halves)

    assert ops_found(build(body, *[tensor(2)] * 2 * number), mine).count("subtract") == number + 1


def test_a_spread_matches_lengths_that_other_rules_make(rules):
    mine = rules("""
        rule flatten: concatenate(a..., concatenate(x..., axis=d), b..., axis=d)
                      => concatenate(a..., x..., b..., axis=d)""")

    def body(b, *values):
        first, last = (b.add("concatenate", *part, axis=0) for part in (values[:3], values[4:]))
        return b.add("concatenate", first, values[3], last, axis=0)

    module = build(body, *[tensor(2)] * 8)
    assert ops_found(module, mine).count("concatenate") == 6
    assert ops(eqsat.optimize(module, mine).module) == ["concatenate"]


def test_position_counts_the_copies_of_a_spread(rules):
    mine = rules("""rule r: -(concatenate((x: [1])..., axis=0) as all)
                  => concatenate(-slice(all, [position(x)], [position(x) + 1], [1])..., axis=0)""")
    module = build(
        lambda b, *xs: b.add("negate", b.add("concatenate", *xs, axis=0)), *[tensor(1)] * 4
    )
    assert ops_found(module, mine).count("slice") == 4


MERGE = """rule merge:
  dot(x, a: [k, m], ([], []), ([1], [0])), dot(x, b: [k, n], ([], []), ([1], [0]))
  => slice(dot(x, concatenate(a, b, axis=1), ([], []), ([1], [0])) as both,
           [0, 0], [rows, m], [1, 1]),
     slice(both, [0, m], shape(both), [1, 1])
  let rows = shape(x)[0]"""


def products(number):
    def body(b, x, *weights):
        return [b.add("dot", x, w, batch=((), ()), contract=((1,), (0,))) for w in weights]

    return build(body, tensor(2, 3), *[tensor(3, 1 + i % 3) for i in range(number)])


@pytest.mark.parametrize(("number", "pairs"), [(1, 0), (2, 1), (4, 6)])
def test_several_patterns_match_each_set_of_input_values_once(rules, number, pairs):
    assert ops_found(products(number), rules(MERGE)).count("dot") == number + pairs


def test_several_patterns_match_only_values_that_stand_close(rules):
    report = eqsat.optimize(products(400), rules(MERGE), limits=eqsat.Limits(nodes=0)).report
    assert 400 * 32 < report.rules["merge"].held_back < 400 * 128
