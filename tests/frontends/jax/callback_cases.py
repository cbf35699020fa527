"""Python callbacks run in order and only when reached, and their exceptions reach the caller."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from frontends.jax.agreement import assert_same
from jax import lax
from jax.experimental import io_callback

import eqsat

X = jnp.float32([1, 2, 3])


def complain(x):
    raise LookupError("negative input")


def test_operands_and_results_of_every_kind(jit):
    values = X, X > 1, X.astype(jnp.bfloat16), X * (1 + 2j), X[:0], jnp.int8(3), jnp.eye(200)

    def function(*values):
        operands = (*values, values[0][::-1], jnp.ones((2, 2)), values[0])
        types = jax.eval_shape(lambda: operands[::-1])
        return [x * x for x in jax.pure_callback(lambda *xs: xs[::-1], types, *operands)]

    assert_same(jit(function)(*values), jax.jit(function)(*values))


def test_ordered_callbacks_in_loops_and_branches(jit, capsys):
    seen = []

    def note(label, x):
        jax.debug.callback(lambda x: seen.append((label, int(x))), x, ordered=True)

    def function(n):
        def trip(total, i):
            lax.cond(i % 2 == 0, partial(note, "even"), partial(note, "odd"), i)
            jax.debug.print("trip {}", i, ordered=True)
            return total + io_callback(lambda i: 10 * i, i, i, ordered=True), None

        note("start", n)
        total, _ = lax.scan(trip, jnp.int32(0), jnp.arange(3))
        lax.while_loop(lambda i: i < n, lambda i: note("while", i) or i + 1, 0)
        note("start", n)
        return total

    assert jit(function)(2) == 30
    jax.effects_barrier()
    trips = [("even", 0), ("odd", 1), ("even", 2), ("while", 0), ("while", 1)]
    assert seen == [("start", 2), *trips, ("start", 2)]
    assert capsys.readouterr().out == "trip 0\ntrip 1\ntrip 2\n"


def test_native_code_keeps_the_order_and_number_of_unordered_callbacks():
    seen = []

    @eqsat.jit
    def function(x, trips):
        for label in "aab":
            jax.debug.callback(partial(seen.append, label))
        # Neither may leave the loop, though they are the same on every trip.
        lax.fori_loop(0, trips, lambda *_: jax.debug.callback(partial(seen.append, "c")), None)
        return lax.fori_loop(2, trips, lambda _, y: y + jax.pure_callback(complain, x, x), x)

    assert_same(function(X, 2), X)
    assert "".join(seen) == "aabcc"


def test_a_callback_may_keep_its_operands():
    seen = []

    def trip(_, x):
        jax.debug.callback(seen.append, x)
        return x + 1

    eqsat.jit(lambda x: lax.fori_loop(0, 4, trip, x))(np.zeros(1 << 16, np.float32))
    assert [(x.min(), x.max()) for x in seen] == [(i, i) for i in range(4)]


def test_an_unused_pure_callback_does_not_run(jit):
    assert_same(jit(lambda x: (jax.pure_callback(complain, x, x), -x)[1])(X), -X)


@pytest.mark.parametrize("steps", [1, 100])  # so many that the loop's code is cut into functions
def test_an_exception_ends_the_call_and_leaves_the_program_usable(steps):
    seen = []

    def trip(i, x):
        x = lax.cond(x.min() < 0, lambda: jax.pure_callback(complain, x, x), lambda: x)
        for _ in range(steps):
            jax.debug.callback(seen.append, i)
        return x - 1

    function = eqsat.jit(lambda x: lax.fori_loop(0, 4, trip, x))
    with pytest.raises(LookupError, match="negative input"):
        function(X)
    assert list(map(int, seen)) == [0] * steps + [1] * steps
    assert_same(function(X + 9), X + 5)


def test_an_exception_reaches_the_caller_of_xla():
    with pytest.raises(Exception, match="negative input"):
        eqsat.jit(lambda x: jax.pure_callback(complain, x, x), backend="xla")(X).block_until_ready()


def test_a_result_of_the_wrong_shape_is_an_error():
    with pytest.raises(RuntimeError, match="shape"):
        eqsat.jit(lambda x: jax.pure_callback(lambda x: x[1:], x, x))(X)


def test_programs_that_differ_only_in_their_callbacks_nest_and_run_side_by_side():
    def calling(function):
        return eqsat.jit(
            lambda x: jax.pure_callback(function, x, jax.pure_callback(function, x, x))
        )

    double = calling(lambda x: 2 * np.asarray(x))
    nested = calling(lambda x: np.asarray(double(x)) + 1)
    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(lambda f: f(X), [double, nested] * 10))
    assert_same(results, [4 * X, 16 * X + 5] * 10)


def test_it_can_be_copied_but_not_pickled():
    function = eqsat.jit(partial(jax.pure_callback, np.negative, X))
    assert_same(copy.deepcopy(function)(X), -X)
    with pytest.raises(eqsat.Error, match=r"cannot be pickled or saved.*callbacks"):
        pickle.dumps(function)


def test_under_vmap_and_grad(jit):
    @jax.custom_jvp
    def sine(x):
        return jax.pure_callback(np.sin, x, x, vmap_method="sequential")

    sine.defjvps(lambda dx, _, x: dx * jax.pure_callback(np.cos, x, x, vmap_method="expand_dims"))
    assert_same(jit(jax.vmap(jax.value_and_grad(sine)))(X), (jnp.sin(X), jnp.cos(X)))


@pytest.mark.parametrize("backend", ["native", "xla"])
def test_a_cached_build_runs_its_own_callback_and_weights(backend, build_cache):
    def shifted(shift, weight):
        def function(x):
            return jax.pure_callback(lambda y: y + np.float32(shift), x, x @ weight)

        return eqsat.jit(function, backend)

    x, weight = np.ones((8, 80), np.float32), np.eye(80, dtype=np.float32)
    for shift, scale in [(1, 1), (2, 1), (2, 3), (1, 1)]:
        np.testing.assert_array_equal(shifted(shift, scale * weight)(x), scale * x + shift)
    assert any(build_cache.iterdir())
