"""Proof-producing congruence closure: it records the reason for each union, as egglog does not."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from eqsat.dsl.bindings import Operation
from eqsat.ir.ops import COMMUTATIVE
from eqsat.ir.types import Ints


class Proofs:
    """A union-find of numbered terms, and a proof forest with one path between equal terms."""

    def __init__(self) -> None:
        self._terms: list[tuple[Operation, Ints]] = []
        self._exact: dict[tuple[Operation, Ints], int] = {}
        self._congruent: dict[tuple[Operation, Ints], int] = {}
        self._leader: list[int] = []
        self._users: list[list[int]] = []
        # Toward the root of its tree: a neighbour, and the reason, or None for congruence.
        self._edges: list[tuple[int, int | None] | None] = []

    def oldest(self, term: int) -> int:
        """The first term that was added among those equal to this one."""
        while (leader := self._leader[term]) != term:
            self._leader[term], term = self._leader[leader], leader
        return term

    def lookup(self, head: Operation, operands: Iterable[int]) -> int | None:
        return self._congruent.get(self._signature(head, operands))

    def _signature(self, head: Operation, operands: Iterable[int]) -> tuple[Operation, Ints]:
        """Equal for congruent terms, whose operands may be commuted."""
        leaders = map(self.oldest, operands)
        return head, tuple(sorted(leaders) if head.op in COMMUTATIVE else leaders)

    def add(self, head: Operation, operands: Ints) -> int:
        term = self._exact.setdefault((head, operands), len(self._terms))
        if term == len(self._terms):
            self._terms.append((head, operands))
            self._leader.append(term)
            self._users.append([])
            self._edges.append(None)
            if (twin := self._twin(term)) != term:
                self.union(term, twin, None)
            else:
                for operand in operands:
                    self._users[self.oldest(operand)].append(term)
        return term

    def _twin(self, term: int) -> int:
        return self._congruent.setdefault(self._signature(*self._terms[term]), term)

    def union(self, first: int, second: int, reason: int | None) -> None:
        pending = [(first, second, reason)]
        while pending:
            first, second, reason = pending.pop()
            if self.oldest(first) < self.oldest(second):
                first, second = second, first
            if (young := self.oldest(first)) == (old := self.oldest(second)):
                continue
            self._link(first, second, reason)
            self._leader[young] = old
            users, self._users[young] = self._users[young], []
            self._users[old] += users
            pending += ((user, self._twin(user), None) for user in users)

    def _link(self, term: int, other: int, reason: int | None) -> None:
        """Reroots the proof tree of `term` at `term`, and attaches it to `other`."""
        while True:
            edge, self._edges[term] = self._edges[term], (other, reason)
            if edge is None:
                return
            other, (term, reason) = term, edge

    def _path_to_root(self, term: int) -> Iterator[int]:
        while edge := self._edges[term]:
            yield term
            term = edge[0]

    def reasons(self, first: int, second: int, known: set[int]) -> Iterator[int]:
        """The reasons of the unions that prove two terms equal. Each edge in `known` is skipped.

        The edges that are visited are added to `known`.
        """
        pending = [(first, second)]
        while pending:
            first, second = pending.pop()
            path = set(self._path_to_root(first)) ^ set(self._path_to_root(second))
            for term in path - known:
                known.add(term)
                edge = self._edges[term]
                assert edge
                if edge[1] is None:
                    ours, theirs = self._terms[term][1], self._terms[edge[0]][1]
                    is_commuted = self.oldest(ours[0]) != self.oldest(theirs[0])
                    pending += zip(ours, theirs[::-1] if is_commuted else theirs, strict=True)
                else:
                    yield edge[1]
