"""Compiled graphs run on PyTorch's own threads where they can."""

import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="threads are counted in /proc")

PRELUDE = """import os, signal, torch
torch.set_num_threads(2)
x = torch.randn(256, 256)
layer = lambda x: (x @ x / 16).tanh()
want = layer(x).numpy()
def new_threads(compiled):
    before = set(os.listdir("/proc/self/task"))
    assert abs(compiled(x).numpy() - want).max() < 1e-4
    return len(set(os.listdir("/proc/self/task")) - before)
def built(**options):
    from eqsat.runtime.threads.pool import shared_pool
    compiled = torch.compile(layer, backend="eqsat", options=options)
    new_threads(compiled)
    return compiled, shared_pool()._threads - 1
"""


def run(script):
    subprocess.run([sys.executable, "-c", PRELUDE + script], check=True, timeout=300)


def test_workers_start_only_where_pytorchs_threads_do_not_serve(torch):
    run("""
compiled, workers = built(threads=2)
assert (workers, new_threads(compiled)) == (0, 0)
if not (child := os.fork()):
    signal.alarm(60)
    os._exit(new_threads(compiled))
assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 1
torch.set_num_threads(1)
assert built()[1] == 0
assert built(threads=3)[1] == 2""")


def test_a_child_that_compiles_only_after_the_fork_has_its_own_workers(torch):
    run("""
if not (child := os.fork()):
    signal.alarm(120)
    os._exit(built(threads=2)[1] + 10)
assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 11""")
