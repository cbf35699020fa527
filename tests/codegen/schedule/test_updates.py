"""Loops that read and write one array keep one copy of it, which is the result's own buffer."""

import random

import numpy as np
import pytest

import eqsat
from eqsat.codegen.pipeline import compile_region, generate
from eqsat.codegen.schedule import updates
from eqsat.ir.building.tensor import region_of, repeat
from eqsat.ir.types import DType
from eqsat.runtime import jit
from programs import assert_identical, module_of, tensor

N = 1024
X = np.random.default_rng(0).integers(-9, 9, N).astype("f4")


def assert_one_copy(module, want):
    optimized = eqsat.optimize(module).module
    assert generate(optimized.entry.body, jit.host_target(), 1).arena_bytes < X.nbytes
    x = X.copy()
    assert_identical(eqsat.compile(optimized, optimize=False)(x), want)
    assert_identical(x, X)


def recurrence(i, y):
    y[i] = 0.5 * y[i - 1] + y[i]
    return y


def swap(i, y):
    a, b = y[i], y[N - i]
    y[i], y[N - i] = b, a + 1
    return y


def rows(i, y):
    table = y.reshape(-1, 16)
    table[i] += table[i - 1]
    return table.reshape(-1)


def nested(i, y):
    return eqsat.fori_loop(i, i + 3, swap, recurrence(i, y))


@pytest.mark.parametrize("step", [recurrence, swap, rows, nested])
def test_traced_loops(step):
    def loop(x):
        return eqsat.fori_loop(1, 40, step, x.copy())

    assert_one_copy(eqsat.trace(loop, X), loop(X))


def jax_steps():
    import jax.numpy as jnp
    from jax import lax

    def add(i, y):
        return y.at[i].add(y[i - 1] * 0.5)

    def exchange(i, y):
        return y.at[i].set(y[i + 7]).at[i + 7].set(y[i])

    def sink(i, y):
        def is_unordered(state):
            j, z = state
            return (j > 0) & (z[j - 1] > z[j])

        def move(state):
            j, z = state
            return j - 1, z.at[j].set(z[j - 1]).at[j - 1].set(z[j])

        return lax.while_loop(is_unordered, move, (i, y))[1]

    def scan(i, y):
        z, olds = lax.scan(lambda z, j: (z.at[j].set(z[j + 1]), z[j]), y, i + jnp.arange(4))
        return z.at[i].add(olds.sum())

    return {
        "cond": lambda i, y: lax.cond(y[i] > 0, lambda: add(i, y), lambda: y),
        "switch": lambda i, y: lax.switch(i % 3, [add, exchange, lambda _, z: z], i, y),
        "read_after_cond": lambda i, y: lax.cond(i > 5, add, exchange, i, y).at[0].add(y[i]),
        "scatter": lambda i, y: y.at[y[i + jnp.arange(5)].astype(int) % 9].add(y[i]),
        "insertion_sort": sink,
        "scan": scan,
    }


@pytest.mark.parametrize(
    "name", ["cond", "switch", "read_after_cond", "scatter", "insertion_sort", "scan"]
)
def test_loops_of_jax(name):
    jax = pytest.importorskip("jax")
    loop = jax.jit(lambda x: jax.lax.fori_loop(1, 20, jax_steps()[name], x))
    assert_one_copy(eqsat.parse(loop.lower(X).as_text()), np.asarray(loop(X)))


def random_block(rng, depth, i, arrays):
    """As many arrays again, after random reads and writes of both new and stale versions."""
    current, versions = list(arrays), list(arrays)

    def array():
        return rng.choice(versions if rng.random() < 0.3 else current)

    def read(size):
        return array().op("dynamic_slice", i + rng.randrange(4), sizes=(size,))

    def block(at, *operands):
        return random_block(rng, depth - 1, at, operands)[: len(arrays)]

    for _ in range(rng.randrange(4) + depth):
        slot, kind = rng.randrange(len(arrays)), rng.choice("uuusrfxwwbbb"[: 12 if depth else 7])
        base = current[slot] if rng.random() < 0.9 else array()
        operands = [*current, *(array() for _ in range(rng.random() < 0.3))]
        if kind == "u":
            current[slot] = base.op("dynamic_update_slice", read(2) + read(2), i + rng.randrange(4))
        elif kind == "s":
            numbers = {"window": (), "collapsed": (0,), "batch": ((), ()), "index_map": (0,)}
            places = read(3) & 7
            current[slot] = base.op(
                "scatter", places, read(3), **numbers, index_axis=1, combiner="add"
            )
        elif kind == "r":
            table = base.reshape(4, 4).op("dynamic_update_slice", read(2).reshape(2, 1), i, i)
            current[slot] = table.reshape(16)
        elif kind == "f":
            current[slot] = array().reverse([0]) + 1
        elif kind == "x":
            rng.shuffle(current)
        elif kind == "w":
            current = repeat(rng.randrange(4), block, current, *operands[len(current) :])
        else:
            types = [x.type for x in (i, *operands)]
            regions = tuple(region_of(block, types) for _ in range(rng.randint(2, 3)))
            choice = (read(1).reshape() & 3).convert(DType.i32)
            current = choice.results("case", i, *operands, regions=regions)
        versions += current
    return current


@pytest.mark.parametrize("seed", range(30))
def test_random_updates_branches_and_loops_agree_with_the_interpreter(seed, monkeypatch):
    monkeypatch.setattr(updates, "_LARGEST_COPIED", 0)
    rng = random.Random(seed)
    types = [tensor(16, dtype="i32")] * rng.randint(1, 3)
    region = region_of(lambda *xs: repeat(4, lambda i, *ys: random_block(rng, 2, i, ys), xs), types)
    arguments = tuple(np.random.default_rng(seed).integers(0, 999, (len(types), 16), "i4"))
    before = tuple(x.copy() for x in arguments)
    assert_identical(
        compile_region(region)(*arguments), eqsat.interpret(module_of(region), *before)
    )
    assert_identical(arguments, before)
