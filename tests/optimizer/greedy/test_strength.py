import numpy as np
import pytest

import eqsat
from eqsat.optimizer.answers import Answers
from eqsat.optimizer.greedy.strength import StrengthReducer
from programs import build, module_of, ops, splat, tensor

X = np.ones((512, 512), np.float32)


def reduced(op, constant, dtype):
    """The module of `op(x, constant)`, before and after."""
    module = build(lambda b, x: b.add(op, x, splat(b, constant, x)), tensor(9, dtype=dtype))
    rules = eqsat.default_rules()
    forward, backward = (
        StrengthReducer(each, Answers()).rewritten(module.entry.body)
        for each in (rules, rules[::-1])
    )
    assert forward == backward
    return module, module_of(forward[0])


@pytest.mark.parametrize("exponent", [*range(-6, 11), 0.5, -0.5, 2.5, np.inf])
def test_powers_of_floats(exponent):
    before, after = reduced("power", exponent, "f32")
    assert ("power" not in ops(after)) == (exponent in range(-4, 9))
    x = np.array([-np.inf, -2.7, -0.0, 0.0, 1e-3, 0.9, 31.0, np.inf, np.nan], np.float32)
    np.testing.assert_allclose(eqsat.interpret(after, x), eqsat.interpret(before, x), rtol=1e-6)


@pytest.mark.parametrize(
    ("op", "constant", "dtype", "is_reduced"),
    [
        *(("power", n, "i32", 0 <= n <= 64) for n in (-1, 0, 2, 7, 9, 37, 64, 65)),
        *((op, n, "ui32", n == 8) for op in ("divide", "remainder") for n in (8, 6)),
        *((op, 8, "i32", False) for op in ("divide", "remainder")),
        *(("divide", n, "f32", n == 8) for n in (8, 6)),
    ],
)
def test_exact_results(op, constant, dtype, is_reduced):
    before, after = reduced(op, constant, dtype)
    assert (op not in ops(after)) == is_reduced
    x = np.arange(-13, 14, 3).astype(before.entry.body.parameters[0].dtype.numpy)
    np.testing.assert_array_equal(eqsat.interpret(after, x), eqsat.interpret(before, x))


def square_between_products():
    return eqsat.trace(lambda x, w: np.power(x @ w, np.float32(2)) @ w, X, X)


def test_a_square_beside_dense_products_needs_no_egraph():
    module = square_between_products()
    result = eqsat.optimize(module, cost="cpu")
    assert "power" in ops(module) and "power" not in ops(result.module)
    assert result.report.enodes == 0 and "even_power" in result.report.used


def test_it_is_switched_off_with_its_rule():
    rules = [rule for rule in eqsat.default_rules() if rule.name != "even_power"]
    assert "power" in ops(eqsat.optimize(square_between_products(), rules, cost="cpu").module)
