"""Runs a blocked factorization on any number of threads, as steps on panels of its matrix.

A panel is updated by each earlier one in turn, and then factorized. A thread claims the next step
of the first panel that is free and whose step is ready. So there is no barrier, a thread that the
system has paused holds up little, and the work ends even if only one thread comes. The order of a
panel's steps is fixed, and so the result is the same whoever takes them.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from eqsat.codegen.kernels.lapack.calls import MOST_CALLERS, LapackFrame, at_most
from eqsat.codegen.llvm.assembler import INDEX, Cell
from eqsat.codegen.llvm.pointers import Pointer
from eqsat.codegen.llvm.values import Value, constant
from eqsat.codegen.nests.frame import Job
from eqsat.codegen.nests.loops import ceil_div
from eqsat.ir.types import DType, parts_of

# The result that threads share. It has the next ticket, and for each matrix the number of its
# factorized panels and then their states: twice the steps done, plus 1 while a step is under way.
_COUNTERS = 1


class Panel(NamedTuple):
    start: Value
    width: Value

    @property
    def end(self) -> Value:
        return self.start + self.width


def panel_at(number: Value, width: int, extent: int) -> Panel:
    start = number * width
    return Panel(start, at_most(start.like(extent) - start, width))


def _count_up(frame: LapackFrame, counter: Pointer) -> Value:
    return frame.index(0).derive(f"atomicrmw add {counter}, i64 1 acq_rel")


def _read(frame: LapackFrame, counter: Pointer) -> Value:
    return frame.index(0).derive(f"load atomic i64, {counter} acquire, align 8")


def _claim(frame: LapackFrame, state: Pointer, idle: Value) -> Value:
    swap = frame.assign(f"cmpxchg {state}, {idle}, {idle + 1} acquire monotonic")
    return idle.derive(f"extractvalue {{ i64, i1 }} {swap}, 1", DType.i1)


@contextmanager
def _each_step(
    frame: LapackFrame, factorized: Pointer, panels: int, on_diagonal: int
) -> Iterator[tuple[Value, Value]]:
    """Claims steps until none is left. Panel j has steps 0 to j, of which the last factorizes."""
    yes, no = (constant(frame, DType.i1, flag) for flag in (True, False))
    is_unfinished = Cell(yes)
    with frame.as_long_as(is_unfinished.get):
        is_unfinished.set(no)
        available = _read(frame, factorized)
        following = Cell(available)
        with frame.as_long_as(lambda: following.get() < panels):
            number = following.get()
            following.set(number + 1)
            place = factorized + (number + 1)
            state = _read(frame, place)
            step = state >> 1
            with frame.when(step < at_most(number + 1, on_diagonal)):
                is_unfinished.set(yes)
                is_ready = (state & 1).equals(0) & ((step < available) | step.equals(number))
                with frame.when(is_ready), frame.when(_claim(frame, place, state)):
                    yield number, step
                    frame.emit(f"store atomic {state + 2}, {place} release, align 8")
                    following.set(frame.index(panels + 1))
        with frame.when(is_unfinished.get() & following.get().equals(panels)):
            frame.assign(frame.external_call("sched_yield", "i32"))


def share_panels(
    job: Job,
    frame: LapackFrame,
    width: int,
    update: Callable[[Value, Panel, Panel], None],
    factorize: Callable[[Value, Panel], None],
) -> int:
    """Emits `update(matrix, earlier, panel)` and `factorize(matrix, panel)`, and gives the tasks.

    Only panels that reach the diagonal are factorized, and `earlier` ends where the diagonal does.
    """
    diagonal = min(frame.rows, frame.columns)
    panels, on_diagonal = ceil_div(frame.columns, width), ceil_div(diagonal, width)
    tasks = min(job.threads, job.tasks, frame.count * panels, MOST_CALLERS)
    crew = ceil_div(tasks, frame.count)  # the tickets for each matrix
    stride = (parts_of(job.root.type)[_COUNTERS].size - 1) // frame.count
    assert panels < stride
    counters, ticket = frame.outputs[_COUNTERS].to(INDEX), Cell(frame.index(0))

    def take_ticket() -> Value:
        ticket.set(_count_up(frame, counters))
        return ticket.get() < frame.count * crew

    with frame.library(), frame.as_long_as(take_ticket):
        matrix = ticket.get() % frame.count
        factorized = counters + (matrix * stride + 1)
        with _each_step(frame, factorized, panels, on_diagonal) as (number, step):
            panel = panel_at(number, width, frame.columns)
            with frame.when(step < number):
                update(matrix, panel_at(step, width, diagonal), panel)
            with frame.when(step.equals(number)):
                factorize(matrix, panel)
                _count_up(frame, factorized)
    return tasks
