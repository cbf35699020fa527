"""`check_bounds=True`: a bad index is an error wherever it is, and a good one changes nothing."""

import pickle
import re

import numpy as np
import pytest

import eqsat
from eqsat.compiled import saving
from eqsat.compiled.bounds.checks import with_bounds_checks
from eqsat.ir.verify import verify

X = np.arange(12, dtype=np.float32).reshape(4, 3)
SLICE = """func.func @main(%x: tensor<200xf32>, %i: tensor<{0}>) -> tensor<3xf32> {{
  %y = stablehlo.dynamic_slice %x, %i, sizes = [3] : (tensor<200xf32>, tensor<{0}>) -> tensor<3xf32>
  return %y : tensor<3xf32>
}}"""


def checked(function, *examples, **options):
    return eqsat.compile(eqsat.trace(function, *examples), check_bounds=True, **options)


def fails(message):
    return pytest.raises(eqsat.Error, match=re.escape(message))


def rows(x, i):
    return x[i]


def written(x, i):
    x = x.copy()
    x[i] = 1
    return x


def added(x, i):
    x = x.copy()
    np.add.at(x, i, 1)
    return x


def in_a_loop(x, i):
    return eqsat.fori_loop(0, 2, lambda trip, total: total + x[i[trip]], x[0])


def in_a_branch_of_a_loop(x, i):
    def step(trip, total):
        return eqsat.cond(i[trip] != 1, lambda: total + x[i[trip]], lambda: total)

    return eqsat.fori_loop(0, i.size + 0 * i[0], step, x[0])


ACCESSES = {
    "gather": (rows, "read"),
    "dynamic slice": (lambda x, i: x[i[1]], "read"),
    "scatter": (written, "write"),
    "dynamic update": (lambda x, i: written(x, i[1]), "write"),
    "accumulation": (added, "write"),
    "loop": (in_a_loop, "read"),
    "branch": (in_a_branch_of_a_loop, "read"),
    "read that a rule removes": (lambda x, i: x[i][:1], "read"),
    "read of a splat": (lambda x, i: np.ones_like(x)[i] + x[0], "read"),
}


@pytest.mark.parametrize(("function", "verb"), ACCESSES.values(), ids=ACCESSES)
def test_the_range_is_that_of_numpy(function, verb):
    program = checked(function, X, np.array([0, 0]))
    for bad in (4, -5, 2**40, -(2**63)):
        with fails(f"index {bad} is out of range [-4, 3] for a {verb} along axis 0 of size 4"):
            program(X, np.array([1, bad]))
    for good in (np.array([3, -4]), np.array([0, -1])):
        np.testing.assert_array_equal(program(X, good), function(X, good))


def test_each_axis_has_its_own_range_and_the_first_access_is_named():
    i = np.array([3, 0])
    program = checked(lambda x, i, j: (x[i, j], x.ravel()[j]), X, i, i)
    with pytest.raises(IndexError, match=r"index 50 is out of range \[-3, 2\] .* axis 1 of size 3"):
        program(X, i, np.array([50, 0]))


@pytest.mark.parametrize(
    ("type", "good", "bad"),
    [
        ("i32", np.int32(197), np.int32(198)),
        ("i8", np.int8(127), np.int8(-1)),
        ("ui64", np.uint64(0), np.uint64(2**64 - 1)),
    ],
)
def test_a_window_must_fit_and_stablehlo_has_no_negative_indices(type, good, bad):
    program = eqsat.compile(eqsat.parse(SLICE.format(type)), False, check_bounds=True)
    x = np.arange(200, dtype=np.float32)
    assert program(x, good)[0] == good
    with fails(f"index {bad} is out of range [0, 197] for a read of 3 elements"):
        program(x, bad)


def test_code_that_does_not_run_is_not_checked():
    def guarded(x, i):
        y = eqsat.cond(i < 4, lambda: x[i], lambda: x[0])
        return eqsat.fori_loop(i, 4, lambda trip, total: total + x[trip], y)

    np.testing.assert_array_equal(checked(guarded, X, 0)(X, 9), X[0])


