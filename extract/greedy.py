"""Bottom-up extraction that pays once for what the operands of an e-node share."""

from __future__ import annotations

import heapq
from collections.abc import Iterable
from typing import NamedTuple

from eqsat.extract.problem import Choice, Problem

_CHUNK = 2048


class _Term(NamedTuple):
    """A set of settled e-classes, by the order in which they were settled, and their total cost.

    The bits are kept in chunks that terms share, or a long program would take quadratic memory.
    """

    cost: float
    chunks: tuple[int, ...]


def greedy(problem: Problem) -> Choice:
    """Settles the cheapest e-class first, so an e-node only ever reads earlier ones: no cycles.

    Costs must not be negative, and every e-class must have a finite term.
    """
    users: list[list[tuple[int, int]]] = [[] for _ in problem.classes]
    missing = [[len(option.children) for option in options] for options in problem.classes]
    queue: list[tuple[float, int, int]] = []
    for eclass, options in enumerate(problem.classes):
        for position, option in enumerate(options):
            for child in option.children:
                users[child].append((eclass, position))
            if not option.children:
                heapq.heappush(queue, (option.cost, eclass, position))

    choice = [0] * len(problem.classes)
    terms: dict[int, _Term] = {}
    costs: list[float] = []  # of each settled e-class's own e-node
    while queue:
        total, eclass, position = heapq.heappop(queue)
        if eclass in terms:
            continue
        choice[eclass], option = position, problem.classes[eclass][position]
        below = _union((terms[child] for child in option.children), costs)
        terms[eclass] = _Term(total, _with_bit(below.chunks, len(costs)))
        costs.append(option.cost)
        for user, place in users[eclass]:
            missing[user][place] -= 1
            if not missing[user][place] and user not in terms:
                option = problem.classes[user][place]
                below = _union((terms[child] for child in option.children), costs)
                heapq.heappush(queue, (below.cost + option.cost, user, place))
    return choice


def _with_bit(chunks: tuple[int, ...], number: int) -> tuple[int, ...]:
    """`number` is above every bit that is already set."""
    last, bit = divmod(number, _CHUNK)
    chunks += (0,) * (last + 1 - len(chunks))
    return (*chunks[:last], chunks[last] | 1 << bit)


def _union(terms: Iterable[_Term], costs: list[float]) -> _Term:
    largest, *others = sorted(terms, key=lambda term: -term.cost) or [_Term(0.0, ())]
    if not others:
        return largest
    total, chunks = largest.cost, list(largest.chunks)
    for other in others:
        chunks += [0] * (len(other.chunks) - len(chunks))
        for place, theirs in enumerate(other.chunks):
            new = 0 if theirs is chunks[place] else theirs & ~chunks[place]
            if new:
                chunks[place] |= new
            while new:
                bit = new.bit_length() - 1
                total += costs[place * _CHUNK + bit]
                new ^= 1 << bit
    return _Term(total, tuple(chunks))
