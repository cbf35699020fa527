"""Attention runs on a few rows at a time, in memory that grows linearly with its length."""

import numpy as np
import pytest

import eqsat
from eqsat.codegen.pipeline import generate
from eqsat.runtime.jit import host_target


def softmax(scores):
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def attention(q, k, v):
    return softmax(q @ k.mT / 4) @ v


def causal(q, k, v):
    scores = q @ k.mT
    return softmax(np.where(np.tri(*scores.shape[-2:], dtype=bool), scores, -np.inf)) @ v


def with_weights(q, k, v):
    weights = softmax(q @ k.mT)
    return weights @ v, weights


def of_itself(q, k, v):
    return softmax(q @ q.mT / 8) @ q


def on_the_right(q, k, v):
    return np.einsum("hkd,hqk->hdq", v, softmax(q @ k.mT))


def normalized_by_columns(q, k, v):
    return softmax((q @ k.mT).mT).mT @ v


def arguments(heads, queries, keys, width=16):
    generator = np.random.default_rng(0)
    shapes = [(*heads, length, width) for length in (queries, keys, keys)]
    return [generator.standard_normal(shape, np.float32) for shape in shapes]


@pytest.mark.parametrize(
    ("function", "heads", "queries", "keys", "threads"),
    [
        (attention, (), 401, 401, 1),
        (attention, (2, 3), 257, 700, 3),
        (causal, (2,), 384, 384, 2),
        (with_weights, (2,), 290, 521, 2),
        (on_the_right, (2,), 300, 500, 2),
        (of_itself, (2,), 433, 433, 2),
        (normalized_by_columns, (2,), 400, 400, 2),
    ],
)
def test_blocks_of_rows_give_the_whole_result(function, heads, queries, keys, threads):
    xs = arguments(heads, queries, keys)
    got, want = eqsat.compile(eqsat.trace(function, *xs), threads=threads)(*xs), function(*xs)
    for ours, theirs in zip(
        *([x] if type(x) is np.ndarray else x for x in (got, want)), strict=True
    ):
        np.testing.assert_allclose(ours, theirs, atol=2e-5)


def test_weights_on_the_right_among_dense_layers():
    def layer(q, k, v, w):
        return np.tanh(on_the_right(q, k, v).reshape(512, -1).T @ w)

    xs = *arguments((2,), 4096, 4096, 256), np.ones((512, 8192), np.float32)
    module = eqsat.optimize(eqsat.trace(layer, *xs), cost="cpu").module
    assert generate(module.entry.body, host_target(), 2).arena_bytes < 5 * xs[0].nbytes


@pytest.mark.parametrize("fast_math", [False, True])
@pytest.mark.parametrize("length", [4096, 16_381])
def test_memory_grows_linearly(length, fast_math):
    xs = arguments((8,), length, length, 64)
    module = eqsat.optimize(eqsat.trace(attention, *xs), cost="cpu", fast_math=fast_math).module
    assert generate(module.entry.body, host_target(), 2).arena_bytes < 4 * xs[0].nbytes
