import numpy as np
import pytest

import eqsat
from eqsat.ir.building.tensor import region_of, repeat
from eqsat.optimizer.offers.catalog import offered
from programs import assert_identical, ops, tensor

BUILTINS = [rule for rule in eqsat.default_rules() if rule.file == "loops.rules"]
N, D = 48, 64
X, W = (N, D), (D, D)


def optimized(function, *shapes, dtype=np.float64, rules=BUILTINS, fast_math=False, **options):
    rng = np.random.default_rng(0)
    arguments = [(rng.standard_normal(shape) / 8).astype(dtype) for shape in shapes]
    module = eqsat.trace(function, *arguments)
    result = eqsat.optimize(module, rules, fast_math=fast_math, **options)
    got, want = (eqsat.interpret(each, *arguments) for each in (result.module, module))
    np.testing.assert_allclose(got, want, rtol=1e-8, atol=1e-10)
    return result


def rows(f, count=N, start=0, place=lambda i: i):
    """The loop that sets row `place(i)` to `f(i, rows)`."""

    def body(i, y):
        y[place(i)] = f(i, y)
        return y

    return eqsat.fori_loop(start, count, body, np.zeros(X))


def body_ops(result):
    (loop,) = (node for node in result.module.entry.body.nodes if node.op == "while")
    return [node.op for node in loop.attrs.regions[1].nodes]


def nested(x, w):
    def row(i, y):
        def element(j, y):
            y[i, j] += x[i] @ w[j]
            return y

        return eqsat.fori_loop(0, D, element, y)

    return eqsat.fori_loop(0, N, row, np.ones(X))


def assigned(x, w):
    y = np.zeros(X)
    for i in range(N):
        y[i] = x[i] @ w
    return y


