"""A must-analysis: the e-classes that every finite term of an e-class contains."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator

from eqsat.extract.solvers.exact.graph import Graph, children_of
from eqsat.extract.solvers.problem import Choice

_SPAN = 8192  # Needs further back are forgotten, which is safe and keeps the memory linear.
_MASK = (1 << _SPAN) - 1


class Needs:
    """The needed e-classes of each e-class, as a greatest fixed point.

    The sets start as the terms of one choice, and are intersected over all e-nodes until stable. A
    set is an integer, in which bit i is the e-class that ranks i places before its owner.
    """

    def __init__(self, graph: Graph, choice: Choice) -> None:
        """The e-classes of `graph` come after the children that `choice` gives them."""
        self._order = list(graph)
        self._rank = {eclass: rank for rank, eclass in enumerate(graph)}
        self._sets: dict[int, int] = {}
        users: defaultdict[int, list[int]] = defaultdict(list)
        for eclass, options in graph.items():
            self._sets[eclass] = self.below(eclass, options[choice[eclass]].children) | 1
            for child in children_of(options):
                users[child].append(eclass)
        stale = set(graph)
        while stale:
            for eclass in self._order:
                if eclass in stale:
                    stale.remove(eclass)
                    common = self._sets[eclass]
                    for option in graph[eclass].values():
                        common &= self.below(eclass, option.children) | 1
                    if common != self._sets[eclass]:
                        self._sets[eclass] = common
                        stale.update(users[eclass])

    def below(self, owner: int, children: Iterable[int]) -> int:
        """The bit set that an e-node of `owner` needs. Bit 0 is set if it needs `owner` itself."""
        bits, rank = 0, self._rank[owner]
        for child in children:
            distance = rank - self._rank[child]
            if distance < _SPAN:
                theirs = self._sets[child]
                bits |= theirs << distance if distance > 0 else theirs >> -distance
        return bits & _MASK

    def contains(self, owner: int, bits: int, eclass: int) -> bool:
        distance = self._rank[owner] - self._rank[eclass]
        return distance >= 0 and bool(bits >> distance & 1)

    def nearest(self, owner: int) -> Iterator[int]:
        """The e-classes that `owner` needs, without those that they need in turn."""
        bits = self._sets[owner] & ~1
        while bits:
            eclass = self._order[self._rank[owner] - (bits & -bits).bit_length() + 1]
            yield eclass
            bits &= ~self.below(owner, [eclass])
