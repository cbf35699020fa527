"""The kernels that layers of networks get, on small integers so that every sum is exact."""

import numpy as np
import pytest

import eqsat
from eqsat.codegen.lowering import lower
from eqsat.codegen.schedule.fusion import gemm_shape, plan_kernels
from eqsat.codegen.schedule.memory import Layout
from eqsat.ir.building.tensor import Tensor
from programs import assert_identical, build, small_integers, tensor


def check(module, threads=2):
    xs = small_integers(module)
    program = eqsat.compile(module, optimize=False, threads=threads)
    assert_identical(program(*xs), eqsat.interpret(module, *xs))


@pytest.mark.parametrize(
    ("low", "high", "is_fused"),
    [((1, 2, 0), (0, 1, 0), True), ((0, 0, 3), (2, 0, 5), True), ((1, -1, 0), (1, 1, 0), False)],
)
def test_a_product_writes_into_its_padding(low, high, is_fused):
    def body(b, *values):
        x, w, margin = (Tensor(b, value) for value in values)
        y = x.op("dot", w, batch=((), ()), contract=((1,), (0,))).reshape(7, 7, 40)
        return y.op("maximum", y.like(0)).pad(-margin, low, high).op("barrier").value

    module = build(body, tensor(49, 24), tensor(24, 40), tensor())
    check(module)
    lowered = lower(module.entry.body)
    assert (plan_kernels(lowered)[lowered.results[0]].anchor is not None) == is_fused


@pytest.mark.parametrize(("side", "stride", "multiplier"), [(3, 1, 1), (3, 2, 2), (7, 1, 1)])
def test_a_depthwise_convolution(side, stride, multiplier):
    def body(b, x, w):
        axes = dict.fromkeys(["lhs_axes", "rhs_axes", "result_axes"], (0, 1, 2, 3))
        ones = dict.fromkeys(["low", "high", "base_dilation", "window_dilation"], (1, 1))
        groups = {"feature_groups": 44, "batch_groups": 1}
        return b.add("convolution", x, w, stride=(stride, stride), **axes, **ones, **groups)

    check(build(body, tensor(2, 44, 23, 19), tensor(44 * multiplier, 1, side, side)))


@pytest.mark.parametrize(("inputs", "outputs"), [(3, 20), (16, 3), (9, 7)])
def test_a_convolution_from_or_to_a_few_features_is_a_gemm(inputs, outputs):
    def body(b, value):
        x, axes = Tensor(b, value), dict.fromkeys(["lhs_axes", "result_axes"], (0, 1, 2, 3))
        w = x.table(np.random.default_rng(0).integers(-4, 5, (3, 3, inputs, outputs)))
        ones = dict.fromkeys(["stride", "low", "high", "base_dilation", "window_dilation"], (1, 1))
        groups = {"feature_groups": 1, "batch_groups": 1}
        return x.op("convolution", w, rhs_axes=(3, 2, 0, 1), **axes, **ones, **groups).value

    check(module := build(body, tensor(2, inputs, 23, 19)))
    lowered = lower(module.entry.body)
    (dot,) = (node for node in lowered.nodes if node.op == "dot")
    assert gemm_shape(dot, lowered.operand_types(dot))


@pytest.mark.parametrize("is_constant", [False, True])
@pytest.mark.parametrize("is_transposed", [False, True])
@pytest.mark.parametrize(
    ("m", "k", "n"), [(1, 333, 521), (1, 40, 4200), (3, 50, 4103), (2, 400, 390), (49, 300, 270)]
)
def test_few_rows_by_large_weights(m, k, n, is_transposed, is_constant):
    shape = (n, k) if is_transposed else (k, n)
    weights = np.random.default_rng(0).integers(-4, 5, shape)

    def body(b, *values):
        x, w, bias = (Tensor(b, value) for value in values)
        w = x.table(weights) if is_constant else w
        w = w.swap_axes(0, 1) if is_transposed else w
        y = x.op("dot", w, batch=((), ()), contract=((1,), (0,)))
        return (y + bias.broadcast_to(y.shape)).value

    check(build(body, tensor(m, k), tensor(*shape), tensor(n)))


def test_a_cache_is_read_as_it_is_concatenated():
    def step(past, new, query):
        keys = np.concatenate([past, new], 1)
        return keys, keys @ query

    shapes = (8, 200, 32), (8, 1, 32), (8, 32, 1)
    module = eqsat.trace(step, *(np.zeros(shape, "f4") for shape in shapes))
    check(module)
    assert [len(band.values) for band in Layout(lower(module.entry.body), 2).bands] == [2]


@pytest.mark.parametrize("dtype", ["f16", "f32", "f64"])
@pytest.mark.parametrize("op", ["maximum", "minimum"])
def test_a_constant_bound_keeps_nan_and_signed_zeros(op, dtype):
    bounds = [0.0, -0.0, 6.0, -np.inf, np.nan]

    def body(b, value):
        x = Tensor(b, value)
        pairs = [pair for c in bounds for pair in ((x, x.like(c)), (x.like(c), x))]
        return [first.op(op, second).value for first, second in pairs]

    module = build(body, tensor(7, dtype=dtype))
    x = np.array([*bounds, np.inf, 1], module.entry.body.parameters[0].dtype.numpy)
    assert_identical(eqsat.compile(module, optimize=False)(x), eqsat.interpret(module, x))
