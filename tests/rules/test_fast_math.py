"""Fast math keeps the care that a programmer took: for range, for digits and for infinities."""

import ml_dtypes
import numpy as np
import pytest
from algebra import along, diag, eye, mm, outer, products, total, weights

import eqsat
from eqsat.ir.building.tensor import region_of
from programs import module_of, ops, tensor

N = 64
M, V, THIN, FLAT = (N, N), (N,), (N, 4), (4, N)
TYPES = {"f16": np.float16, "bf16": ml_dtypes.bfloat16, "f32": np.float32}


def near(value, shape=M, spread=0.01):
    return value * np.random.default_rng(shape).uniform(1 - spread, 1 + spread, shape)


def signs(shape):
    return np.random.default_rng(1).choice([-1.0, 1.0], shape)


def program(function, dtype, *shapes):
    types = [tensor(*shape, dtype=dtype) for shape in shapes]
    return module_of(region_of(lambda *xs: [function(*xs)], types))


def assert_agrees(function, dtype, arguments, tolerance):
    """Under two cost models, since each is tempted by other forms."""
    module = program(function, dtype, *(x.shape for x in arguments))
    arguments = [np.asarray(x, TYPES[dtype]) for x in arguments]
    want = eqsat.interpret(module, *arguments).astype(float)
    assert np.isfinite(want).any() and not np.isnan(want).any()
    error = tolerance * np.abs(want[np.isfinite(want)]).max()
    for cost in ("cpu", "flops"):
        better = eqsat.optimize(module, cost=cost, fast_math=True).module
        got = eqsat.interpret(better, *arguments).astype(float)
        np.testing.assert_allclose(got, want, rtol=0, atol=error, err_msg=str(better))


def convolve(x, w):
    axes = {"lhs_axes": (0, 2, 1), "rhs_axes": (2, 1, 0), "result_axes": (0, 2, 1)}
    window = dict.fromkeys(["stride", "low", "high", "base_dilation", "window_dilation"], (1,))
    return x.op("convolution", w, feature_groups=1, batch_groups=1, **axes, **window)


def precisely(x, y):
    return x.op("dot", y, batch=((), ()), contract=((1,), (0,)), precision="HIGHEST")


BIG, SMALL = near(4e4), near(1e-3)
IN_RANGE = {
    "mean": (lambda x: total(x / 64, 1), [BIG]),
    "scaled_scores": (lambda q, k: mm(q * 0.01, k), [near(100), near(100, THIN)]),
    "scaled_keys": (lambda q, k: mm(q, k * 0.01), [near(100, FLAT), near(100)]),
    "growing_scale": (lambda x, y: mm(x, y) * 100, [near(1e3, THIN), near(1e-3, FLAT)]),
    "scaled_weights": (lambda x: mm(x, weights(x, N, N) * 1e3) * 1e3, [near(1e-4)]),
    "scaled_kernel": (
        lambda x, w: convolve(x * 1e3, w),
        [near(1e-4, (2, 50, 8)), near(100, (3, 8, 8))],
    ),
    "two_scales": (lambda x: x * 1e3 * 1e3, [SMALL]),
    "tiny_divisor": (lambda x, v: x / along(0, v, x), [SMALL, near(1e-5, V)]),
    "chain": (mm, [SMALL, near(100), near(100, V)]),
    "low_rank": (
        lambda x, w, a, b: mm(x, w + mm(a, b)),
        [near(100, V), SMALL, near(100, THIN), near(1e-3, FLAT)],
    ),
    "common_factor": (lambda x, y, w: mm(x, w) + mm(y, w), [BIG, BIG, SMALL]),
    "average": (lambda x, y: x * 0.5 + y * 0.5, [BIG, BIG]),
    "sum_of_product": (lambda x, w: total(mm(x, w), 0), [BIG, near(1e-4)]),
    "weighted_sum": (lambda x, v: total(x * along(1, v, x), 0, 1), [BIG, near(1e-4, V)]),
    "pooling_matrix": (lambda x: mm(x.like(1 / 64), x), [BIG]),
    "many_repeats": (lambda v: total(v.broadcast((4, 70_000), [0]), 1), [near(1e-3, (4,))]),
    "parts_that_cancel": (lambda x: total(x.op("concatenate", x * -0.99, axis=0), 0), [BIG]),
    "two_divisions": (lambda x, y: x / y / y, [BIG, near(1e3)]),
    "quotient": (lambda x, y, z: x / (y / z), [near(1e3)] * 3),
    "exponential": (lambda x, y: x / y.op("exp"), [SMALL, near(-12)]),
}


@pytest.mark.parametrize("name", IN_RANGE)
def test_f16_does_not_overflow(name):
    function, arguments = IN_RANGE[name]
    assert_agrees(function, "f16", arguments, 2e-3)


@pytest.mark.parametrize(
    ("function", "shapes", "expert"),
    [
        (mm, [M, M, M, V], 3 * N * N),
        (lambda v, a, b: mm(v, mm(a, b)), [V, M, M], 2 * N * N),
        (lambda a, b: total(mm(a, b), 0), [M, M], N * N),
    ],
)
def test_f16_is_rearranged_in_f32(function, shapes, expert):
    module = program(function, "f16", *shapes)
    better = eqsat.parse(str(eqsat.optimize(module, fast_math=True).module))
    assert products(better) <= expert
    arguments = [near(0.1, shape).astype(np.float16) for shape in shapes]
    got, want = eqsat.compile(better, optimize=False), eqsat.interpret(module, *arguments)
    np.testing.assert_allclose(got(*arguments), want, rtol=2e-3)


