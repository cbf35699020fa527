from functools import partial

from hypothesis import given

import eqsat
from eqsat.extract.models.cpu import CpuCost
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
    result = eqsat.optimize(module, cost="cpu")
    before, after = (CpuCost().program_cost(m.entry.body) for m in (module, result.module))
    verify(result.module.entry.body)
    assert (result.report.cost_before, result.report.cost_after) == (before, after)
    assert after <= before and not result.report.skipped
    assert_identical(
        eqsat.interpret(result.module, *arguments), eqsat.interpret(module, *arguments)
    )


def dot(b, x, y, contract=((1,), (0,))):
    return b.add("dot", x, y, batch=((), ()), contract=contract)


def test_a_thin_product_wastes_its_tile_and_a_transposed_operand_is_slow_to_pack():
    square = cost(dot, tensor(64, 64), tensor(64, 64))
    assert cost(dot, tensor(256, 4), tensor(4, 256)) > 1.5 * square
    assert cost(lambda b, x, y: dot(b, x, y, ((1,), (1,))), *[tensor(64, 64)] * 2) > 1.2 * square


def test_an_op_that_is_read_at_two_places_of_one_kernel_is_paid_twice():
    def shifted(b, x, second):
        def window(start):
            return b.add("slice", x, start=(start,), limit=(start + 4000,), stride=(1,))

        return b.add("add", window(0), window(second))

    def masked(second):
        def body(b):
            iota = b.add("iota", shape=(4001,), axis=0, dtype=X.dtype)
            return shifted(b, b.add("multiply", iota, iota), second)

        return cost(body)

    assert masked(1) > masked(0) + 10


def test_transposes_that_cancel_in_one_kernel_are_not_strided():
    def twice(b, x):
        moved = b.add("abs", b.add("transpose", x, permutation=(1, 0)))
        return b.add("transpose", moved, permutation=(1, 0))

    assert cost(twice, X) < cost(lambda b, x: b.add("transpose", x, permutation=(1, 0)), X) / 2


def test_a_broadcast_that_stands_for_a_transpose_costs_more_than_the_transpose():
    def total(op, **attributes):
        return cost(lambda b, x: b.add(op, x, **attributes), X)

    assert total("broadcast", shape=X.shape, axes=(1, 0)) > total("transpose", permutation=(1, 0))


def test_cutting_a_product_into_parts_does_not_make_it_cheaper():
    def parts(b, x, w, number):
        width = 1024 // number
        ranges = (((0, n * width), (1024, (n + 1) * width)) for n in range(number))
        return [dot(b, x, b.add("slice", w, start=s, limit=e, stride=(1, 1))) for s, e in ranges]

    types = tensor(16, 1024), tensor(1024, 1024)
    assert cost(partial(parts, number=4), *types) > cost(partial(parts, number=1), *types)


def test_a_dot_that_transposes_its_operand_pays_for_it():
    def scaled(axis):
        def body(b, scale, x):
            return b.add("dot", scale, x, batch=((0,), (axis,)), contract=((), ()))

        return cost(body, tensor(256), X)

    assert scaled(1) > 3 * scaled(0)


def test_what_no_rule_changes_keeps_its_order():
    def body(b, x):
        first, second = b.add("exp", x), b.add("tanh", x)
        return b.add("subtract", second, first)

    module = build(body, tensor(8))
    assert str(eqsat.optimize(module).module) == str(module)
