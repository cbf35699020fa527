"""Runs a left-looking factorization as a pipeline of panels, on any number of threads.

A thread takes the next panel, applies each earlier one to it as soon as that is finished, and then
factorizes it. Panels are taken in order, so whatever a thread waits for is being worked on: the
pipeline needs no barrier, and ends even if only one thread comes.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from eqsat.codegen.kernels.lapack.calls import MOST_CALLERS, LapackFrame, at_most
from eqsat.codegen.llvm.assembler import INDEX, Cell
from eqsat.codegen.llvm.pointers import Pointer
from eqsat.codegen.llvm.values import Value
from eqsat.codegen.nests.frame import Job
from eqsat.codegen.nests.loops import ceil_div

_COUNTERS = 1  # the result that has the next ticket, and then each matrix's finished panels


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


def _wait_until_above(frame: LapackFrame, counter: Pointer, number: Value) -> None:
    def is_early() -> Value:
        return ~(number.derive(f"load atomic i64, {counter} acquire, align 8") > number)

    with frame.as_long_as(is_early):
        frame.assign(frame.external_call("sched_yield", "i32"))


def pipeline(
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
    group = min(frame.count, tasks)  # matrices that are under way at once, so that few threads wait
    tickets = ceil_div(frame.count, group) * group * panels
    counters = frame.outputs[_COUNTERS].to(INDEX)
    ticket = Cell(frame.index(0))

    def take_ticket() -> Value:
        ticket.set(_count_up(frame, counters))
        return ticket.get() < tickets

    with frame.library(), frame.as_long_as(take_ticket):
        number = ticket.get() // group % panels
        matrix = ticket.get() // (group * panels) * group + ticket.get() % group
        with frame.when(matrix < frame.count):
            finished, panel = counters + (matrix + 1), panel_at(number, width, frame.columns)
            with frame.loop(0, at_most(number, on_diagonal)) as earlier:
                _wait_until_above(frame, finished, earlier)
                update(matrix, panel_at(earlier, width, diagonal), panel)
            with frame.when(number < on_diagonal):
                factorize(matrix, panel)
                _count_up(frame, finished)
    return tasks
