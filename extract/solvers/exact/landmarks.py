"""Landmarks: sets of e-nodes of which every finite term of an e-class has at least one.

A cycle lets an e-class do without its real work. Cutting off that one cycle only leads the solver
to the next, whereas a landmark of dear e-nodes rules out all the cheap ways round at once.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping

from eqsat.extract.solvers.exact.graph import Graph

_Node = tuple[int, int]  # an e-class and a position
_MOST_LANDMARKS = 4


def landmarks(graph: Graph, found: Mapping[int, int], target: int) -> Iterator[list[_Node]]:
    """Disjoint landmarks of `target` that the cyclic solution `found` violates."""
    nodes = [(eclass, position) for eclass, options in graph.items() for position in options]
    nodes.sort(key=lambda node: graph[node[0]][node[1]].cost)
    granted = list(found.items())
    for _ in range(_MOST_LANDMARKS):
        terms = _Terms(graph, target)
        if not all(map(terms.allow, granted)):
            return
        landmark = [node for node in nodes if not terms.allow(node)]
        yield landmark
        granted += landmark


class _Terms:
    """The e-classes that have a finite term in a growing set of e-nodes."""

    def __init__(self, graph: Graph, target: int) -> None:
        self._graph = graph
        self._built: set[int] = set()
        self._fatal = {target}  # Building one of these is known to build the target.
        self._readers: defaultdict[int, list[_Node]] = defaultdict(list)

    def allow(self, node: _Node) -> bool:
        """Adds an e-node, unless that would give the target a term."""
        new: set[int] = set()
        pending = [node]
        while pending:
            eclass, position = pending.pop()
            if eclass in self._built or not self._built.issuperset(
                self._children(eclass, position)
            ):
                continue
            if eclass in self._fatal:
                self._built -= new
                self._fatal.add(node[0])
                return False
            new.add(eclass)
            self._built.add(eclass)
            pending += self._readers[eclass]
        for child in self._children(*node):
            self._readers[child].append(node)
        return True

    def _children(self, eclass: int, position: int) -> tuple[int, ...]:
        return self._graph[eclass][position].children
