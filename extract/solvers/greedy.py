"""Greedy bottom-up extraction, by Knuth's generalization of Dijkstra's algorithm.

An e-node enters a priority queue once all its children are settled, and the cheapest one in the
queue settles its e-class. That rules out cycles. A negative cost counts as zero here.

`tree` and `greedy` differ in an e-node's total. If every op costs 1 and `x` is free, then
`add(sin(exp(x)), cos(exp(x)))` has a tree cost of 5, and a DAG cost of 4, with `exp` paid once.
"""

from __future__ import annotations

import heapq
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

from eqsat.extract.solvers.problem import Choice, Option, Problem

_CHUNK = 2048


def settle(
    problem: Problem, total: Callable[[int, Option], float], given: Iterable[int] = ()
) -> Iterator[tuple[int, int, float]]:
    """Yields (e-class, cheapest position, total) for e-classes with a finite term, but not `given`.

    `total` is called on an e-node only after all its children have been yielded.
    """
    classes, settled = problem.classes, set(given)
    missing = [[len(option.children) for option in options] for options in classes]
    queue: list[tuple[float, int, int]] = []

    def offer(eclass: int, position: int) -> None:
        if not missing[eclass][position] and eclass not in settled:
            heapq.heappush(queue, (total(eclass, classes[eclass][position]), eclass, position))

    def release(eclass: int) -> None:
        for user, position in problem.users[eclass]:
            missing[user][position] -= 1
            offer(user, position)

    for eclass, options in enumerate(classes):
        for position in range(len(options)):
            offer(eclass, position)
    for eclass in settled:
        release(eclass)
    while queue:
        cost, eclass, position = heapq.heappop(queue)
        if eclass not in settled:
            settled.add(eclass)
            yield eclass, position, cost
            release(eclass)


def tree(problem: Problem, given: Mapping[int, int] | None = None) -> Choice:
    """Extraction by tree cost. The `given` e-classes keep their choice, and are free."""
    given = given or {}
    choice = [given.get(eclass, 0) for eclass in range(len(problem.classes))]
    totals = [0.0] * len(choice)

    def total(_: int, option: Option) -> float:
        return max(option.cost, 0.0) + sum([totals[child] for child in option.children])

    for eclass, position, cost in settle(problem, total, given):
        choice[eclass], totals[eclass] = position, cost
    return choice


class _Term(NamedTuple):
    """A set of settled e-classes, by the order in which they were settled, and their total cost.

    The bits are kept in chunks that terms share, or a long program would take quadratic memory.
    """

    cost: float
    chunks: tuple[int, ...]


def greedy(problem: Problem) -> Choice:
    """Extraction by DAG cost: a subterm that an e-node's operands share is paid for once."""
    choice = [0] * len(problem.classes)
    terms: dict[int, _Term] = {}
    costs: list[float] = []  # of each settled e-class's own e-node

    def below(option: Option) -> _Term:
        return _union([terms[child] for child in option.children], costs)

    def total(_: int, option: Option) -> float:
        return max(option.cost, 0.0) + below(option).cost

    for eclass, position, cost in settle(problem, total):
        choice[eclass], option = position, problem.classes[eclass][position]
        terms[eclass] = _Term(cost, _with_bit(below(option).chunks, len(costs)))
        costs.append(max(option.cost, 0.0))
    return choice


def _with_bit(chunks: tuple[int, ...], number: int) -> tuple[int, ...]:
    """The bit set with `number` added, which must be above every bit already set."""
    last, bit = divmod(number, _CHUNK)
    chunks += (0,) * (last + 1 - len(chunks))
    return (*chunks[:last], chunks[last] | 1 << bit)


def _union(terms: list[_Term], costs: list[float]) -> _Term:
    if len(terms) < 2:
        return terms[0] if terms else _Term(0.0, ())
    largest, *others = sorted(terms, reverse=True, key=lambda term: term.cost)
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
