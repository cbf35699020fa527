"""Winograd's form equals its convolution in every layout, and needs fast math."""

import random

import numpy as np
import pytest

import eqsat
from eqsat.ir.axes import inverse, pick
from eqsat.ir.building.tensor import Tensor
from eqsat.optimizer.offers.offer import Offers
from eqsat.optimizer.offers.winograd import WINOGRAD, offer_winograd
from programs import build, module_of, ops, tensor


def layer(image, outputs, dtype="f64", axes=((0, 1, 2, 3),) * 3, **changed):
    generator = np.random.default_rng(0)
    shapes = pick(image, inverse(axes[0])), pick((outputs, image[1], 3, 3), inverse(axes[1]))
    x, w = (generator.standard_normal(s).astype(tensor(dtype=dtype).dtype.numpy) for s in shapes)
    attrs = dict.fromkeys(["stride", "low", "high", "base_dilation", "window_dilation"], (1, 1))
    attrs |= dict(zip(["lhs_axes", "rhs_axes", "result_axes"], axes, strict=True)) | changed

    def body(b, value):
        x = Tensor(b, value)
        return x.op("convolution", x.table(w), feature_groups=1, batch_groups=1, **attrs).value

    return build(body, tensor(*x.shape, dtype=dtype)), x


def offers_in(module):
    offer_winograd(offers := Offers(module.entry.body, [WINOGRAD]))
    return offers


@pytest.mark.parametrize("seed", range(8))
def test_the_form_equals_the_convolution(seed):
    rng = random.Random(seed)
    axes = [tuple(rng.sample(range(4), 4)) for _ in range(3)]
    low, high = ((rng.randint(-1, 2), rng.randint(-1, 2)) for _ in range(2))
    image = rng.randint(1, 2), 33, rng.randint(17, 20), rng.randint(17, 20)
    module, x = layer(image, 32, axes=axes, low=low, high=high)
    by_tiles = module_of(offers_in(module).taken())
    assert "convolution" not in ops(by_tiles)
    np.testing.assert_allclose(eqsat.interpret(by_tiles, x), eqsat.interpret(module, x), atol=1e-11)


@pytest.mark.parametrize(
    "changed",
    [{"stride": (1, 2)}, {"window_dilation": (2, 1)}, {"base_dilation": (2, 2)}, {"dtype": "f16"}],
)
def test_other_convolutions_get_no_offer(changed):
    assert not offers_in(layer((1, 32, 32, 32), 32, **changed)[0]).equal


@pytest.mark.parametrize("fast_math", [False, True])
def test_it_is_chosen_only_under_fast_math(fast_math):
    module, x = layer((1, 128, 28, 28), 128, "f32", [(0, 3, 1, 2)] * 3)
    optimized = eqsat.optimize(module, cost="cpu", fast_math=fast_math).module
    assert ("convolution" in ops(optimized)) != fast_math
    got, want = eqsat.compile(optimized, optimize=False)(x), eqsat.interpret(module, x)
    np.testing.assert_allclose(got, want, atol=2e-5 * np.abs(want).max())
