import math

import numpy as np

import eqsat
from eqsat.ir.literal import Literal
from programs import assert_identical, build, ops, reduce, splat, tensor


def test_lgamma_folds_in_double_precision_and_rounds_once(optimized):
    points = np.float32([0.25, -2.5, 1, 2, 1.0001, 30])
    module = optimized(lambda b: b.add("lgamma", b.constant(Literal(tensor(6), points))))
    assert ops(module) == ["constant"]
    assert_identical(eqsat.interpret(module), np.float32([math.lgamma(x) for x in points]))


def test_a_chain_longer_than_the_round_limit_folds_to_one_constant(optimized):
    def body(b):
        x = step = b.constant(Literal(tensor(2), [0.1, 0.7]))
        for _ in range(eqsat.Limits().rounds + 10):
            x = b.add("add", x, step)
        return x

    assert ops(optimized(body)) == ["constant"]


def test_constants_fold_through_views_dots_and_reduces(optimized):
    def body(b):
        x = b.add("iota", shape=(3, 4), axis=1, dtype=tensor().dtype)
        y = b.add("transpose", b.add("reshape", x, shape=(3, 4)), permutation=(1, 0))
        return reduce(b, b.add("dot", x, y, batch=((), ()), contract=((1,), (0,))), [0])

    assert ops(optimized(body)) == ["constant"]


def test_a_huge_splat_folds_without_being_expanded():
    def body(b):
        three = b.constant(Literal(tensor(10**5, 10**5, 100), 3.0))
        return b.add("transpose", b.add("lgamma", three), permutation=(2, 0, 1))

    assert "dense<0.6931472> : tensor<100x100000x100000xf32>" in str(
        eqsat.optimize(build(body)).module
    )


def test_a_broadcast_constant_is_not_expanded(optimized):
    def body(b):
        row = b.constant(Literal(tensor(100), np.arange(100)))
        return b.add("broadcast", row, shape=(100, 100), axes=(1,))

    assert ops(optimized(body)) == ["constant", "broadcast"]


def test_only_a_truly_neutral_operand_is_dropped(optimized):
    def with_constant(op, value):
        return ops(optimized(lambda b, x: b.add(op, splat(b, value, x), x), tensor(3)))

    assert with_constant("add", -0.0) == with_constant("multiply", 1.0) == []
    assert with_constant("add", 0.0) == ["constant", "add"]
    assert with_constant("multiply", 0.0) == ["constant", "multiply"]
