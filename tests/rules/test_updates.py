"""Scatters into zeros, repeated updates, reshapes around padding, and loops that only move data."""

from operator import le, lt, ne

import numpy as np
import pytest
from algebra import products
from spellings import FRONT_ENDS, Case, F, I, check, gone, module_from, op_counts, updated

import eqsat
from programs import assert_identical, tensor

FEW, IDS, AT = tensor(6, 80), tensor(6, dtype="i32"), tensor(dtype="i32")
FEW_INTEGERS, ROW = tensor(6, 80, dtype="i32"), tensor(80)


def sparse(xp, i, u, how):
    return updated(xp, xp.zeros((96, 80), u.dtype), i, u, how)


def twice(xp, x, first, u, second, v):
    return updated(xp, updated(xp, x, first, u), second, v)


def loop(xp, count, body, state):
    if xp is np:
        return eqsat.fori_loop(0, count, body, state)
    return pytest.importorskip("jax").lax.fori_loop(0, count, body, state)


def copied(xp, x, source):
    return loop(xp, 96, lambda i, y: updated(xp, y, i, x[source(i)]), xp.zeros_like(x))


def counted(xp, start, limit, total, goes_on, step):
    run = eqsat.while_loop if xp is np else pytest.importorskip("jax").lax.while_loop
    return run(
        lambda s: goes_on(s[0], limit), lambda s: (s[0] + step, s[1] + limit), (start, total)
    )


# Each has an `exp`, which must be left with only the rows that are scattered.
SPARSE = {
    "unary": lambda xp, _, i, u: xp.exp(sparse(xp, i, u, "set")),
    "scalars_on_both_sides": lambda xp, _, i, u: xp.exp(2 / (sparse(xp, i, u, "set") - 3)),
    "two_scatters": lambda xp, _, i, u: xp.exp(sparse(xp, i, u, "set") * sparse(xp, i, -u, "set")),
    "dense_factor": lambda xp, x, i, u: xp.exp(x) * sparse(xp, i, u, "add"),
}
CASES = {
    # The `add` that is left wraps negative indices.
    "add_integers": Case(
        lambda xp, x, i, u: x + sparse(xp, i, u, "add"), [I, IDS, FEW_INTEGERS], {"add": 1}
    ),
    "add_floats": Case(
        lambda xp, x, i, u: sparse(xp, i, u, "add") + x, [F, IDS, FEW], {"add": 1}, True
    ),
    "floats_keep_their_order": Case(
        lambda xp, x, i, u: sparse(xp, i, u, "add") + x, [F, IDS, FEW], {"add": 2}
    ),
    "descent": Case(
        lambda xp, x, i, u: x - 0.1 * sparse(xp, i, u, "add"), [F, IDS, FEW], gone("subtract"), True
    ),
    "same_rows": Case(
        lambda xp, x, u, v: twice(xp, x, slice(2, 8), xp.exp(u), slice(2, 8), v),
        [F, FEW, FEW],
        gone("exp"),
    ),
    "within_later_rows": Case(
        lambda xp, x, u, v: twice(xp, x, 4, xp.exp(u), slice(2, 8), v), [F, ROW, FEW], gone("exp")
    ),
    "overlapping_rows": Case(
        lambda xp, x, u, v: twice(xp, x, slice(1, 7), xp.exp(u), slice(2, 8), v),
        [F, FEW, FEW],
        {"exp": 1},
    ),
    "same_traced_row": Case(
        lambda xp, x, i, u, v: twice(xp, x, i, xp.exp(u), i, v), [F, AT, ROW, ROW], gone("exp")
    ),
    "same_indices": Case(
        lambda xp, x, i, u, v: twice(xp, x, i, xp.exp(u), i, v), [F, IDS, FEW, FEW], gone("exp")
    ),
    "adjacent_rows": Case(
        lambda xp, x, u, v: twice(xp, x[:12], slice(6), u, slice(6, 12), v),
        [F, FEW, FEW],
        gone("slice scatter dynamic_update_slice"),
    ),
    "adjacent_columns_backward": Case(
        lambda xp, x, y: twice(xp, x, np.s_[:, 9:], y[:, :71], np.s_[:, :9], y[:, 71:]),
        [F, F],
        gone("scatter dynamic_update_slice"),
    ),
    "reshaped_pad": Case(
        lambda xp, x: xp.pad(x.reshape(96, 8, 10), ((1, 2), (0, 0), (0, 0))).reshape(99, 80),
        [F],
        gone("reshape"),
    ),
    "reshaped_parts": Case(
        lambda xp, x, u: xp.concatenate([x.reshape(96, 8, 10), u.reshape(6, 8, 10)]).reshape(
            -1, 80
        ),
        [F, FEW],
        gone("reshape"),
    ),
    "flat_parts": Case(
        lambda xp, x, u: xp.concatenate([x.ravel(), u.ravel()]).reshape(-1, 80),
        [F, FEW],
        gone("reshape"),
    ),
    "copying_loop": Case(lambda xp, x: copied(xp, x, lambda i: i), [F], gone("while")),
    "reversing_loop": Case(
        lambda xp, x: copied(xp, x, lambda i: 95 - i), [F], gone("while reshape")
    ),
    "counting_loop": Case(lambda xp, x: loop(xp, 50, lambda _, n: n + 3, x), [I], gone("while")),
    "summing_loop": Case(lambda xp, x: loop(xp, 50, lambda i, n: n + i, x), [AT], gone("while")),
    "traced_count": Case(
        lambda xp, n, x: loop(xp, n & 63, lambda _, total: total + 3, x), [AT, I], gone("while")
    ),
}


@pytest.mark.parametrize("front_end", FRONT_ENDS)
@pytest.mark.parametrize("name", CASES)
def test_what_is_left(name, front_end):
    check(front_end, CASES[name])


@pytest.mark.parametrize("front_end", FRONT_ENDS)
@pytest.mark.parametrize("name", SPARSE)
def test_only_the_updates_of_a_scatter_into_zeros_are_computed(name, front_end):
    module = check(front_end, Case(SPARSE[name], [F, IDS, FEW], {}, name == "dense_factor"))
    assert {node.type for node in module.entry.body.nodes if node.op == "exp"} == {FEW}


@pytest.mark.parametrize("front_end", FRONT_ENDS)
@pytest.mark.parametrize(
    ("goes_on", "step", "stays"),
    [
        (lt, 1, False),
        (le, 1, False),
        (ne, -1, False),
        (lambda i, n: n < i, -1, False),
        (lt, 2, True),
    ],
)
def test_a_counter_ends_where_its_loop_would(goes_on, step, stays, front_end):
    def function(xp, start, limit):
        return counted(xp, start, limit, start, goes_on, step)

    module = module_from(front_end, function, [tensor(dtype="i8")] * 2)
    better = eqsat.optimize(module).module
    assert op_counts(better)["while"] == stays
    for start, limit in np.int8([(3, 9), (9, 3), (5, 5), (-128, 126), (127, -128)]):
        assert_identical(
            eqsat.interpret(better, start, limit), eqsat.interpret(module, start, limit)
        )


@pytest.mark.parametrize("front_end", FRONT_ENDS)
def test_a_dot_sees_the_repeats_behind_a_reshape(front_end):
    def function(xp, u, x):
        return xp.broadcast_to(u, (16, 6, 80)).reshape(16, 480) @ x.reshape(480, 16)

    assert products(check(front_end, Case(function, [FEW_INTEGERS, I], {}))) == 480 * 16
