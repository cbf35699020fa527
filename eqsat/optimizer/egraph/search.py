"""E-matching: compiles a pattern to an egglog query, which rewrites of equal structure share."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import NamedTuple

from eqsat.dsl.application import Match
from eqsat.dsl.bindings import Operation
from eqsat.dsl.rewrite import Rewrite, Term, Variable, bound_name, operands_of
from eqsat.ir.types import Ints, TensorType, as_tensor
from eqsat.optimizer.egraph.encoding import OP_IDS, OP_NAMES, EGraph, ENode
from eqsat.optimizer.egraph.match_counts import Outline


class Query(NamedTuple):
    facts: tuple[str, ...]
    key: tuple[str, ...]  # the ops, attributes and types, as `Rewrite.matched` has them
    eclasses: tuple[str, ...]  # the roots, the variables and whatever else has a name


class Pattern:
    """A left side as a query. Variables are numbered by position, so equal structures agree."""

    def __init__(self, egraph: EGraph, rewrite: Rewrite, keeps_roots: bool) -> None:
        """`keeps_roots` makes a match name each root's e-node, and not only its e-class."""
        self.named: dict[str, str] = {}
        self.eclasses: list[str] = []  # one for each of `Rewrite.matched`
        self._egraph = egraph
        self._rewrite = rewrite
        self._facts: list[str] = []
        self._key: list[str] = []
        self._fresh = (f"v{i}" for i in itertools.count())
        self.outlines = [outline for t in rewrite.lhs if (outline := Outline.of(rewrite, t))]
        self._nodes: list[ENode] = []
        self.roots: list[str] = []
        self.root_nodes: list[ENode] = []
        for term in rewrite.lhs:
            self.roots.append(self._match(term))
            self.root_nodes += self._nodes[-1:] if keeps_roots else []
        if len(self.roots) > 1:
            self._keep_near()
        leaves = (
            eclass
            for term, eclass in zip(rewrite.matched, self.eclasses, strict=True)
            if isinstance(term, Variable)
        )
        operands = (operand for node in self.root_nodes for operand in node.operands)
        kept = dict.fromkeys([*self.roots, *leaves, *self.named.values(), *operands])
        self.query = Query(tuple(self._facts), tuple(self._key), tuple(kept))

    def decode(self, key: Ints) -> Iterator[TensorType | Operation]:
        columns = iter(key)
        for term in self._rewrite.matched:
            if isinstance(term, Variable):
                yield as_tensor(self._egraph.types.values[next(columns)])
            else:
                ops = self._rewrite.ops(term)
                op = OP_NAMES[next(columns)] if len(ops) > 1 else min(ops)
                yield Operation(op, self._egraph.attrs.values[next(columns)])

    def _column(self) -> str:
        self._key.append(next(self._fresh))
        return self._key[-1]

    def _match(self, term: Term) -> str:
        """Adds the facts that match `term`, and gives the variable for its e-class."""
        operands = [self._match(operand) for operand in operands_of(term)]
        eclass = next(self._fresh)
        if name := bound_name(term):
            eclass = self.named.setdefault(name, eclass)
        self.eclasses.append(eclass)
        if isinstance(term, Variable):
            self._facts.append(f"(= {self._column()} (type {eclass}))")
            return eclass
        ops = self._rewrite.ops(term)
        op = str(OP_IDS[min(ops)])
        if len(ops) > 1:
            op = self._column()
            self._facts.append(f"({self._egraph.family(ops)} {op})")
        self._nodes.append(ENode(op, self._column(), operands))
        self._facts.append(f"(= {eclass} {self._egraph.node(self._nodes[-1])})")
        # An op that equals its own operand does nothing, and rules would only spread it around.
        self._facts += (f"(!= {eclass} {operand})" for operand in dict.fromkeys(operands))
        return eclass

    def _keep_near(self) -> None:
        """Restricts the roots of a multi-pattern to values that are close together in the input.

        Otherwise a rule that merges two ops would go on to merge what it made, and the matches
        among n ops with one operand would grow as a power of n.
        """
        windows, ops = self._egraph.windows(), list(map(self._rewrite.ops, self._rewrite.lhs))
        self._facts += (f"({windows} w at{i} {root})" for i, root in enumerate(self.roots))
        for i, j in itertools.combinations(range(len(self.roots)), 2):
            self._facts.append(f"(!= {self.roots[i]} {self.roots[j]})")
            if ops[i] == ops[j]:
                self._facts.append(f"(< at{i} at{j})")


class Search:
    """Keeps the matches of a query, and the distinct keys among them."""

    def __init__(self, egraph: EGraph, pattern: Pattern, join_ruleset: str) -> None:
        self.keys: dict[Ints, Match] = {}  # in the order of their discovery
        self.pattern = pattern
        self.join_ruleset = join_ruleset
        self.is_given_up = False
        self.table = egraph.fresh("match")
        self.match = egraph.relation(self.table, pattern.query.key, pattern.query.eclasses)

    def add_key(self, key: Ints) -> None:
        if key not in self.keys:
            self.keys[key] = list(self.pattern.decode(key))
