import signal

import numpy as np
import pytest

import eqsat
from eqsat.ir.building.tensor import region_of, repeat
from eqsat.runtime import jit
from programs import assert_identical, module_of, tensor

X = np.arange(12, dtype="f4").reshape(3, 4)


def flipped_and_doubled():
    return module_of(region_of(lambda x: [x.op("reverse", axes=(0,)), x + x], [tensor(3, 4)]))


class TestOut:
    def test_the_results_are_the_given_arrays(self):
        out = np.empty_like(X), np.empty_like(X)
        results = eqsat.compile(flipped_and_doubled())(X, out=out)
        assert all(a is b for a, b in zip(results, out, strict=True))
        assert_identical(out, (X[::-1], 2 * X))

    def test_they_may_be_strided_or_overlap_an_argument(self):
        x, strided = X.copy(), np.empty((4, 3), "f4").T
        eqsat.compile(flipped_and_doubled())(x, out=[x, strided])
        assert_identical((x, strided), (X[::-1], 2 * X))

    @pytest.mark.parametrize("number", [2, 12])
    def test_they_may_interleave_but_not_overlap(self, number):
        body = region_of(lambda x: [x + n for n in range(number)], [tensor(4)])
        function, table = eqsat.compile(module_of(body)), np.zeros((5, number), "f4")
        columns = list(table[:4].T)
        function(X[0], out=columns)
        assert_identical(tuple(columns), tuple(X[0] + n for n in range(number)))
        for last in (columns[0], table[1:, 0]):
            with pytest.raises(eqsat.Error, match=f"out 0 and out {number - 1} overlap"):
                function(X[0], out=[*columns[:-1], last])

    @pytest.mark.parametrize(
        ("out", "message"),
        [
            (X.copy(), "out must have 2 arrays, got 1"),
            ((X.copy(), X.astype("f8")), "out 1 must be a writable array of float32"),
            ((np.broadcast_to(X, X.shape), X.copy()), "out 0 must be a writable"),
            ((X.tolist(), X.copy()), "out 0 must be"),
        ],
    )
    def test_a_wrong_one_is_named(self, out, message):
        with pytest.raises(eqsat.Error, match=message):
            eqsat.compile(flipped_and_doubled())(X, out=out)


def test_equal_dtypes_and_subclasses_are_accepted():
    function = eqsat.compile(module_of(region_of(lambda x: [x + 1], [tensor(1, 2, dtype="i64")])))
    for x in (np.array([[1, 2]], np.longlong), np.ma.array([[1, 2]]), [[1, 2]]):
        assert function(x).tolist() == [[2, 3]]


def test_a_signal_handler_can_end_a_loop():
    def endless(x):
        return repeat(2**62, lambda _, y: [(y * y).op("sin")], [x])

    def interrupt(*_):
        raise KeyboardInterrupt

    function = eqsat.compile(module_of(region_of(endless, [tensor(3, 4)])), optimize=False)
    previous = signal.signal(signal.SIGALRM, interrupt)
    try:
        for _ in range(2):  # and the function still works afterwards
            signal.setitimer(signal.ITIMER_REAL, 0.1)
            with pytest.raises(KeyboardInterrupt):
                function(X)
    finally:
        signal.signal(signal.SIGALRM, previous)


@pytest.mark.parametrize("value", ["0", "many", "1.5", "9999999999999"])
def test_a_bad_thread_count_in_the_environment_is_named(value, monkeypatch):
    monkeypatch.setenv("EQSAT_THREADS", value)
    with pytest.raises(eqsat.Error, match="EQSAT_THREADS must be an integer from 1"):
        eqsat.compile(flipped_and_doubled())
    assert eqsat.compile(flipped_and_doubled(), threads=1)(X)[1][0, 1] == 2


def test_a_program_is_compiled_once(monkeypatch):
    eqsat.compile(flipped_and_doubled())
    monkeypatch.delattr(jit, "_compile")
    assert_identical(eqsat.compile(flipped_and_doubled())(X), (X[::-1], 2 * X))


def test_a_cache_that_cannot_be_written_only_costs_time(tmp_path, monkeypatch):
    (tmp_path / "file").write_text("in the way")
    monkeypatch.setenv("EQSAT_CACHE_DIR", str(tmp_path / "file"))
    assert_identical(eqsat.compile(flipped_and_doubled())(X), (X[::-1], 2 * X))
