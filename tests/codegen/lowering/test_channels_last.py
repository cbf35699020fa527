"""A network of NCHW convolutions is transposed only where it begins and ends."""

import random

import numpy as np
import pytest

import eqsat
from eqsat.codegen.lowering import lower
from eqsat.codegen.schedule.fusion import plan_kernels
from eqsat.ir.building.tensor import Tensor
from eqsat.ir.types import DType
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


def test_a_resized_map_keeps_its_features_last():
    def network(b, *values):
        x, w = (Tensor(b, value) for value in values)
        numbers = {"window": (0, 1, 3), "collapsed": (2,), "batch": ((), ()), "index_map": (2,)}
        twice = x.full(np.arange(10) // 2, (10,), DType.i32)
        taller = convolved(x, w).op("gather", twice, **numbers, index_axis=1, sizes=(1, 16, 1, 7))
        return convolved(taller, w).value

    lowered = lower(build(network, tensor(1, 16, 5, 7), tensor(16, 16, 3, 3)).entry.body)
    assert [node.tensor.shape for node in lowered.nodes if node.op == "gather"] == [(1, 10, 7, 16)]


@pytest.mark.parametrize("seed", range(32))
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

        def taken(y):
            """Along one axis or two, with or without an axis of the window for them."""
            axes = tuple(rng.sample(IN_ORDER, rng.randint(1, 2)))
            starts = [rng.randint(-1, 3) for _ in range(3 ** len(axes) * len(axes))]
            indices = y.table(np.reshape(starts, (3,) * len(axes) + (len(axes),)))
            collapsed = axes[: rng.randint(len(axes) - 1, len(axes))]
            rank = 4 + len(axes) - len(collapsed)
            window = tuple(sorted(rng.sample(range(rank), 4 - len(collapsed))))
            sizes = tuple(1 if axis in axes else 3 for axis in IN_ORDER)
            numbers = {"window": window, "collapsed": tuple(sorted(collapsed)), "batch": ((), ())}
            rows = y.op(
                "gather", indices, **numbers, index_map=axes, index_axis=len(axes), sizes=sizes
            )
            return rows.reshape(*y.shape)

        steps = [
            taken,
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
