"""Shares rules out to processes."""

from __future__ import annotations

import multiprocessing
import signal
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from eqsat.dsl.rule import Rule

T = TypeVar("T")

_RULES_FOR_EACH_JOB = 10  # fewer are not worth a process
_NO_INTERRUPT = signal.SIGINT, signal.SIG_IGN  # Ctrl-C is for the parent, which ends the rest


def mapped_over_rules(
    function: Callable[[Rule], T], rules: Sequence[Rule], jobs: int
) -> Iterator[T]:
    if (jobs := min(jobs, len(rules) // _RULES_FOR_EACH_JOB)) < 2:
        yield from map(function, rules)
        return
    with multiprocessing.get_context("spawn").Pool(jobs, signal.signal, _NO_INTERRUPT) as pool:
        yield from pool.imap(function, rules)
