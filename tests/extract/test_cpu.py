from hypothesis import given

import eqsat
from eqsat.extract.cpu import CpuCost
from eqsat.ir.verify import verify
from programs import assert_identical, build, ops, random_program, seeds, tensor

X = tensor(256, 256)


def cost(body, *types):
    return CpuCost().program_cost(build(body, *types).entry.body)


def test_fused_ops_share_their_memory_traffic():
    one = cost(lambda b, x: b.add("abs", x), X)
    assert one < cost(lambda b, x: b.add("negate", b.add("abs", x)), X) < 1.2 * one


def test_a_transpose_that_moves_the_rows_costs_most():
    def moved(permutation):
        return cost(lambda b, x: b.add("transpose", x, permutation=permutation), tensor(32, 32, 32))

    assert moved((0, 2, 1)) > 2 * moved((1, 0, 2))


def test_a_library_call_costs_more_than_arithmetic():
    assert cost(lambda b, x: b.add("power", x, x), X) > 5 * cost(lambda b, x: b.add("add", x, x), X)


def test_a_repeat_that_is_dearer_to_share_does_not_undo_the_optimization():
    def body(b, x, y):
        first, second = (b.add("add", x, y) for _ in range(2))
        return [b.add("abs", b.add("reshape", first, shape=X.shape)), b.add("negate", second)]

    assert ops(eqsat.optimize(build(body, X, X)).module) == ["add", "abs", "negate"]


@given(seeds)
def test_the_optimized_program_is_valid_equal_and_no_dearer(seed):
    module, arguments = random_program(seed)
    result = eqsat.optimize(module)
    before, after = (CpuCost().program_cost(m.entry.body) for m in (module, result.module))
    verify(result.module.entry.body)
    assert (result.report.cost_before, result.report.cost_after) == (before, after)
    assert after <= before and not result.report.skipped
    assert_identical(
        eqsat.interpret(result.module, *arguments), eqsat.interpret(module, *arguments)
    )
