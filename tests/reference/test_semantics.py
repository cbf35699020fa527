"""The interpreter is every other test's oracle, so here it meets answers that are written out."""

import math

import numpy as np
import pytest

import eqsat
from eqsat.ir.types import DType
from eqsat.reference.agreement import disagreement
from eqsat.reference.interpreter import evaluate
from programs import assert_identical, build, reduce, tensor

NAN, INF, MIN, MAX = math.nan, math.inf, -(2**31), 2**31 - 1


@pytest.mark.parametrize(
    ("op", "dtype", "operands", "want"),
    [
        ("divide", "i32", [[7, -7, 7, MIN, 5], [2, 2, -2, -1, 0]], [3, -3, -3, MIN, -1]),
        ("divide", "ui8", [[200, 5], [3, 0]], [66, 255]),
        ("remainder", "i32", [[7, -7, MIN, 5], [-2, 2, -1, 0]], [1, -1, 0, 5]),
        ("remainder", "f32", [[-7, 1, -4], [2, 0, 2]], [-1, NAN, -0.0]),
        ("power", "i32", [[2, -1, -1, 1, 2, 0], [-1, -3, -2, -5, 32, 0]], [0, -1, 1, 1, 0, 1]),
        ("power", "f32", [[-0.0, -INF, -1], [0.5] * 3], [0.0, INF, NAN]),
        ("maximum", "f32", [[0.0, -0.0, NAN, 1], [-0.0, 0.0, 1, NAN]], [0.0, 0.0, NAN, NAN]),
        ("minimum", "f32", [[0.0, -0.0, NAN, 1], [-0.0, 0.0, 1, NAN]], [-0.0, -0.0, NAN, NAN]),
        ("add", "i1", [[0, 1, 1], [0, 0, 1]], [0, 1, 1]),
        ("add", "i32", [[MAX], [1]], [MIN]),
        ("sign", "f32", [[-0.0, 0.0, -3, NAN]], [-0.0, 0.0, -1, NAN]),
        ("rsqrt", "f32", [[4, -0.0, -1]], [0.5, -INF, NAN]),
        ("lgamma", "f32", [[1, 2, 0, -3, -INF, 3e38]], [0, 0, INF, INF, INF, INF]),
        ("lgamma", "f32", [[0.25, -2.5, 1.0000001]], map(math.lgamma, [0.25, -2.5, 1 + 2**-23])),
        ("lgamma", "f64", [[5e-324, -5e-324]], [1074 * math.log(2)] * 2),
        ("clamp", "f32", [[0, 5], [NAN, 3], [1, 2]], [NAN, 2]),
    ],
)
def test_elementwise_corner_cases(op, dtype, operands, want):
    arrays = [np.array(values, DType[dtype].numpy) for values in operands]
    module = build(lambda b, *v: b.add(op, *v), *(tensor(len(a), dtype=dtype) for a in arrays))
    assert_identical(eqsat.interpret(module, *arrays), np.array([*want], arrays[0].dtype))


def test_floats_saturate_when_converted_to_integers():
    module = build(lambda b, x: b.add("convert", x, dtype=DType.i32), tensor(5))
    got = eqsat.interpret(module, np.float32([NAN, INF, -3e9, 2.0**31, -1.9]))
    assert got.tolist() == [0, MAX, MIN, MAX, -1]


def test_a_total_order_separates_zeros_and_places_nan():
    def less(builder, x, y):
        return builder.add("compare", x, y, direction="LT", order="total")

    x, y = np.float32([-0.0, INF, -2]), np.float32([0.0, NAN, -1])
    assert eqsat.interpret(build(less, tensor(3), tensor(3)), x, y).all()


def test_dot_orders_its_result_as_batch_left_right():
    x, y = np.arange(120.0).reshape(2, 3, 4, 5), np.arange(180.0).reshape(5, 6, 3, 2)
    module = build(
        lambda b, *v: b.add("dot", *v, batch=((1, 0), (2, 3)), contract=((3,), (0,))),
        *(tensor(*each.shape, dtype="f64") for each in (x, y)),
    )
    assert_identical(eqsat.interpret(module, x, y), np.einsum("abmk,knba->bamn", x, y))


def test_zero_times_a_repeated_infinity_is_nan_in_a_dot():
    def body(builder, x, y):
        repeated = builder.add("broadcast", y, shape=(64, 8), axes=())
        return builder.add("dot", x, repeated, batch=((), ()), contract=((0,), (0,)))

    got = eqsat.interpret(build(body, tensor(64), tensor()), np.arange(64, dtype="f4"), INF)
    assert np.isnan(got).all()


@pytest.mark.parametrize(("length", "want"), [(0, 10), (1, 11), (7, 17)])
def test_reduce_uses_its_initial_value_once(length, want):
    module = build(lambda b, x: reduce(b, x, [0], init=10), tensor(length))
    assert eqsat.interpret(module, np.ones(length, "f4")) == want


def test_broadcast_may_reorder_axes():
    x = np.arange(6, dtype="f4").reshape(2, 3)
    module = build(lambda b, v: b.add("broadcast", v, shape=(3, 4, 2), axes=(2, 0)), tensor(2, 3))
    assert_identical(eqsat.interpret(module, x), np.stack([x.T] * 4, axis=1))


def test_agreement_allows_rounding_and_nothing_else():
    want = np.float32([1, NAN, INF, 1e-9, 2])
    assert disagreement([want + np.float32(1e-6)], [want]) is None
    for position in range(len(want)):
        got = want.copy()
        got[position] = 1.5
        assert f"at [{position}] is 1.5" in disagreement([got], [want])
    assert disagreement([np.int32([10**6 + 1])], [np.int32([10**6])])


@pytest.mark.parametrize(
    ("x", "y", "larger", "smaller"),
    [
        (1 + 5j, 2 + 1j, 2 + 1j, 1 + 5j),
        (1 + 5j, 1 + 1j, 1 + 5j, 1 + 1j),
        (complex(-0.0, 0), 0j, 0j, complex(-0.0, 0)),
        (complex(np.nan, 1), 2j, complex(np.nan, 2), complex(np.nan, 1)),
    ],
)
def test_the_complex_maximum_and_minimum_commute(x, y, larger, smaller):
    operands = [np.array([x, y]), np.array([y, x])]
    for op, expected in ("maximum", larger), ("minimum", smaller):
        assert list(map(repr, evaluate(op, operands, {}).tolist())) == [repr(expected)] * 2
