import numpy as np
import pytest

import eqsat
from eqsat.ir.types import DType
from programs import assert_identical, build, ops, special_values, splat, tensor


def power(exponent, type):
    return build(lambda b, x: b.add("power", x, splat(b, exponent, x)), type)


@pytest.mark.parametrize(
    ("exponent", "products"),
    [(0, 0), (1, 0), (2, 1), (3, 2), (4, 2), (5, 3), (7, 4), (8, 3), (-1, 0), (-4, 2)],
)
def test_small_powers_are_products_by_squaring(exponent, products):
    ordinary = np.random.default_rng(0).lognormal(0, 2, 1000)
    x = np.float32([*special_values(DType.f32), 5e9, *ordinary, *-ordinary])
    module = power(exponent, tensor(len(x)))
    better = eqsat.optimize(module).module
    assert "power" not in ops(better) and ops(better).count("multiply") == products
    got, want = eqsat.interpret(better, x), eqsat.interpret(module, x)
    exact = ~np.isfinite(want) | (want == 0)
    assert_identical(got[exact], want[exact])
    np.testing.assert_array_max_ulp(got[~exact], want[~exact], 7)


@pytest.mark.parametrize("exponent", [2.5, 9, -5, -1.5, float("inf"), float("nan")])
def test_other_powers_stay(exponent):
    assert "power" in ops(eqsat.optimize(power(exponent, tensor(100))).module)


def test_fast_math_takes_larger_exponents():
    assert ops(eqsat.optimize(power(32, tensor(100)), fast_math=True).module) == ["multiply"] * 5


def test_integer_powers_wrap_as_before(optimized):
    module = optimized(lambda b, x: b.add("power", x, splat(b, 37, x)), tensor(100, dtype="i32"))
    assert set(ops(module)) == {"multiply"}
