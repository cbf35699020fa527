"""A transposed convolution skips the zeros that it inserts, and keeps every value."""

import math
import random

import numpy as np
import pytest

import eqsat
from eqsat.codegen.lowering import lower
from eqsat.ir.axes import inverse, pick
from eqsat.ir.building.tensor import Tensor
from eqsat.ir.work import step_count
from programs import assert_identical, build, small_integers, tensor


def transposed(image, kernel, **attrs):
    """The module of a convolution with a constant kernel. What `attrs` omit is plain."""
    count = len(image) - 2
    plain = dict.fromkeys(["stride", "window_dilation"], (1,) * count)
    plain |= dict.fromkeys(["lhs_axes", "rhs_axes", "result_axes"], tuple(range(count + 2)))
    attrs = {"feature_groups": 1, "batch_groups": 1, **plain, **attrs}

    def body(b, value):
        x = Tensor(b, value)
        w = x.table(kernel.transpose(inverse(attrs["rhs_axes"])))
        return x.op("convolution", w, **attrs).value

    return build(body, tensor(*pick(image, inverse(attrs["lhs_axes"]))))


def doubling(kernel):
    pads = (kernel.shape[-1] - 1,) * 2
    return transposed((1, 4, 32, 32), kernel, base_dilation=(2, 2), low=pads, high=pads)


def numbered(*shape):
    return (np.arange(math.prod(shape), dtype=np.float32) % 7 - 3).reshape(shape)


def assert_as_interpreted(module, *xs):
    assert_identical(eqsat.compile(module, optimize=False)(*xs), eqsat.interpret(module, *xs))


@pytest.mark.parametrize("width", [2, 3, 4])
def test_doubling_takes_about_a_quarter_of_the_products(width):
    def products(region):
        heavy = (node for node in region.nodes if node.op in ("dot", "convolution"))
        return sum(step_count(node, region.operand_types(node)) for node in heavy)

    body = doubling(numbered(8, 4, width, width)).entry.body
    assert products(lower(body)) < 0.27 * products(body)


@pytest.mark.parametrize("width", [2, 3])
def test_an_infinite_input_reaches_only_its_own_results(width):
    (x,) = small_integers(module := doubling(numbered(8, 4, width, width)))
    x[0, 1, 5, 6] = np.inf
    assert_as_interpreted(module, x)


def test_an_infinite_weight_still_meets_the_zeros():
    kernel = numbered(8, 4, 2, 2)
    kernel[3, 1, 0, 1] = np.inf
    assert_as_interpreted(module := doubling(kernel), *small_integers(module))


@pytest.mark.parametrize("seed", range(40))
def test_random_geometry(seed):
    rng = random.Random(seed)
    count = rng.choice([1, 2, 2, 3])

    def each(*choices):
        return tuple(rng.choice(choices) for _ in range(count))

    orders = {
        name: tuple(rng.sample(range(count + 2), count + 2))
        for name in ("lhs_axes", "rhs_axes", "result_axes")
    }
    module = transposed(
        (2, 3, *each(1, 3, 4)),
        numbered(rng.choice([1, 5]), 3, *each(1, 2, 3, 4, 6)),
        base_dilation=each(1, 2, 2, 3),
        stride=each(1, 1, 1, 2),
        window_dilation=each(1, 1, 1, 2),
        low=each(-3, -1, 0, 1, 2, 5, 8),
        high=each(-1, 2, 3, 4, 7),
        **orders,
    )
    assert_as_interpreted(module, *small_integers(module))
