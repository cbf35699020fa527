"""Selects, signs, complex parts and constants, as NumPy and JAX spell them."""

import pytest
from spellings import FRONT_ENDS, C, Case, F, I, check, gone

NO_SELECT, KEPT_SELECT = gone("select compare"), {"select": 1}


def fast(function, types, left):
    return Case(function, types, left, fast_math=True)


def by_flops(function, types, left, fast_math=True):
    """For forms that have fewer ops, but are no faster in native code."""
    return Case(function, types, left, fast_math, "flops")


def masked(xp, y):
    return xp.where(y > 0, y, 0)


CASES = {
    "integer_maximum": Case(lambda xp, x, y: xp.where(x > y, x, y), [I, I], NO_SELECT),
    "integer_minimum": Case(lambda xp, x, y: xp.where(~(x <= y), y, x), [I, I], NO_SELECT),
    "integer_abs": Case(lambda xp, x: xp.where(x >= 0, x, -x), [I], NO_SELECT),
    "integer_abs_by_difference": Case(lambda xp, x: xp.where(x < 0, 0 - x, x), [I], NO_SELECT),
    "floor_that_keeps_nan": by_flops(
        lambda xp, x: xp.where(x < 0.5, 0.5, x), [F], NO_SELECT, False
    ),
    "ceiling_that_keeps_nan": by_flops(lambda xp, x: xp.where(x > 0, 0, x), [F], NO_SELECT, False),
    "floor_that_keeps_minus_zero": by_flops(
        lambda xp, x: xp.where(x < 0, 0, x), [F], KEPT_SELECT, False
    ),
    "floor_that_drops_nan": by_flops(masked, [F], KEPT_SELECT, False),
    "abs_that_keeps_minus_zero": Case(lambda xp, x: xp.where(x < 0, -x, x), [F], KEPT_SELECT),
    "abs_as_maximum": Case(lambda xp, x: xp.maximum(-x, x), [F], gone("maximum")),
    "abs_by_sign": Case(lambda xp, x: x * xp.sign(x), [I], gone("sign")),
    "two_floors": Case(lambda xp, x: xp.maximum(xp.maximum(x, -0.0), -1), [F], {"maximum": 1}),
    "relu": by_flops(masked, [F], NO_SELECT),
    "minimum": by_flops(lambda xp, x, y: xp.where(x >= y, y, x), [F, F], NO_SELECT),
    "abs": fast(lambda xp, x: xp.where(x > 0, x, -x), [F], NO_SELECT),
    "abs_of_difference": fast(lambda xp, x, y: xp.where(x > y, x - y, y - x), [F, F], NO_SELECT),
    "masked_logarithm": by_flops(lambda xp, x: masked(xp, xp.log(x) + 1), [F], KEPT_SELECT),
    "masked_root": fast(lambda xp, x: xp.where(xp.sqrt(x) >= 0, x, 2), [F], KEPT_SELECT),
    # Signs
    "square_is_not_negative": Case(lambda xp, x: xp.where(x * x < 0, 1, x), [F], NO_SELECT),
    "abs_is_not_minus_one": Case(lambda xp, x: abs(x) != -1, [F], NO_SELECT),
    "abs_may_be_nan": Case(lambda xp, x: abs(x) >= 0, [F], {"compare": 1}),
    "abs_is_a_number": fast(lambda xp, x: abs(x) >= 0, [F], NO_SELECT),
    "bound_on_the_left": fast(lambda xp, x: xp.less(-1, xp.exp(x)), [F], NO_SELECT),
    "abs_of_exp": fast(lambda xp, x: abs(xp.exp(x) + x**2), [F], gone("abs")),
    "exp_may_underflow": fast(lambda xp, x: xp.exp(500 * x) > 0, [F], {"compare": 1}),
    # Complex parts
    "double_conjugate": Case(lambda xp, z: xp.conj(xp.conj(z)), [C], gone("complex negate")),
    "real_of_conjugate": Case(lambda xp, z: xp.conj(z).real, [C], gone("complex imag")),
    "magnitude_of_conjugate": Case(lambda xp, z: abs(xp.conj(z)), [C], gone("complex negate")),
    "imag_of_real": Case(lambda xp, x, z: (x - z).imag, [F, C], gone("convert")),
    "squared_magnitude": fast(lambda xp, z: abs(z) ** 2, [C], gone("abs")),
    "times_own_conjugate": fast(lambda xp, z: (z * xp.conj(z)).real, [C], gone("complex")),
    "cosine": fast(lambda xp, x: xp.exp(1j * x).real, [F], {"exp": 0, "cos": 1}),
    "real_matrix": fast(lambda xp, x, z: x @ z.T, [F, C], {"convert": 0}),
    # Constants
    "integer_chain": Case(lambda xp, x: ((x + 3) * 5 - 7) * 2**20, [I], {"multiply": 1, "add": 1}),
    "integer_differences": Case(lambda xp, x: 5 - (3 - x) - 2, [I], gone("add subtract")),
    "float_chain_rounds": Case(lambda xp, x: x * 3 * 5 + 1 + 2, [F], {"multiply": 2, "add": 2}),
    "scales": fast(lambda xp, x: 2 * (x * 3) / 5, [F], {"multiply": 1, "divide": 0}),
    "differences": fast(lambda xp, x: 4 - (1 - x) - 3, [F], gone("add subtract")),
    "sum_subtracted": fast(lambda xp, x: 4 - (x + 1) + 2, [F], {"add": 0, "subtract": 1}),
    "reciprocal": fast(lambda xp, x: 3 / (x * 5) * 7, [F], {"multiply": 0, "divide": 1}),
    "own_multiple": fast(lambda xp, x: x + 3 * x, [F], gone("add")),
    "multiple_subtracted": fast(lambda xp, x: x - 3 * x, [F], gone("add subtract")),
    "epsilon_survives": fast(lambda xp, x: xp.log(1 - xp.sign(x) + 1e-9), [F], {"log": 1}),
    # log1p and expm1
    "log1p": by_flops(lambda xp, x: xp.log(x + 1), [F], {"log1p": 1}),
    "log1p_of_exp": by_flops(lambda xp, x: xp.log(1 + xp.exp(x)), [F], {"log1p": 1}),
    "expm1": by_flops(lambda xp, x: xp.exp(x) - 1, [F], {"expm1": 1}),
    "expm1_by_sum": by_flops(lambda xp, x: -1 + xp.exp(x), [F], {"expm1": 1}),
    "inverses": fast(lambda xp, x: xp.log1p(xp.exp(x) - 1), [F], gone("log1p exp expm1")),
    "digits_stay": fast(lambda xp, x: xp.log1p(x) * xp.expm1(x), [F], {"log1p": 1, "expm1": 1}),
    # Commuted operands
    "commuted": Case(lambda xp, x, y: xp.tanh(x * y) + xp.tanh(y * x), [F, F], {"tanh": 1}),
    "commuted_by_a_rule": Case(
        lambda xp, x, y: xp.tanh(x * y) / xp.tanh(-y * -x), [F, F], {"tanh": 1}
    ),
    "not_commuted": Case(lambda xp, x, y: xp.exp(x - y) + xp.exp(y - x), [F, F], {"exp": 2}),
}


@pytest.mark.parametrize("front_end", FRONT_ENDS)
@pytest.mark.parametrize("name", CASES)
def test_what_is_left(name, front_end):
    check(front_end, CASES[name])
