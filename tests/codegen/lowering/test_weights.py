"""Arithmetic on weights alone is done before any call, unless that wastes memory."""

import numpy as np
import pytest

import eqsat
from eqsat.codegen.lowering import lower, weights
from eqsat.ir.building.tensor import Tensor
from eqsat.ir.types import DType
from programs import build, module_of, ops, small_integers, tensor

W = np.random.default_rng(0).normal(size=(48, 32)).astype(np.float32)


def column_sums(w):
    return w.op("reduce", w.full(0), axes=(0,), combiner="add").broadcast(w.shape, [1])


def normalized(w):
    return w / column_sums(w * w).op("sqrt")


def standardized(w):
    centered = w - column_sums(w) / w.shape[0]
    return centered * (column_sums(centered * centered) + 1e-5).op("rsqrt")


def product(make, array, dtype="f32"):
    def body(b, value):
        x = Tensor(b, value)
        w = make(x.full(array, array.shape, DType[dtype]).convert(x.dtype))
        return x.op("dot", w, batch=((), ()), contract=((1,), (0,))).value

    return build(body, tensor(8, 48))


def lowered_ops(module):
    return set(ops(module_of(lower(module.entry.body))))


@pytest.mark.parametrize("make", [normalized, standardized])
def test_normalized_weights_are_one_constant(make):
    module = product(make, W)
    assert lowered_ops(module) == {"constant", "dot"}
    xs = small_integers(module)
    got = eqsat.compile(module, optimize=False)(*xs)
    np.testing.assert_allclose(got, eqsat.interpret(module, *xs), atol=1e-5)


@pytest.mark.parametrize(("dtype", "is_folded"), [("f32", True), ("i8", False)])
def test_large_weights_are_folded_only_if_they_do_not_grow(monkeypatch, dtype, is_folded):
    monkeypatch.setattr(weights, "_MOST_WIDENED", W.size - 1)
    module = product(lambda w: w * 3, np.round(8 * W), dtype)
    assert ("multiply" not in lowered_ops(module)) == is_folded


def test_a_broadcast_is_not_expanded_to_be_reduced():
    def outer_sums(w):
        spread = w.broadcast((64, *w.shape), [1, 2])
        return spread.op("reduce", w.full(0), axes=(0,), combiner="add")

    assert "reduce" in lowered_ops(product(outer_sums, W))
