import os
import signal
import threading

import numpy as np
import pytest

from eqsat.codegen.pipeline import compile_region
from eqsat.ir.building.tensor import region_of, repeat
from programs import tensor


def slow_trips(trips):
    """Each trip is estimated at nanoseconds, and runs a long loop within a reduction's body."""

    def spin(total, x):
        return repeat(2_000_000, lambda _, y: [y * 0.5 + 1], [total + x])

    def step(_, y):
        body = region_of(spin, [tensor()] * 2)
        return y.reshape(1).results("reduce_with", y, axes=(0,), regions=(body,))

    return compile_region(region_of(lambda x: repeat(trips, step, [x]), [tensor()]))


def is_interrupted(function):
    """Whether two signals are handled during one call. After it, they would be handled as one."""
    handled = []

    def handle(*_):
        handled.append(None)
        if len(handled) == 2:
            signal.setitimer(signal.ITIMER_REAL, 0)
            raise KeyboardInterrupt
        signal.setitimer(signal.ITIMER_REAL, 0.02)

    previous = signal.signal(signal.SIGALRM, handle)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.02)
        function(np.float32(1))
    except KeyboardInterrupt:
        return True
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
    return False


def test_a_signal_ends_a_loop_whose_trips_are_far_slower_than_estimated():
    assert is_interrupted(slow_trips(2000))


def test_a_loop_in_another_thread_does_not_use_up_the_polls():
    other = threading.Thread(target=slow_trips(60), args=[np.float32(1)])
    function = slow_trips(2000)
    other.start()
    assert is_interrupted(function)
    other.join()


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_child_that_is_forked_during_a_period_still_polls():
    function = slow_trips(2000)
    assert is_interrupted(function)
    if not (child := os.fork()):
        os._exit(not is_interrupted(function))
    assert os.waitpid(child, 0)[1] == 0
