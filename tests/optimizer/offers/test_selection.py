"""A sort of which one end is read is a top_k, with the stable sort's ties, zeros and NaN."""

import pytest
from spellings import FRONT_ENDS, Case, arguments, check, module_from

import eqsat
from programs import assert_identical, tensor

ROWS, SELECTED = tensor(3, 400), {"sort": 0, "top_k": 1}


def of(dtype):
    return [tensor(3, 400, dtype=dtype)]


def positions(xp, x, axis=-1):
    return xp.argsort(x, axis=axis, stable=True)


CASES = {
    "smallest": Case(lambda xp, x: xp.sort(x)[:, :9], [ROWS], SELECTED),
    "largest": Case(lambda xp, x: xp.sort(x)[:, -9:], [ROWS], SELECTED),
    "reversed": Case(lambda xp, x: xp.sort(x)[:, ::-1][:, :9], of("f16"), SELECTED),
    "negated": Case(lambda xp, x: -xp.sort(-x)[:, :9], of("i32"), SELECTED),
    "second": Case(lambda xp, x: xp.sort(x)[:, 1], of("ui8"), SELECTED),
    "positions": Case(lambda xp, x: positions(xp, -x)[:, :9], [ROWS], SELECTED),
    "last_positions": Case(lambda xp, x: positions(xp, x)[:, :-10:-2], [ROWS], SELECTED),
    "columns": Case(lambda xp, x: positions(xp, x, 0)[-4:], [tensor(400, 2, 3)], SELECTED),
    "both_ends": Case(
        lambda xp, x: (xp.sort(x)[:, :3], xp.sort(x)[:, -2:]), [ROWS], {"sort": 0, "top_k": 2}
    ),
    "median": Case(lambda xp, x: xp.sort(x)[:, 200], [ROWS], {"sort": 1}),
    "also_whole": Case(lambda xp, x: (xp.sort(x), xp.sort(x)[:, :3]), [ROWS], {"top_k": 0}),
}


@pytest.mark.parametrize("front_end", FRONT_ENDS)
@pytest.mark.parametrize("name", CASES)
def test_what_is_left(name, front_end):
    check(front_end, CASES[name])


def test_a_descending_sort_in_native_code():
    def largest(xp, x):
        return xp.argsort(x, descending=True)[:, :9], xp.sort(x, descending=True)[:, :5]

    check("jax", Case(largest, [ROWS], {"sort": 0}))
    module, (x,) = module_from("jax", largest, [ROWS]), arguments([ROWS], True)
    assert_identical(eqsat.compile(module)(x), eqsat.interpret(module, x))
