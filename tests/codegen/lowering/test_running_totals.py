import numpy as np
import pytest

import eqsat
from eqsat.codegen.pipeline import compile_region
from eqsat.ir.building.tensor import region_of
from eqsat.ir.types import DType
from eqsat.runtime.executable import kernel_times
from programs import assert_identical, module_of, tensor


def running(xs, inits, axis, backward, how):
    """A region with the running totals of `xs` under `how`, which is a combiner or a body."""
    shape, types = xs[0].shape, [tensor(*x.shape, dtype=DType.of(x).name) for x in xs]
    ones, window = (1,) * len(shape), tuple(n if a == axis else 1 for a, n in enumerate(shape))
    low, high = (tuple((n - 1) * (side == backward) for n in window) for side in (False, True))
    attributes = {"window": window, "low": low, "high": high, "stride": ones}
    attributes |= {"base_dilation": ones, "window_dilation": ones}
    if isinstance(how, str):
        op, attributes["combiner"] = "reduce_window", how
    else:
        body = region_of(how, [type.with_shape(()) for type in types] * 2)
        op, attributes["regions"] = "reduce_window_with", (body,)

    def totals(*ys):
        starts = (y.full(init) for y, init in zip(ys, inits, strict=True))
        return ys[0].results(op, *ys[1:], *starts, **attributes)

    return region_of(totals, types)


def accumulated(ufunc, x, axis, backward):
    flip = [axis] * backward
    return np.flip(ufunc.accumulate(np.flip(x, flip), axis, x.dtype), flip)


def is_linear(region, *arguments):
    """Whether the kernels that run are those of a scan."""
    program = compile_region(region, profile=True)
    program(*arguments)
    return any(runs and "cumulate" in label for label, runs, _ in kernel_times(program))


@pytest.mark.parametrize(
    ("shape", "axis", "backward"),
    [((1 << 20,), 0, False), ((70_001,), 0, True), ((2, 72_000), 1, True), ((70_001, 3), 0, False)],
)
@pytest.mark.parametrize(
    ("combiner", "init", "dtype"), [("add", 0, "f4"), ("add", 0, "i1"), ("maximum", -np.inf, "f8")]
)
def test_long_rows(shape, axis, backward, combiner, init, dtype):
    x = np.random.default_rng(0).integers(-9, 10, shape).cumsum(axis) % 201 - 100
    x = x.astype(dtype)
    got = compile_region(running([x], [init], axis, backward, combiner), 3)(x)
    assert_identical(got, accumulated(getattr(np, combiner), x, axis, backward))


def log_add_exp(a, b):
    rest = (-abs(a - b)).op("exp").op("log1p")
    return [(a - b).is_nan().select(a + b, a.op("maximum", b) + rest)]


@pytest.mark.parametrize("shape", [(100_003,), (3, 5000), (21, 50)])
@pytest.mark.parametrize("backward", [False, True])
def test_cumlogsumexp_takes_linear_time(shape, backward):
    x, axis = np.random.default_rng(0).standard_normal(shape, "f4"), len(shape) - 1
    x[..., :2] = -np.inf
    region = running([x], [-np.inf], axis, backward, log_add_exp)
    assert is_linear(region, x)
    want = accumulated(np.logaddexp, x.astype("f8"), axis, backward)
    np.testing.assert_allclose(compile_region(region, 3)(x), want, rtol=3e-6, atol=3e-6)


@pytest.mark.parametrize("backward", [False, True])
def test_a_body_of_several_values_that_does_not_commute(backward):
    def compose(a, b, c, d):
        return [a * c, b * c + d]

    xs = list(np.random.default_rng(0).integers(0, 99, (2, 4200), "u1") | 1)
    region = running(xs, [1, 0], 0, backward, compose)
    assert is_linear(region, *xs)
    assert_identical(compile_region(region, 3)(*xs), eqsat.interpret(module_of(region), *xs))


@pytest.mark.parametrize(("init", "backward"), [(0, False), (0, True), (1, False)])
def test_a_body_that_is_not_associative_keeps_its_order(init, backward):
    x = np.arange(70, dtype="i4")
    region = running([x], [init], 0, backward, lambda total, y: [total * 3 + y * y])
    assert is_linear(region, x) == (not init and not backward)
    assert_identical(compile_region(region)(x), eqsat.interpret(module_of(region), x))
