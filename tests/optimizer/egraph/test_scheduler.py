import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import reduce

import numpy as np
import pytest

import eqsat
from programs import assert_identical, build, ops, small_integers, splat, tensor

EXPLOSIVE = """
rule associate: (a + b) + c <=> a + (b + c)
rule commute: a + b => b + a
"""


def long_sum(terms):
    def body(builder, *values):
        return reduce(lambda x, y: builder.add("add", x, y), values)

    return build(body, *[tensor(3, dtype="i32")] * terms)


def test_a_small_search_saturates(rules):
    result = eqsat.optimize(long_sum(4), rules(EXPLOSIVE))
    assert result.report.stop_reason == "saturated"
    assert result.report.eclasses == 2**4 - 1  # one for each subset of the terms


@pytest.mark.parametrize("nodes", [300, 1000, 20_000])
def test_explosive_rules_stay_within_the_node_limit(rules, nodes):
    module = long_sum(30)
    result = eqsat.optimize(module, rules(EXPLOSIVE), limits=eqsat.Limits(nodes=nodes))
    assert result.report.stop_reason == "node limit"
    assert 59 < result.report.enodes <= nodes
    arguments = small_integers(module)
    assert_identical(eqsat.interpret(result.module, *arguments), sum(arguments))


def test_a_rule_that_is_held_back_does_not_stop_the_others(rules):
    def body(builder, *values):
        total = reduce(lambda x, y: builder.add("add", x, y), values)
        return builder.add("negate", builder.add("negate", total))

    mine = rules(EXPLOSIVE + "rule negate_twice: -(-x) => x")
    module = build(body, *[tensor(dtype="i32")] * 30)
    assert "negate" not in ops(eqsat.optimize(module, mine, limits=eqsat.Limits(nodes=61)).module)


def test_the_round_limit_ends_a_rule_that_never_saturates(rules):
    mine = rules("rule grow: abs(x) => abs(-x)")
    module = build(lambda b, x: b.add("abs", x), tensor(3))
    result = eqsat.optimize(module, mine, limits=eqsat.Limits(rounds=5))
    assert (result.report.stop_reason, result.report.rounds) == ("round limit", 5)
    assert ops(result.module) == ["abs"]


def test_the_time_limit_gives_the_best_program_so_far(rules):
    result = eqsat.optimize(long_sum(4), rules(EXPLOSIVE), limits=eqsat.Limits(seconds=0))
    assert (result.report.stop_reason, ops(result.module)) == ("time limit", ["add"] * 3)


@pytest.mark.parametrize(
    ("right", "message"),
    [
        ("x", "would change a tensor<3x2xf32> into a tensor<2x3xf32>"),
        ("convert(transpose(x, p), f64)", "into a tensor<3x2xf64>"),
        ("x + transpose(x, p)", "builds an invalid op: add: operands must have one type"),
        ("transpose(x, 1)", "permutation must be a list of integers"),
    ],
)
def test_a_rule_that_would_change_a_type_is_reported_by_name_and_place(rules, right, message):
    mine = rules(f"\n\nrule careless:\n  transpose(x, p) => {right}")
    module = build(lambda b, x: b.add("transpose", x, permutation=(1, 0)), tensor(2, 3))
    with pytest.raises(eqsat.Error, match=rf"my\.rules:3:6: error: rule 'careless' .*{message}"):
        eqsat.optimize(module, [*eqsat.default_rules(), *mine])


def test_two_different_constants_are_never_taken_as_equal(rules):
    mine = rules("rule up: abs(x) => 1 rule down: abs(x) => 2")

    def body(b, x):
        return [b.add("abs", x), splat(b, 1, x), splat(b, 2, x)]

    result = eqsat.optimize(build(body, tensor()), mine)
    assert result.report.stop_reason == "conflicting constants"
    assert eqsat.interpret(result.module, -5.0) == (5, 1, 2)


def test_threads_may_optimize_at_once():
    module = build(lambda b, x: b.add("power", x, splat(b, 2, x)), tensor(3))
    with ThreadPoolExecutor(3) as threads:
        functions = list(threads.map(eqsat.compile, [module] * 6))
    assert all(f(np.float32([1, 2, 3])).tolist() == [1, 4, 9] for f in functions)


def test_folding_comes_before_rules_that_may_give_another_constant(rules):
    mine = rules("""rule zero requires fast_math: x * 0 => 0
                    rule fold: const a * const b => const eval(a * b)""")
    module = build(lambda b, x: b.add("multiply", splat(b, -1, x), splat(b, 0, x)), tensor())
    result = eqsat.optimize(module, mine, fast_math=True)
    assert result.report.stop_reason == "saturated"
    assert_identical(eqsat.interpret(result.module, 1.0), np.asarray(np.float32(-0.0)))


