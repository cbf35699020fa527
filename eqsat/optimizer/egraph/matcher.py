"""Applies one rewrite: e-matching in egglog, guards and type inference in Python.

A match's `key` is its ops, attributes and types, and Python decides once for each distinct key.
Three egglog rules connect the two sides, so that no union happens before Python has checked its
type and the scheduler has counted it:

    ask:   the pattern                               -> (match key root x...), (need search key)
    join:  (match key root x...), (answer key ids)   -> (ready ids root x...)
    fire:  (ready ids root x...)                     -> build, union, (fired ids root x...)

Take a rule that composes two transposes, and 100 matches that all have the same permutations and
operand type. `ask` yields 100 `match` rows and one `need`. Python composes the permutations once,
and inserts one `answer` with the `ids` of the new op, attributes and type. `join` makes 100 `ready`
rows, and `fire` adds a transpose to each root's e-class.

Most rewrites never get an answer, so `join` and `fire` are compiled at the first one.
"""

from __future__ import annotations

import itertools
import time
from collections.abc import Mapping

from eqsat.dsl.application import Answer, Application
from eqsat.dsl.bindings import Undefined
from eqsat.dsl.rewrite import Apply, Rewrite, Term, Variable, operands_of, subterms
from eqsat.dsl.rule import Rule
from eqsat.ir.types import Ints
from eqsat.optimizer.egraph.encoding import OP_IDS, EGraph, ENode
from eqsat.optimizer.egraph.search import Pattern, Search


class Matcher:
    def __init__(
        self, egraph: EGraph, rule: Rule, rewrite: Rewrite, pattern: Pattern, search: Search
    ) -> None:
        self.rule = rule
        self.rewrite = rewrite
        self.pattern = pattern
        self.search = search
        self.answers: dict[Ints, Answer] = {}
        self.applied = self.pending = self.skipped = 0
        self.seconds = 0.0
        self._egraph = egraph
        self._keys_seen = 0
        self._id = egraph.fresh("")

    def answer(self) -> None:
        """Evaluates the rewrite's guards and right side for each key that is new."""
        if self._keys_seen == len(self.search.keys):
            return
        start, egraph, rows = time.perf_counter(), self._egraph, []
        for key, match in itertools.islice(self.search.keys.items(), self._keys_seen, None):
            try:
                answer = Application(self.rule, self.rewrite).answer(match)
            except Undefined:
                self.skipped += 1
                continue
            if answer is not None:
                if not self.answers:
                    self._declare()
                self.answers[key] = answer
                row = list(key)
                for term, ((op, attrs), type) in zip(self.rewrite.built, answer, strict=True):
                    egraph.arities[op].add(len(operands_of(term)))
                    row += OP_IDS[op], egraph.attrs.id(attrs), egraph.types.id(type)
                rows.append(row)
        self._keys_seen = len(self.search.keys)
        if rows:
            egraph.engine.insert(f"answer{self._id}", rows)
        self.seconds += time.perf_counter() - start

    def count_pending(self, sizes: Mapping[str, int]) -> None:
        """Counts the answered matches that have not fired. Rule order does not affect this."""
        self.pending = sizes[f"ready{self._id}"] - sizes[f"fired{self._id}"]

    def _declare(self) -> None:
        egraph, pattern, named = self._egraph, self.pattern, dict(self.pattern.named)
        ids = [f"i{i}" for i in range(3 * len(self.rewrite.built))]
        unused_ids = iter(ids)
        actions: list[str] = []
        nodes: dict[str, ENode] = {}

        def build(term: Term) -> str:
            if isinstance(term, Variable):
                return named[term.name]
            operands = list(map(build, operands_of(term)))
            op, attrs, type = itertools.islice(unused_ids, 3)
            nodes[eclass := f"e{len(nodes)}"] = node = ENode(op, attrs, operands)
            actions.append(f"(let {eclass} {egraph.node(node)}) (set (type {eclass}) {type})")
            if isinstance(term, Apply) and term.name:
                named[term.name] = eclass
            return eclass

        built = list(map(build, self.rewrite.rhs))
        actions += (f"(union {old} {new})" for old, new in zip(pattern.roots, built, strict=True))
        used = (term.name for term in subterms(*self.rewrite.rhs) if isinstance(term, Variable))
        integers = list(ids)
        eclasses = [*pattern.roots, *(named[name] for name in used if name in pattern.named)]
        for old, new in zip(pattern.root_nodes, built, strict=False):
            actions.append(egraph.supersede(old, nodes.get(new)))
            integers += (column for column in (old.op, old.attrs) if column in pattern.query.key)
            eclasses += old.operands
        eclasses = list(dict.fromkeys(eclasses))
        answer = egraph.relation(f"answer{self._id}", [*pattern.query.key, *ids])
        ready = egraph.relation(f"ready{self._id}", integers, eclasses)
        fired = egraph.relation(f"fired{self._id}", integers, eclasses)
        self.fire_ruleset = egraph.ruleset()
        egraph.rule([self.search.match, answer], [ready], self.search.join_ruleset)
        egraph.rule([ready], [*actions, fired], self.fire_ruleset)
