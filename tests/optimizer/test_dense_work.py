"""Native code gets no e-graph for dense products, but keeps what exact rules gain on the others."""

import numpy as np
import pytest

import eqsat

X = np.ones((512, 512), np.float32)


def report(function, **options):
    return eqsat.optimize(eqsat.trace(function, X, X), **{"cost": "cpu", **options}).report


def layers(x, w):
    return np.tanh(np.tanh(x @ w).T @ w)


@pytest.mark.parametrize(
    ("options", "is_saturated"),
    [({}, False), ({"fast_math": True}, True), ({"cost": "portable"}, True)],
)
def test_dense_layers(options, is_saturated):
    assert (report(layers, **options).rounds > 0) == is_saturated


@pytest.mark.parametrize(
    "function",
    [
        lambda x, w: np.tanh(x @ w)[:8],
        lambda x, w: (x @ w)[np.array([3, 1, 7])],
        lambda x, w: np.trace(x @ w),
        lambda x, w: np.tanh(np.broadcast_to(x[0], x.shape)) @ w,
        lambda x, w: x @ w + (w.T @ x.T).T,
    ],
)
def test_products_that_need_not_be_whole(function):
    result = report(function)
    assert result.cost_after < 0.6 * result.cost_before
