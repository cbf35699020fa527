"""A reshape of a feature map moves past a normalization, and changes no value."""

import math
import random

import numpy as np
import pytest

import eqsat
from eqsat.codegen.lowering import lower
from eqsat.ir.building.tensor import Tensor
from programs import assert_identical, build, small_integers, tensor

IN_ORDER = 0, 1, 2, 3


def convolved(x, w):
    ones = dict.fromkeys(["stride", "low", "high", "base_dilation", "window_dilation"], (1, 1))
    axes = dict.fromkeys(["lhs_axes", "rhs_axes", "result_axes"], IN_ORDER)
    return x.op("convolution", w, feature_groups=1, batch_groups=1, **axes, **ones)


def group_norm(x, groups):
    grouped = x.reshape(x.shape[0], groups, math.prod(x.shape[1:]) // groups)

    def mean(y):
        total = y.op("reduce", y.full(0), axes=(2,), combiner="add")
        return (total / y.shape[2]).broadcast(y.shape, [0, 1])

    centered = grouped - mean(grouped)
    return (centered * (mean(centered * centered) + 1e-3).op("rsqrt")).reshape(*x.shape)


def normalized_network(groups, dtype="f32"):
    def network(b, *values):
        x, w = (Tensor(b, value) for value in values)
        return convolved(group_norm(convolved(x, w), groups), w).value

    return build(network, tensor(2, 12, 5, 7, dtype=dtype), tensor(12, 12, 3, 3, dtype=dtype))


@pytest.mark.parametrize("groups", [1, 4, 12])
def test_a_group_norm_runs_with_the_features_last(groups):
    lowered = lower(normalized_network(groups).entry.body)
    shapes = {node.tensor.shape for node in lowered.nodes if node.op == "subtract"}
    assert shapes == {(2, 5, 7, 12)}


@pytest.mark.parametrize(("dtype", "tolerance"), [("f32", 1e-5), ("f16", 4e-3)])
@pytest.mark.parametrize("groups", [1, 4, 12])
def test_a_group_norm_keeps_its_values(groups, dtype, tolerance):
    module = normalized_network(groups, dtype)
    xs = [x / 8 for x in small_integers(module)]
    got, want = eqsat.compile(module, optimize=False)(*xs), eqsat.interpret(module, *xs)
    np.testing.assert_allclose(got, want, atol=tolerance * np.abs(want).max(), equal_nan=False)


@pytest.mark.parametrize("seed", range(30))
def test_random_reshapes_keep_their_values(seed):
    rng = random.Random(seed)
    whole = 2, 4, 2, 3
    shapes = [whole, (2, 2, 12), (2, 4, 6), (4, 12), (48,), (3, 16), (2, 2, 2, 6), (1, 8, 1, 6)]

    def network(b, *values):
        x, w = (Tensor(b, value) for value in values)

        def reduced(y):
            rank = len(y.shape)
            axes = range(rng.randrange(rank), rank) if rng.random() < 0.8 else [rng.randrange(rank)]
            combiner = rng.choice(["add", "maximum"])
            total = y.op("reduce", y.full(3), axes=tuple(axes), combiner=combiner)
            return total.broadcast(y.shape, [axis for axis in range(rank) if axis not in axes])

        def other(y):
            z = rng.choice(made)
            return rng.choice([z, reduced(z), z.like(2), z.iota(0, z.dtype)]).reshape(*y.shape)

        steps = [
            lambda y: y.reshape(*rng.choice(shapes)),
            lambda y: y - reduced(y),
            lambda y: other(y) - y,
            lambda y: (y > other(y)).select(y, other(y)),
            lambda y: convolved(y.reshape(*whole), w),
        ]
        made = [x, convolved(x, w)]
        for _ in range(10):
            made.append(rng.choice(steps[:3] + steps)(made[-1]))
        return [y.value for y in made[-8::2]]

    module = build(network, tensor(*whole, dtype="i64"), tensor(4, 4, 3, 3, dtype="i64"))
    xs = small_integers(module)
    assert_identical(eqsat.compile(module, optimize=False)(*xs), eqsat.interpret(module, *xs))
