"""Weights are in memory once as they were read, and once as they were packed."""

import gc
import tracemalloc

import numpy as np
import pytest

import eqsat
from eqsat.cli import main
from eqsat.ir.building.tensor import Tensor
from eqsat.ir.literal import Literal
from eqsat.reference.folding import fold
from programs import build, tensor

WIDTH = 640


def weights(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32) / 16


def product(x, w):
    return x.op("dot", w, batch=((), ()), contract=((1,), (0,)), dtype=x.dtype)


def layers(builder, x):
    """Scaled inputs, and three products of each with transposed weights."""
    x = Tensor(builder, x)
    for layer in range(2):
        scaled = x * x.table(1 + weights(WIDTH, seed=layer)).broadcast(x.shape, [1])
        matrices = (x.table(weights(WIDTH, WIDTH, seed=(layer, n))) for n in range(3))
        q, k, v = (product(scaled, w.transpose((1, 0))) for w in matrices)
        x = (q * k + v).op("tanh")
    return x.value


def one_product(builder, x):
    x = Tensor(builder, x)
    return product(x, x.table(weights(6 * WIDTH, WIDTH)).transpose((1, 0))).value


SIZE = 6 * WIDTH * WIDTH * 4  # of the weights of either


@pytest.fixture(params=[layers, one_product])
def path(request, tmp_path):
    (path := tmp_path / "model.mlir").write_text(str(build(request.param, tensor(32, WIDTH))))
    return path


def peak(action):
    """In multiples of the weights, on a second run, which has nothing left to import."""
    action()
    gc.collect()
    tracemalloc.start()
    try:
        action()
        return tracemalloc.get_traced_memory()[1] / SIZE
    finally:
        tracemalloc.stop()


def test_reading_holds_neither_the_digits_nor_a_second_copy(path):
    assert 1 < peak(lambda: eqsat.load(path)) < 1.4
    text = path.read_text()
    assert 1 < peak(lambda: eqsat.parse(text)) < 1.4


def test_printing_to_a_file_holds_no_digits(path):
    line = ["opt", str(path), "-o", str(output := path.with_name("output.mlir"))]
    assert peak(lambda: main(line)) < 1.9
    assert output.read_text() == str(eqsat.optimize(eqsat.load(path)).module)


def test_rewritten_and_packed_weights_take_one_more_copy(path):
    x, results = weights(32, WIDTH), []

    def run():
        results.append(eqsat.compile(eqsat.load(path), fast_math=True)(x))

    assert peak(run) < 2.9
    np.testing.assert_allclose(results[0], eqsat.interpret(eqsat.load(path), x), 1e-4, 1e-5)


def test_equal_weights_share_their_memory():
    first, second = (Literal(tensor(WIDTH, WIDTH), weights(WIDTH, WIDTH)) for _ in range(2))
    assert first.data is second.data


def test_a_long_chain_of_folded_weights_has_the_right_value():
    expected = weights(WIDTH, WIDTH)
    literal, step = Literal(tensor(WIDTH, WIDTH), expected), Literal(tensor(WIDTH, WIDTH), 0.3)
    for _ in range(400):
        literal, expected = fold("add", [literal, step], {}), expected + np.float32(0.3)
    np.testing.assert_array_equal(literal.data, expected)
