"""How far long work has come. Nothing is shown unless a command watches."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

Watcher = Callable[[str, float], None]

_watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


def report_progress(stage: str, share: float) -> None:
    """`share` is the part of this stage that is done, from 0 to 1."""
    if watcher := _watcher.get():
        watcher(stage, share)


@contextmanager
def watching(watcher: Watcher | None) -> Iterator[None]:
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)


@contextmanager
def step_of(stage: str, number: int, steps: int) -> Iterator[None]:
    """What is reported inside counts as progress within this step of a larger stage."""
    outer = _watcher.get()
    report_progress(stage, number / steps)
    with watching(outer and (lambda _, share: outer(stage, (number + share) / steps))):
        yield


class ReadingStage(NamedTuple):
    """One pass over a program's file, and its share of the progress of reading."""

    start: float
    end: float

    def report(self, share: float) -> None:
        report_progress("reading", self.start + min(1, share) * (self.end - self.start))


SCANNING, PARSING, BUILDING = ReadingStage(0, 0.4), ReadingStage(0.4, 0.8), ReadingStage(0.8, 1)
