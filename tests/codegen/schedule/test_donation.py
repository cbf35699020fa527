"""An update of an argument is done in place if that array is also given as `out=`."""

import pickle
import tracemalloc

import numpy as np
import pytest

import eqsat
from eqsat.codegen.pipeline import generate
from eqsat.runtime.jit import host_target


def written(cache, row, at):
    cache = cache.copy()
    cache[at] = row
    return cache


def read_before(cache, row, at):
    return written(cache, row + cache[at], at), cache.sum(0)


def read_after(cache, row, at):
    cache = written(written(cache, row, at), -row, at + 1)
    return cache, cache @ row


def both(cache, row, at):
    return written(cache, row, at), cache


def twice(cache, row, at):
    return written(cache, row, at), written(cache, -row, at)


def scattered(cache, row, at):
    cache = cache.copy()
    np.add.at(cache, np.arange(3) * at, row)
    return cache, row


def arguments():
    generator = np.random.default_rng(0)
    return [*(generator.integers(9, size=s).astype("f4") for s in [(4096, 64), 64]), np.array(5)]


@pytest.mark.parametrize("function", [read_before, read_after, both, twice, scattered])
def test_the_results_are_the_same_in_place(function):
    xs = arguments()
    program, expected = eqsat.compile(eqsat.trace(function, *xs)), function(*arguments())
    for is_in_place in (False, True):
        out = [xs[0] if is_in_place else np.empty_like(xs[0]), np.empty_like(expected[1])]
        np.testing.assert_array_equal(xs[0], arguments()[0])
        for got, want in zip(program(*xs, out=out), expected, strict=True):
            np.testing.assert_array_equal(got, want)


@pytest.mark.parametrize("is_saved", [False, True])
def test_no_copy_is_made(is_saved):
    cache, *others = arguments()
    module = eqsat.trace(written, cache, *others)
    program = (
        pickle.loads(pickle.dumps(eqsat.compile(module))) if is_saved else eqsat.compile(module)
    )
    program(cache, *others, out=np.empty_like(cache))
    tracemalloc.start()
    program(cache, *others, out=cache)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < cache.nbytes // 8
    assert generate(module.entry.body, host_target(), 2).arena_bytes < cache.nbytes // 8
    np.testing.assert_array_equal(cache, written(*arguments()))


def test_another_argument_that_overlaps_is_read_as_it_was():
    cache, row, at = arguments()
    program = eqsat.compile(eqsat.trace(read_after, cache, row, at))
    expected = read_after(cache, cache[6].copy(), at)
    got = program(cache, cache[6], at, out=[cache, np.empty_like(expected[1])])
    for ours, theirs in zip(got, expected, strict=True):
        np.testing.assert_array_equal(ours, theirs)
