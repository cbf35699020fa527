import numpy as np
import pytest

from eqsat.codegen.pipeline import compile_region
from eqsat.ir.building.tensor import region_of
from eqsat.ir.sort_keys import sort_key
from eqsat.ir.types import DType
from programs import assert_identical, tensor

LONG = 40_001


def totally(direction):
    return lambda a, b, *_: a.op("compare", b, direction=direction, order="total")


def canonical(x):
    return x.is_nan().select(np.nan, x.equals(0).select(0, x))


def nan_last(a, b, *_):
    return (a < b) | (a.equals(a) & b.is_nan())


def comparator(precedes, dtype="f32"):
    types = [tensor(dtype=dtype)] * 2 + [tensor(dtype="i32")] * 2
    return region_of(lambda *xs: [precedes(*xs)], types)


def keys(shape, dtype):
    generator, dtype = np.random.default_rng(0), DType[dtype]
    bits = generator.integers(0, 256, (300, dtype.bytes), "u1")
    pool = bits[:, 0] < 99 if dtype is DType.i1 else bits.view(dtype.numpy)[:, 0]
    if dtype.is_float:
        pool[:6] = 0.0, -0.0, np.inf, -np.inf, np.nan, -np.nan
    return generator.choice(pool, shape)


def assert_sorts_like(ranks, x, precedes, axis=-1, threads=3):
    axis, order = axis % x.ndim, np.argsort(ranks, axis, kind="stable")
    attributes = {
        "axis": axis,
        "stable": True,
        "regions": (comparator(precedes, DType.of(x).name),),
    }
    region = region_of(
        lambda y: y.results("sort", y.iota(axis, DType.i32), **attributes),
        [tensor(*x.shape, dtype=DType.of(x).name)],
    )
    values, places = compile_region(region, threads)(x)
    assert_identical(places, order.astype("i4"))
    assert values.tobytes() == np.take_along_axis(x, order, axis).tobytes()


def wide(x):
    with np.errstate(invalid="ignore"):
        return x.astype("f8")


@pytest.mark.parametrize("dtype", ["i1", "i8", "ui16", "i32", "i64", "ui64"])
@pytest.mark.parametrize(("shape", "axis"), [((1, LONG), 1), ((203, 3), 0)])
def test_integers(dtype, shape, axis):
    x = keys(shape, dtype)
    assert_sorts_like(x, x, lambda a, b, *_: a < b, axis)


@pytest.mark.parametrize("dtype", ["bf16", "f16", "f32", "f64"])
@pytest.mark.parametrize("shape", [(LONG,), (2, 203)])
def test_floats_in_the_orders_of_numpy_and_of_jax(dtype, shape):
    x = keys(shape, dtype)
    assert_sorts_like(wide(x), x, nan_last)
    assert_sorts_like(wide(x), x, lambda a, b, *_: totally("LT")(canonical(a), canonical(b)))


def test_descending_orders():
    x = keys(LONG, "f32")
    bits = x.view("i4").astype("i8")
    assert_sorts_like(np.where(bits < 0, bits + 2**31 + 1, -bits), x, totally("GT"), threads=1)
    ranks = np.unique(wide(x), return_inverse=True)[1]
    assert_sorts_like(-ranks, x, lambda a, b, *_: nan_last(b, a))


def test_a_key_may_come_from_several_operands():
    x = keys(LONG, "i32")
    assert_sorts_like(x ^ np.arange(LONG), x, lambda a, b, i, j: (b ^ j) > (a ^ i))


@pytest.mark.parametrize(("length", "threads"), [(LONG, 1), (LONG, 3), (65_537, 2)])
def test_a_long_row_with_two_keys_is_merged(length, threads):
    def precedes(a, b, i, j):
        return (a < b) | (a.equals(b) & ((i & 1) < (j & 1)))

    x = keys(length, "i8")
    ranks = x.astype(int) * 2 + np.arange(length) % 2
    assert_sorts_like(ranks, x, precedes, threads=threads)


@pytest.mark.parametrize(
    ("precedes", "has_key"),
    [
        (nan_last, True),
        (lambda a, b, *_: totally("LT")(canonical(a), canonical(b)), True),
        (lambda a, b, i, j: i > j, True),
        (lambda a, b, *_: a <= b, False),
        (lambda a, b, *_: a < -b, False),
        (lambda a, b, *_: a - b < b - a, False),
        (lambda a, b, *_: a + 1 < b + 2, False),
        (lambda a, b, *_: ~a.equals(b), False),
        (lambda a, b, i, j: (a < b) & (i < j), False),
    ],
)
def test_only_a_strict_order_by_one_key_is_sorted_by_radix(precedes, has_key):
    assert bool(sort_key(comparator(precedes))) == has_key