def search_in_condition(x):
    return eqsat.while_loop(lambda i: x[i] != 0, lambda i: i + 1, 0)


def search_in_body(x):
    return eqsat.while_loop(lambda s: s[1] != 0, lambda s: (s[0] + 1, x[s[0] + 1]), (0, x[0]))[0]


@pytest.mark.parametrize("search", [search_in_condition, search_in_body])
def test_a_fault_ends_a_loop_that_would_never_end(search):
    program = checked(search, np.ones(3))
    assert [program(np.roll([0.0, 1, 1], place)) for place in range(3)] == [0, 1, 2]
    with fails("index 3 is out of range"):
        program(np.ones(3))


@pytest.mark.parametrize(
    ("start", "stop", "index", "is_safe"),
    [
        (0, 4, lambda i: i, True),
        (0, 4, lambda i: 3 - i, True),
        (0, 2, lambda i: 2 * i + 1, True),
        (0, 9, lambda i: np.minimum(i, 3), True),
        (0, 5, lambda i: i, False),
        (0, 4, lambda i: i + 1, False),
        (0, 3, lambda i: i * 2**62 * 2 + 1, False),
        (-5, 0, lambda i: i, False),
    ],
)
def test_a_counter_that_stays_in_range_needs_no_check(start, stop, index, is_safe):
    def total(x):
        return eqsat.fori_loop(start, stop, lambda i, y: y + x[index(i)], x[0])

    region = with_bounds_checks(eqsat.trace(total, X).entry.body)
    assert (region is None) == is_safe
    if region:
        verify(region)


def test_the_fault_is_no_result_and_out_is_filled():
    i, out = np.array([1, 2]), np.empty((2, 3), np.float32)
    program = checked(rows, X, i, optimize=False)
    assert len(program.outputs) == 1 and program(X, i, out=out) is out
    np.testing.assert_array_equal(out, X[i])
    with fails("index 4"):
        program(X, i + 2, out=out)


def test_the_cache_tells_checked_programs_from_others(build_cache):
    module, bad = eqsat.trace(rows, X, np.array([0])), np.array([7])
    for _ in range(2):
        np.testing.assert_array_equal(eqsat.compile(module)(X, bad), X[3:])
        with fails("index 7"):
            eqsat.compile(module, check_bounds=True)(X, bad)


def test_saved_programs_and_new_sizes_keep_their_checks(tmp_path, monkeypatch):
    program = eqsat.compile(rows, optimize=False, check_bounds=True)
    program(X, np.array([0]))
    program.save(tmp_path / "rows.eqsat")
    with fails("index 2 is out of range [-2, 1]"):
        pickle.loads(pickle.dumps(program))(X[:2], np.array([2]))
    for maker in (saving._maker(), "another release"):
        monkeypatch.setattr(saving, "_maker", lambda maker=maker: maker)
        loaded = eqsat.load_compiled(tmp_path / "rows.eqsat")
        np.testing.assert_array_equal(loaded(X, np.array([-1])), X[3:])
        with fails("index 4"):
            loaded(X, np.array([4]))


def test_numpy_functions_keep_their_own_indices_in_range():
    def statistics(x, table):
        return (
            np.histogram(x, 4, (0, 1))[0],
            np.bincount((x > 0) * 2, minlength=3),
            np.searchsorted(table, x),
            np.interp(x, table, table),
            np.quantile(x, [0, 1]),
        )

    arguments = np.array([-9, 0, 0.5, 1, 9]), np.linspace(0, 1, 37)
    results = checked(statistics, *arguments, optimize=False)(*arguments)
    for got, want in zip(results, statistics(*arguments), strict=True):
        np.testing.assert_allclose(got, want)


def test_jit_checks_native_code():
    pytest.importorskip("jax")
    program = eqsat.jit(rows, check_bounds=True)
    np.testing.assert_array_equal(program(X, np.int32([-1])), X[3:])
    with fails("index -5 is out of range [-4, 3]"):
        program(X, np.int32([-5]))
    with fails("needs backend='native'"):
        eqsat.jit(rows, "xla", check_bounds=True)
