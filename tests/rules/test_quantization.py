"""Products of dequantized tensors are taken in integers under fast math."""

import numpy as np
import pytest

import eqsat
from eqsat.codegen.pipeline import generate
from eqsat.ir.building.tensor import Tensor
from eqsat.ir.types import DType
from eqsat.runtime.jit import host_target
from programs import build, tensor

RANDOM = np.random.default_rng(0)


def dequantized(q, scale, zero, axis):
    centred = q.convert(DType.i32) - zero if zero else q.convert(DType.i32)
    scale = q.full(scale, np.shape(scale), DType.f32).broadcast(q.shape, [axis][: np.ndim(scale)])
    return centred.convert(DType.f32) * scale


def layer(op, zero, is_by_channel):
    image, shape = ((40, 256), (256, 96)) if op == "dot" else ((1, 32, 9, 9), (96, 32, 3, 3))
    w = RANDOM.integers(-128, 128, shape).astype("i1")
    scale = RANDOM.uniform(0.01, 0.02, 96 if is_by_channel else ())

    def body(b, value):
        x = dequantized(Tensor(b, value), 0.03, zero, 0)
        weights = dequantized(x.full(w, shape, DType.i8), scale, 0, shape.index(96))
        if op == "dot":
            return x.op("dot", weights, batch=((), ()), contract=((1,), (0,))).value
        axes = dict.fromkeys(["lhs_axes", "rhs_axes", "result_axes"], (0, 1, 2, 3))
        ones = dict.fromkeys(["stride", "low", "high", "base_dilation", "window_dilation"], (1, 1))
        return x.op(op, weights, feature_groups=1, batch_groups=1, **axes, **ones).value

    return build(body, tensor(*image, dtype="ui8")), RANDOM.integers(256, size=image).astype("u1")


@pytest.mark.parametrize("fast_math", [False, True])
@pytest.mark.parametrize(("zero", "is_by_channel"), [(0, False), (131, True)])
@pytest.mark.parametrize("op", ["dot", "convolution"])
def test_weights_are_bytes_under_fast_math_and_else_dequantized_once(
    op, zero, is_by_channel, fast_math
):
    module, x = layer(op, zero, is_by_channel)
    optimized = eqsat.optimize(module, cost="cpu", fast_math=fast_math).module
    constants = generate(optimized.entry.body, host_target(), 1).constants
    weights = max((each.type for each in constants), key=lambda type: type.size)
    assert weights.dtype is (DType.i8 if fast_math else DType.f32)
    got, want = eqsat.compile(optimized, optimize=False)(x), eqsat.interpret(module, x)
    np.testing.assert_allclose(got, want, atol=1e-5 * np.abs(want).max())


def test_a_sum_that_could_wrap_around_stays_in_floats():
    def product(x, y):
        return (x.astype("i4").astype("f4") * 0.5) @ (y.astype("i4").astype("f4") * 0.25)

    xs = np.full((8, 64), 30_000, "i2"), np.full((64, 32), 30_000, "i2")
    program = eqsat.compile(eqsat.trace(product, *xs), fast_math=True)
    np.testing.assert_allclose(program(*xs), product(*xs), rtol=1e-6)


def test_another_compiler_is_given_floats():
    optimized = eqsat.optimize(layer("dot", 131, True)[0], fast_math=True).module
    dots = [node for node in optimized.entry.body.nodes if node.op == "dot"]
    assert [node.tensor.dtype for node in dots] == [DType.f32]