def test_rules_see_a_constant_as_the_broadcast_that_it_equals(rules):
    mine = rules("""rule spread: const c => broadcast(const splat(scalar(c), s), shape(c), [])
                      if rank(c) > 0
                      let s = eval(reshape(slice(c, [0], [1], [1]), []))
                    rule see: x * broadcast(y) => broadcast(y, shape(x), []) * x""")
    module = build(lambda b, x: b.add("multiply", x, splat(b, 3, x)), tensor(4))
    assert "see" in eqsat.optimize(module, mine).report.applied


RUNAWAYS = {
    "explosive": EXPLOSIVE,
    "deep": EXPLOSIVE
    + "rule deep: ((a + b) + (c + d)) + ((e + f) + g) => ((a + c) + (b + d)) + ((e + g) + f)",
    "cyclic": """rule pad: x + y => (x + y) + 0
                 rule flip: x + y => -(-x + -y)
                 rule sign: -x => x * -1
                 rule unit: x * y => (x * 1) * y""",
}
UNDER_A_CAP = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
import eqsat
result = eqsat.optimize(eqsat.parse(sys.stdin.read()), eqsat.load_rules(sys.argv[1]))
print(f"// {result.report.stop_reason} {result.report.given_up}\\n{result.module}")
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
@pytest.mark.parametrize(
    ("name", "ending"),
    [
        ("explosive", "node limit ('associate',)"),
        ("deep", "node limit ('associate', 'deep')"),
        ("cyclic", "node limit ()"),
    ],
)
def test_runaway_rules_end_within_2_gib_with_a_correct_program(tmp_path, name, ending):
    (path := tmp_path / "my.rules").write_text(RUNAWAYS[name])
    module = long_sum(30)
    done = subprocess.run(
        [sys.executable, "-c", UNDER_A_CAP, path],
        input=str(module),
        capture_output=True,
        text=True,
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1", "RAYON_NUM_THREADS": "2"},
    )
    assert done.stdout.startswith(f"// {ending}\n"), done.stderr
    arguments = small_integers(module)
    assert_identical(eqsat.interpret(eqsat.parse(done.stdout), *arguments), sum(arguments))


def test_superseding_keeps_a_long_chain_from_making_every_interval(rules):
    def body(b, x):
        for step in range(64):
            x = b.add("add", x, splat(b, 3**step % 1001, x))
        return x

    merge = "rule merge {}: ((x: integer) + const a) + const b => x + const eval(a + b)"
    module = build(body, tensor(3, dtype="i32"))
    result = eqsat.optimize(module, rules(merge.format("supersedes")))
    assert (result.report.stop_reason, result.report.rounds) == ("saturated", 6)
    assert result.report.applied["merge"] < 64 * 6
    assert ops(result.module) == ["constant", "add"] and result.report.used["merge"] >= 63
    (x,) = small_integers(module)
    assert_identical(eqsat.interpret(result.module, x), eqsat.interpret(module, x))


@pytest.mark.parametrize(("right", "is_seen"), [("abs(x)", True), ("abs(-x)", False)])
def test_an_op_is_not_superseded_by_itself(rules, right, is_seen):
    mine = rules(f"""rule first supersedes: abs(x: f32) => {right}
                     rule reveal: exp(log(x)) => exp(x + 0)
                     rule late: abs(exp(x + 0)) => abs(exp(x))""")
    module = build(lambda b, x: b.add("abs", b.add("exp", b.add("log", x))), tensor(3))
    report = eqsat.optimize(module, mine, limits=eqsat.Limits(rounds=4)).report
    assert ("late" in report.applied) == is_seen


def test_rounds_that_add_little_to_a_large_e_graph_do_not_go_on(rules, monkeypatch):
    monkeypatch.setattr("eqsat.optimizer.egraph.scheduler._BASE_NODES", 200)
    module = build(lambda b, x: b.add("abs", x), tensor(3))
    report = eqsat.optimize(module, rules("rule grow: abs(x) => abs(-x)")).report
    assert report.stop_reason == "node limit" and report.enodes < 100


def test_a_rule_that_doubles_a_shape_ends_at_the_largest_tensor(rules):
    mine = rules("rule double: -x => slice(-concatenate(x, x, axis=0), [0], shape(x), [1])")
    report = eqsat.optimize(build(lambda b, x: b.add("negate", x), tensor(3)), mine).report
    assert (report.stop_reason, report.skipped) == ("saturated", {"double": 1})
