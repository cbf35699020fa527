"""E-matching: egglog runs the queries, and Python reads their matches.

A query's rule writes each match to a table as a *key*, which holds the ops, attributes and types,
and the matched e-classes. Evaluation is semi-naive, so the tables are emptied once they are read.
"""

from __future__ import annotations

from collections.abc import Iterator

from eqsat.dsl.application import Match
from eqsat.dsl.bindings import Operation
from eqsat.ir.types import Ints, TensorType, as_tensor
from eqsat.optimizer.egraph.encoding import OP_IDS, OP_NAMES, EGraph, words
from eqsat.optimizer.egraph.query import Pattern, family_id

_NEAR = 64  # values of the input that are at most this far apart share a window
_NARROWEST_TABLE = 8


class Search:
    """One query in one e-graph. Rewrites of equal structure share it."""

    def __init__(self, pattern: Pattern, number: int) -> None:
        self.pattern = pattern
        self.number = number
        self.keys: dict[Ints, Match] = {}  # each distinct key so far, decoded
        self.found: dict[Ints, list[Ints]] = {}  # by key, the e-classes of the latest matches
        self.is_given_up = False


class Searches:
    """Declaring a table has a price, so all searches share a few, and pad their rows to fit."""

    def __init__(self, egraph: EGraph) -> None:
        self._egraph = egraph
        self._all: list[Search] = []
        self._widths: set[int] = set()
        self._families: set[frozenset[str]] = set()
        self._new_members: list[Ints] = []
        self._rulesets = 0
        self._has_windows = False
        egraph.engine.run("(relation member (i64 i64)) (ruleset forget)")

    def ruleset(self) -> str:
        self._rulesets += 1
        self._egraph.engine.run(f"(ruleset {(name := f'searches{self._rulesets}')})")
        return name

    def new(self, pattern: Pattern) -> Search:
        for arity in pattern.arities:
            self._egraph.constructor(arity)
        for ops in pattern.query.terms:
            if ops and len(ops) > 1 and ops not in self._families:
                self._families.add(ops)
                self._new_members += ((family_id(ops), OP_IDS[op]) for op in ops)
        if len(pattern.roots) > 1:
            self._declare_windows()
        self._all.append(Search(pattern, len(self._all)))
        return self._all[-1]

    def enlist(self, search: Search, ruleset: str) -> None:
        _, key, eclasses, _ = query = search.pattern.query
        width = max(_NARROWEST_TABLE, 1 << max(len(key), len(eclasses)).bit_length())
        if width not in self._widths:
            self._widths.add(width)
            sorts = ["i64"] * width + ["T"] * width
            self._egraph.engine.run(f"(relation match{width} ({words(sorts)}))")
            row = f"(match{width} {words(f'c{i}' for i in range(2 * width))})"
            self._egraph.rule([row], [f"(delete {row})"], "forget")
        integers = [search.number, *key, *[0] * (width - 1 - len(key))]
        padding = eclasses[:1] * (width - len(eclasses))
        row = f"(match{width} {words(integers, eclasses, padding)})"
        self._egraph.rule(query.facts, [row], ruleset)

    def run(self, ruleset: str) -> list[Search]:
        """The searches with matches since their last run, which they have in `found`."""
        engine, handles = self._egraph.engine, self._egraph.handles
        if self._new_members:
            engine.insert("member", self._new_members)
            self._new_members = []
        engine.step(ruleset)
        sizes = engine.sizes()
        if not (widths := [width for width in self._widths if sizes[f"match{width}"]]):
            return []
        tables, integer = engine.tables(), engine.integer
        engine.step("forget")
        searches: dict[int, Search] = {}
        for width in widths:
            for row in tables[f"match{width}"].rows:
                columns = row.inputs
                if (search := searches.get(number := integer(columns[0]))) is None:
                    search = searches[number] = self._all[number]
                    search.found = {}
                query = search.pattern.query
                key = tuple(map(integer, columns[1 : 1 + len(query.key)]))
                if key not in search.keys:
                    search.keys[key] = tuple(self._decoded(search, key))
                eclasses = tuple([handles[x] for x in columns[width : width + len(query.eclasses)]])
                search.found.setdefault(key, []).append(eclasses)
        return list(searches.values())

    def _decoded(self, search: Search, key: Ints) -> Iterator[TensorType | Operation]:
        columns = iter(key)
        for ops in search.pattern.query.terms:
            if ops is None:
                yield as_tensor(self._egraph.types.values[next(columns)])
            else:
                op = OP_NAMES[next(columns)] if len(ops) > 1 else min(ops)
                yield Operation(op, self._egraph.attrs.values[next(columns)])

    def _declare_windows(self) -> None:
        """Overlapping windows of the input, as a relation of window, value and e-class."""
        if not self._has_windows:
            self._has_windows = True
            self._egraph.engine.run("(relation window (i64 i64 T))")
            facts = ["(= e (Id v))", f"(< v {len(self._egraph.region.nodes)})"]
            rows = [f"(window (+ (/ v {_NEAR}) {shift}) v e)" for shift in (0, 1)]
            self._egraph.rule(facts, rows, ruleset := self.ruleset())
            self._egraph.engine.step(ruleset)
