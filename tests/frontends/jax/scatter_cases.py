"""A window that is partly out of bounds is dropped whole, or clipped, as JAX documents."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from frontends.jax.agreement import assert_same
from jax import lax

X = np.arange(1, 31, dtype=np.float32).reshape(5, 6)
STARTS = np.int32([[-3, 0], [-1, 1], [0, -2], [1, 3], [2, 4], [4, 0], [5, 0], [2**31 - 1, 0]])
UPDATES = np.linspace(-9, 40, 48, dtype=np.float32).reshape(8, 2, 3)
WINDOWS = lax.ScatterDimensionNumbers((1, 2), (), (0, 1))
KINDS = lax.scatter_add, lax.scatter_sub, lax.scatter_mul, lax.scatter_min, lax.scatter_max


def every_kind(x, starts, updates):
    results = {}
    for mode in ("drop", "clip", "promise_in_bounds"):
        for kind in KINDS:
            results[f"{kind.__name__} {mode}"] = kind(x, starts, updates, WINDOWS, mode=mode)
        # The order of updates that overlap is not defined, so these are all alike.
        results[f"set {mode}"] = lax.scatter(x, starts, jnp.zeros_like(updates), WINDOWS, mode=mode)
        results[f"apply {mode}"] = lax.scatter_apply(
            x, starts, lambda y: y * y / 9, WINDOWS, update_shape=updates.shape, mode=mode
        )
    return results


def test_only_the_window_that_fits_is_written(jit):
    expected = X.copy()
    expected[1:3, 3:] += UPDATES[3]
    add = partial(lax.scatter_add, dimension_numbers=WINDOWS, mode="drop")
    np.testing.assert_array_equal(jit(add)(X, STARTS, UPDATES), expected)


@pytest.mark.parametrize("constant", [0, 2, 3])
def test_every_kind_and_mode_with_constant_operands_or_not(jit, constant):
    given = dict(list({"starts": STARTS, "updates": UPDATES, "x": X}.items())[constant:])
    function = partial(every_kind, x=X, starts=STARTS, updates=UPDATES)
    assert_same(jit(function)(**given), jax.jit(function)(**given))


def test_gradients_batches_loops_and_index_types(jit):
    rows = lax.GatherDimensionNumbers((1, 2), (), (0, 1))
    along = lax.ScatterDimensionNumbers((1,), (), (0,))

    def gathered(x, starts, mode):
        return (lax.gather(x, starts, rows, (2, 3), mode=mode, fill_value=0) * UPDATES).sum()

    def narrow(size, starts):
        ones = jnp.ones((len(starts), 3))
        return lax.scatter_add(jnp.zeros(size), starts[:, None], ones, along, mode="drop")

    def function(x, starts, signed, unsigned):
        def trip(i, y):
            return y.at[jax.ds(i, 3)].add(1.0, mode="drop")

        return (
            [jax.grad(gathered)(x, starts, mode) for mode in ("fill", "clip")],
            jax.vmap(lambda row, i: row.at[jax.ds(i, 3)].set(0.0, mode="drop"))(x, starts[1:6, 0]),
            lax.fori_loop(0, 6, trip, x),
            [narrow(size, each) for size in (5, 128, 256, 300) for each in (signed, unsigned)],
        )

    arguments = X, STARTS, np.int8([-128, -1, 1, 3, 126, 127]), np.uint8([0, 3, 254, 255])
    assert_same(jit(function)(*arguments), jax.jit(function)(*arguments))


def test_an_exported_function(jit):
    add = jax.jit(partial(lax.scatter_add, dimension_numbers=WINDOWS, mode="drop"))
    exported = jax.export.export(add)(X, STARTS, UPDATES)
    assert_same(jit(exported.call)(X, STARTS, UPDATES), add(X, STARTS, UPDATES))
