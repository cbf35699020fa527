"""Times calls on a machine that may be doing other things."""

from __future__ import annotations

import math
import time
from collections.abc import Callable


def fastest_call(call: Callable[[], object], seconds: float) -> float:
    """The shortest time of the calls made within `seconds`, and at least one."""
    best, end = math.inf, time.perf_counter() + seconds
    while True:
        start = time.perf_counter()
        call()
        stop = time.perf_counter()
        best = min(best, stop - start)
        if stop >= end:
            return best
