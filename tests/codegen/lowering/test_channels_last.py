"""A network of NCHW convolutions is transposed only where it begins and ends."""

import random

import numpy as np
import pytest

import eqsat
from eqsat.codegen.lowering import lower
from eqsat.codegen.schedule.fusion import plan_kernels
from eqsat.ir.building.tensor import Tensor
from programs import assert_identical, build, small_integers, tensor

IN_ORDER = 0, 1, 2, 3


def convolved(x, w, lhs_axes=IN_ORDER, result_axes=IN_ORDER):
    ones = dict.fromkeys(["stride", "low", "high", "base_dilation", "window_dilation"], (1, 1))
    axes = {"lhs_axes": lhs_axes, "rhs_axes": IN_ORDER, "result_axes": result_axes}
    return x.op("convolution", w, feature_groups=1, batch_groups=1, **axes, **ones)


def pooled(x):
    ones = dict.fromkeys(["stride", "base_dilation", "window_dilation"], (1,) * 4)
    window = {"window": (1, 1, 2, 3), "low": (0, 0, 1, 0), "high": (0, 0, 0, 2)}
    return x.op("reduce_window", x.full(-9), combiner="maximum", **ones, **window)


def test_only_the_ends_of_a_residual_network_are_transposed():
    def network(b, *values):
        x, w, bias = (Tensor(b, value) for value in values)
        x = pooled(convolved(x, w))
        for _ in range(3):
            x = (convolved(x, w) + bias.broadcast(x.shape, [1]) + x).op("maximum", x.like(0))
        return x.value

    module = build(network, tensor(1, 16, 8, 8), tensor(16, 16, 3, 3), tensor(16))
    lowered = lower(module.entry.body)
    fused = [{lowered.nodes[v].op for v in each.fused} for each in plan_kernels(lowered).values()]
    # The last layer's go into the transpose of the result.
    assert sum({"dot", "add", "maximum"} <= ops for ops in fused) == 2


@pytest.mark.parametrize("seed", range(24))
def test_random_networks_keep_their_values(seed):
    rng = random.Random(seed)

    def network(b, *values):
        x, w, bias = (Tensor(b, value) for value in values)

        def order():
            return tuple(rng.sample(IN_ORDER, 4))

        def summed(y):
            axes = tuple(sorted(rng.sample(IN_ORDER, rng.randint(1, 4))))
            kept = [axis for axis in IN_ORDER if axis not in axes]
            return y.op("reduce", y.full(1), axes=axes, combiner="add").broadcast(y.shape, kept)

        def shifted(y):
            axis = rng.randrange(4)
            return y.op("concatenate", rng.choice(made), axis=axis).slice(axis, 1, 4)

        steps = [
            lambda y: convolved(y, w, order(), order()),
            lambda y: y.transpose(order()),
            lambda y: y - rng.choice(made),
            lambda y: y * bias.broadcast(y.shape, [rng.randrange(4)]) - y.iota(2, y.dtype),
            lambda y: y.pad(y.full(7), (1, 0, -1, 2), (-1, 0, 1, -2)),
            lambda y: (y > 0).select(y, rng.choice(made)),
            pooled,
            summed,
            shifted,
        ]
        made = [x, convolved(x, w)]
        for _ in range(8):
            made.append(rng.choice(steps)(rng.choice(made[-2:])))
        return [y.value for y in made[-3:]]

    cube = tensor(3, 3, 3, 3, dtype="i64")
    module = build(network, cube, cube, tensor(3, dtype="i64"))
    xs = small_integers(module)
    assert_identical(eqsat.compile(module, optimize=False)(*xs), eqsat.interpret(module, *xs))
    assert np.any(eqsat.interpret(module, *xs))