@pytest.mark.parametrize(
    ("function", "arguments"),
    [
        (lambda x, y: x.op("exp") * y.op("exp"), [near(40), near(0.1)]),
        (lambda x, y: x.op("exp") / y.op("exp"), [near(40), near(0.1)]),
        (lambda x: x.like(10).op("power", x), [near(20)]),
        (lambda x: x.op("power", x.like(64)), [near(1.1)]),
    ],
)
def test_the_rounding_of_bf16_is_not_magnified(function, arguments):
    assert_agrees(function, "bf16", arguments, 1e-2)


OFFSET, CENTRE = near(1e4, spread=1e-5), near(1e4, V, 1e-6)
CENTRED = {
    "sum": (lambda x, c: total(x - along(1, c, x), 0), [OFFSET, CENTRE]),
    "sum_with_negated_centre": (lambda x, c: total(x + along(1, c, x), 0), [OFFSET, -CENTRE]),
    "sum_with_constant_centre": (lambda x: total(x - 10_000.1, 0), [OFFSET]),
    "product": (lambda x, c, w: mm(x - along(1, c, x), w), [OFFSET, CENTRE, signs(THIN)]),
    "product_on_the_left": (
        lambda x, c, w: mm(w, x - along(1, c, x)),
        [OFFSET, CENTRE, signs(FLAT)],
    ),
    "constant_weights": (lambda x: mm(x - 1e4, weights(x, N, 4)), [OFFSET]),
    "outer_centre": (
        lambda x, u, c, w: mm(x - outer(u, c), w),
        [OFFSET, np.ones(N), CENTRE, signs(V)],
    ),
    "near_identity": (lambda a, v: mm(a - eye(a), v), [np.eye(N) + near(1e-7), near(1, V)]),
    "bias_behind_a_centre": (
        lambda x, c, b: x - along(1, c, x) + along(1, b, x),
        [OFFSET, CENTRE, near(1e-3, V)],
    ),
    "constant_bias_behind_a_centre": (lambda x: x - 1e4 + 1e-4, [OFFSET]),
}


@pytest.mark.parametrize("name", CENTRED)
def test_a_difference_is_not_split_to_save_a_pass(name):
    function, arguments = CENTRED[name]
    assert_agrees(function, "f32", arguments, 1e-5)


@pytest.mark.parametrize(
    ("function", "shapes", "expert"),
    [
        (lambda x, w, y: total(y - mm(x, w), 0), [M, M, M], N * N),
        (lambda x, w, y, b: total(mm(x, w) + along(1, b, y) - y, 0), [M, M, M, V], N * N),
        (
            lambda x, w, b, v: mm(mm(x, w) - b.broadcast(x.shape, [1]), v),
            [(96, N), M, V, V],
            3 * N * N,
        ),
        (lambda a: mm(eye(a) - 1 / 96, a), [(96, 96)], 96),
        (lambda u, v, a: mm(diag(u) - diag(v), a), [V, V, M], 0),
        (lambda v, a: mm(a, outer(v, v) - eye(a)), [V, M], 2 * N * N),
    ],
)
def test_a_difference_is_split_where_that_lowers_the_order(traced, function, shapes, expert):
    assert products(traced(function, *shapes).module) <= expert


def test_a_sum_of_all_differences_takes_no_table(traced):
    better = traced(lambda u, v: total(u.broadcast(M, [0]) - v.broadcast(M, [1]), 1), V, V).module
    assert all(node.type.size <= N for node in better.entry.body.nodes)


def test_added_constants_merge_where_no_digit_is_lost(traced):
    assert ops(traced(lambda x: x + 2 - 0.5 + 7.1, M).module).count("add") == 1


@pytest.mark.parametrize(
    "function",
    [
        lambda a, b, v: total(precisely(a, b) * along(1, v, a), 1),
        lambda a, b, v: total(precisely(a, b) * a, 0, 1),
        lambda a, b, v: precisely(eye(a) - outer(v, v), a),
        lambda a, b, v: mm(precisely(a, b), v),
    ],
)
def test_no_dot_loses_precision(traced, function):
    better = traced(function, M, M, V).module
    assert {n.attrs["precision"] for n in better.entry.body.nodes if n.op == "dot"} == {"HIGHEST"}


def penalty(v):
    return (v.iota(0) < 60).select(v.like(1), np.inf)


@pytest.mark.parametrize(
    "function",
    [
        lambda x, y, v: mm(x, y) * penalty(v).broadcast(M, [0]),
        lambda x, y, v: mm(mm(x, y), penalty(v)).op("minimum", v.like(9)),
    ],
)
def test_a_written_infinity_is_not_distributed_over_a_sum(function):
    x, y = near(1, THIN), near(1, FLAT) * np.array([[2], [-1], [1], [1]])
    assert_agrees(function, "f32", [x, y, near(1, V)], 1e-5)


@pytest.mark.parametrize(
    "finite",
    [
        lambda x: (x + along(1, penalty(x.at(0, 0)) * -0.5, x)).op("exp"),
        lambda x: x.op("maximum", x.like(-np.inf)),
        lambda x: x.like(0).op("clamp", x, x.like(np.inf)),
        lambda x: x - along(0, total(x, 1, combiner="maximum", init=-np.inf), x),
    ],
)
def test_an_infinity_that_reaches_no_product_leaves_fast_math_on(traced, finite):
    assert products(traced(lambda a, b, v: mm(finite(a), b, v), M, M, V).module) == 2 * N * N
