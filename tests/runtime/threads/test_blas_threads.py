"""Each test has a process of its own, which has one Python thread and a threaded OpenBLAS."""

import os
import subprocess
import sys

import pytest

PRELUDE = """
import os, threading, time, numpy as np, scipy.linalg, eqsat
from eqsat.runtime.threads import blas as module
module._SECONDS_BETWEEN_LOOKS = 0
A = np.random.default_rng(0).random((400, 400))
def formula(A):
    X = np.tanh(np.linalg.solve(A, A.T) @ A)
    return X, np.linalg.eigvalsh(A + A.T), np.linalg.eigh(A + A.T)[0]
program, expected = eqsat.compile(eqsat.trace(formula, A), threads=2), formula(A)
if (lender := module.blas_threads()) is None:
    raise SystemExit(77)
def agrees():
    for got, want in zip(program(A), expected):
        np.testing.assert_allclose(got, want, atol=1e-6)
"""


def run(script):
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "2"}
    done = subprocess.run([sys.executable, "-c", PRELUDE + script], env=environment, timeout=120)
    if done.returncode == 77:
        pytest.skip("SciPy has no threaded OpenBLAS")
    assert done.returncode == 0


def test_a_program_runs_on_the_threads_of_openblas_also_after_a_fork():
    run("""
from eqsat.runtime.threads.pool import shared_pool
look, lender._first_is_running = lender._first_is_running, lambda: True
agrees()
assert shared_pool()._threads == 1
look()
if not (child := os.fork()):
    look(), look(), agrees()
    os._exit(0 if lender._status.exists() else 1)
assert os.waitpid(child, 0)[1] == 0
agrees()""")


def test_they_are_not_borrowed_asleep_nor_for_more_threads_nor_beside_a_python_thread():
    run("""
agrees()
while lender.can_lend(2):
    time.sleep(0.05)
lender._first_is_running = lambda: True
assert lender.can_lend(2) and not lender.can_lend(3)
threading.Thread(target=threading.Event().wait, daemon=True).start()
assert not lender.can_lend(2)
agrees()""")
