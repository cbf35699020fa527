import numpy as np
import pytest

import eqsat
from programs import assert_identical, build, ops, splat, tensor


def eighth_power(b, x):
    for _ in range(3):
        x = b.add("multiply", x, x)
    return x


@pytest.mark.parametrize("extractor", ["tree", "greedy", "ilp"])
@pytest.mark.parametrize("transposed", [False, True])
def test_exact_products_never_become_a_power(extractor, transposed):
    def body(b, x):
        base = b.add("transpose", x, permutation=(1, 0)) if transposed else x
        return [b.add("power", base, splat(b, 8, base)), eighth_power(b, x)]

    module = build(body, tensor(16, 16))
    x = np.random.default_rng(0).standard_normal((16, 16), np.float32)
    optimized = eqsat.optimize(module, cost="size", extractor=extractor).module
    assert "power" not in ops(optimized)
    assert_identical(eqsat.interpret(optimized, x)[1], eqsat.interpret(module, x)[1])


def test_a_function_that_a_rule_brings_in_is_left_to_the_rule(rules):
    def body(b, x, y):
        return [b.add("divide", splat(b, 1, x), b.add("sqrt", x)), b.add("rsqrt", y)]

    mine = rules("rule inverse_root:\n  1 / sqrt(x) => rsqrt(x)\n")
    result = eqsat.optimize(build(body, tensor(8), tensor(8)), mine, cost="size")
    assert ops(result.module) == ["rsqrt", "rsqrt"]
