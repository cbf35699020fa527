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
_Key = tuple[int, Property, Hashable]  # an e-class, a property and the arguments that are no bounds


@cache
def property_id(property: Property) -> int:
    return zlib.crc32(repr(property).encode())


class Analysis:
    def __init__(self, egraph: EGraph) -> None:
        self.interned: Interner[Fact] = Interner()  # by property too, since (1,) == (True,)
        self.properties: set[Property] = set()  # those that some e-class has
        self.egraph = egraph
        self._facts: dict[_Key, tuple[Any, ...]] = {}
        self._rows: dict[_Key, _Row] = {}
        self._changed: dict[_Key, None] = {}  # since the last commit, in order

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
        self._changed[key] = None

    def commit(self) -> None:
        """Follows the e-graph's unions, and has egglog hold just the tightest facts."""
        egraph, find = self.egraph, self.egraph.find
        for key in [key for key in self._facts if find(key[0]) != key[0]]:
            self._changed[key] = None
            self.add(find(key[0]), Fact(key[1], self._facts.pop(key)))
        if self._changed and not self.properties:
            self._declare()
        stored, current = set[_Row](), set[_Row]()
        for key in self._changed:
            eclass, property, _ = key
            if old := self._rows.pop(key, None):
                stored.add((old[0], old[1], find(eclass)))
            if key in self._facts:
                at = self.interned.id(Fact(property, self._facts[key]))
                self._rows[key] = property_id(property), at, eclass
                current.add(self._rows[key])
                self.properties.add(property)
        self._changed.clear()
        if changes := [(int(row in current), *row) for row in current ^ stored]:
            egraph.engine.insert("revised", changes)
            egraph.engine.step("revise")

    def _declare(self) -> None:
        self.egraph.engine.run(
            "(relation holds (i64 i64 T)) (relation revised (i64 i64 i64 i64)) (ruleset revise)"
        )
        for is_true, action in enumerate(["(delete (holds p a x))", "(holds p a x)"]):
            row = f"(revised {is_true} p a e)"
            self.egraph.rule([row, "(= x (Id e))"], [action, f"(delete {row})"], "revise")
