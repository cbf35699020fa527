"""The e-class analysis: the facts of each e-class, as rows of the egglog relation `holds`.

A row has a property, its arguments and an e-class, so queries join on facts, and a union keeps
those of both sides. Of rows that differ only in bounds, `commit` keeps their merge alone.
"""

from __future__ import annotations

import zlib
from collections.abc import Hashable
from functools import cache
from typing import Any

from eqsat.dsl.properties import Fact, Property
from eqsat.optimizer.egraph.encoding import EGraph, Interner

_Row = tuple[int, int, int]  # the property's id, that of its arguments, and the e-class


@cache
def property_id(property: Property) -> int:
    return zlib.crc32(repr(property).encode())


class Analysis:
    def __init__(self, egraph: EGraph) -> None:
        self.interned: Interner[Fact] = Interner()  # by property too, since (1,) == (True,)
        self.properties: set[Property] = set()  # those that some e-class has
        self.egraph = egraph
        self._facts: dict[tuple[int, Property, Hashable], tuple[Any, ...]] = {}
        self._rows: set[_Row] = set()

    def is_news(self, eclass: int, fact: Fact) -> bool:
        property, arguments = fact
        known = self._facts.get((eclass, property, property.key(arguments)))
        return known is None or property.merged(known, arguments) != known

    def add(self, eclass: int, fact: Fact) -> None:
        property, arguments = fact
        known = self._facts.setdefault(
            key := (eclass, property, property.key(arguments)), arguments
        )
        self._facts[key] = property.merged(known, arguments)

    def commit(self) -> None:
        """Follows the e-graph's unions, and has egglog hold just the tightest facts."""
        if not self._facts:
            return
        egraph, find = self.egraph, self.egraph.find
        facts, self._facts = self._facts, {}
        for (eclass, property, _), arguments in facts.items():
            self.add(find(eclass), Fact(property, arguments))
        stored = {(property, at, find(eclass)) for property, at, eclass in self._rows}
        if not self.properties:
            self._declare()
        self.properties = {property for _, property, _ in self._facts}
        self._rows = {
            (property_id(property), self.interned.id(Fact(property, arguments)), eclass)
            for (eclass, property, _), arguments in self._facts.items()
        }
        changes = [(row in self._rows, *row) for row in self._rows ^ stored]
        if changes:
            egraph.engine.insert("revised", (tuple(map(int, row)) for row in changes))
            egraph.engine.step("revise")

    def _declare(self) -> None:
        self.egraph.engine.run(
            "(relation holds (i64 i64 T)) (relation revised (i64 i64 i64 i64)) (ruleset revise)"
        )
        for is_true, action in enumerate(["(delete (holds p a x))", "(holds p a x)"]):
            row = f"(revised {is_true} p a e)"
            self.egraph.rule([row, "(= x (Id e))"], [action, f"(delete {row})"], "revise")