@pytest.mark.parametrize(
    "function",
    [
        lambda x, w: rows(lambda i, _: np.tanh(x[i] @ w)),
        lambda x, w: rows(lambda i, _: w @ x[-1 - i]),
        lambda x, w: rows(lambda i, _: w @ x[i], place=lambda i: N - 1 - i),
        lambda x, w: rows(lambda i, y: y[2 * i] + x[i] @ w, N // 2, 3, lambda i: 2 * i),
        lambda x, w: eqsat.fori_loop(0, N, lambda i, m: np.maximum(m, x[i] @ w), x[0]),
        nested,
        lambda x, w: np.stack([np.tanh(w @ row) for row in x], 1),
        lambda x, w: np.concatenate([x[i : i + 2] @ w for i in range(0, N, 2)]),
        assigned,
    ],
)
def test_independent_trips_are_one_product_without_fast_math(function):
    result = ops(optimized(function, X, W).module)
    assert result.count("dot") == 1
    assert not {"while", "gather"} & set(result)


def test_a_loop_that_copies_is_its_input():
    assert ops(optimized(lambda x: rows(lambda i, _: x[i]), X, rules=None).module) == []


def test_a_counter_has_a_closed_form_that_wraps_around():
    def function(n):
        return eqsat.fori_loop(3, 1000, lambda _, k: k + np.int8(7), n)

    result = eqsat.optimize(eqsat.trace(function, np.int8(0)), BUILTINS).module
    assert "while" not in ops(result)
    assert_identical(eqsat.interpret(result, np.int8(5)), np.array(5 + 997 * 7).astype(np.int8))


@pytest.mark.parametrize(
    "function",
    [
        lambda x: eqsat.fori_loop(0, N, lambda i, s: s + np.outer(x[i], x[i]), np.eye(D)),
        lambda x: eqsat.fori_loop(0, N, lambda i, s: s - x[i, 0] * x[i, :, None] * x[i], np.eye(D)),
        lambda x: eqsat.fori_loop(0, N, lambda i, s: s + np.outer(x[i], x[i]).T / N, np.eye(D)),
        lambda x: sum(np.outer(row, row) for row in x),
    ],
)
def test_a_sum_of_outer_products_is_a_dot_under_fast_math(function):
    # The builtins alone may leave a transpose, for which `portable` charges more than they save.
    result = optimized(function, X, fast_math=True, cost="cpu").module
    assert ops(result).count("dot") == 1
    assert max(node.tensor.size for node in result.entry.body.nodes) == D * D
    assert optimized(function, X).report.applied == {}


def test_a_sum_of_f16_keeps_its_order():
    def function(x):
        return eqsat.fori_loop(0, N, lambda i, s: s + x[i], x[0])

    assert optimized(function, X, dtype=np.float16, fast_math=True).report.applied == {}


def test_a_compensated_sum_stays():
    def step(x, total, error):
        new = total + (term := x - error)
        return new, (new - total) - term

    def function(x):
        return eqsat.fori_loop(0, N, lambda i, s: step(x[i], *s), (x[0], 0 * x[0]))[0]

    assert optimized(function, X, fast_math=True).report.applied == {}


def recurrent(cell):
    def function(x, w, u, v):
        def body(i, state):
            h, y = cell(x[i], state[0], w, u), state[1]
            y[i] = np.sin(h @ v)
            return h, y

        return eqsat.fori_loop(0, N, body, (np.zeros(D), np.zeros(X)))[1]

    return function


RNN = recurrent(lambda x, h, w, u: np.tanh(x @ w + h @ u))


def test_only_the_recurrent_product_stays_in_a_scan():
    assert body_ops(optimized(RNN, X, W, W, W)).count("dot") == 1


@pytest.mark.parametrize("name", ["batch_before_loop", "batch_after_loop"])
def test_each_move_can_be_disabled(name):
    result = optimized(RNN, X, W, W, W, rules=[rule for rule in BUILTINS if rule.name != name])
    assert body_ops(result).count("dot") == 2


def test_the_input_leaves_a_joint_product_under_fast_math():
    function = recurrent(lambda x, h, w, _: np.tanh(np.concatenate([x, h]) @ w))
    for fast_math in (False, True):
        result = optimized(function, X, (2 * D, D), W, W, fast_math=fast_math)
        assert ("concatenate" in body_ops(result)) != fast_math


def test_a_row_that_the_next_trip_reads_keeps_the_loop():
    result = optimized(lambda x, w: rows(lambda i, y: y[i - 1] @ w + x[i], start=1), X, W)
    assert "dot" in body_ops(result)


def test_an_unknown_trip_count_keeps_the_loop():
    result = optimized(lambda x, w: rows(lambda i, _: x[i] @ w, (x[:, 0] > 0).sum()), X, W)
    assert "dot" in body_ops(result)


def test_an_unchanging_matrix_is_factorized_once():
    def function(a, x):
        def step(x):
            return np.linalg.solve(a + 4 * np.eye(D), x)

        return eqsat.while_loop(lambda x: abs(x).max() > 1e-4, step, x)

    result = optimized(function, W, (D,))
    assert "lu" in ops(result.module)
    assert {"solve", "lu", "lu_solve"} & set(body_ops(result)) == {"lu_solve"}


def test_the_factors_of_a_solve_in_16_bits_are_not_rounded():
    def solves(dtype):
        def step(_, x, a):
            return [a.op("solve", x)]

        types = tensor(D, 1, dtype=dtype), tensor(D, D, dtype=dtype)
        region = region_of(lambda x, a: repeat(9, step, [x], a), types)
        return [node for node in offered(region, BUILTINS)[0] if node.op == "lu"]

    assert solves("f32")
    assert not solves("f16")


def test_solves_with_one_matrix_are_one_solve():
    result = optimized(lambda x, a: rows(lambda i, _: np.linalg.solve(a, x[i])), X, W).module
    assert [node.tensor.shape for node in result.entry.body.nodes if node.op == "solve"] == [(D, N)]


def test_the_inputs_of_an_unrolled_recurrence_are_one_product():
    def function(x, w, u):
        h = x[0]
        for row in x[:16]:
            h = np.tanh(row @ w + h @ u)
        return h

    assert ops(optimized(function, X, W, W).module).count("dot") == 16 + 1


def test_siblings_are_batched_before_a_large_function_is_cut():
    result = optimized(lambda x, w: np.stack([np.tanh(row @ w) for row in x]), (300, D), W)
    assert ops(result.module).count("dot") == 1
    assert "batch_siblings" in result.report.used


def test_a_loop_that_bounds_memory_stays():
    def function(x, w):
        return eqsat.fori_loop(
            0, 4000, lambda i, m: np.maximum(m, np.sort(x[i] * w, 0)[1]), np.zeros(500)
        )

    module = eqsat.trace(function, np.zeros((4000, 500)), np.zeros((500, 500)))
    assert eqsat.optimize(module, BUILTINS).report.applied == {}


def test_trips_that_do_not_fit_in_memory_are_batched_in_blocks():
    def function(x, w, v):
        def body(i, y):
            y[i] = np.tanh(x[i] @ w) @ v
            return y

        return eqsat.fori_loop(0, len(x), body, x)

    module = eqsat.trace(function, *map(np.zeros, [(10_000, D), (D, 2048), (2048, D)]))
    result = eqsat.optimize(module, BUILTINS)
    (loop,) = (node for node in result.module.entry.body.nodes if node.op == "while")
    shapes = [node.tensor.shape for node in loop.attrs.regions[1].nodes if node.op == "dot"]
    assert shapes == [(256, 2048), (256, D)]


def test_a_loop_with_effects_stays():
    loop = eqsat.trace(lambda x, w: rows(lambda i, _: np.tanh(x[i] @ w)), np.ones(X), np.ones(W))
    lines = str(loop).splitlines()
    at = next(at for at, line in enumerate(lines) if "tanh" in line)
    lines.insert(at, "stablehlo.custom_call @log() {has_side_effect = true} : () -> ()")
    assert eqsat.optimize(eqsat.parse("\n".join(lines)), BUILTINS).report.applied == {}
