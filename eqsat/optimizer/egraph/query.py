"""Compiles a pattern to an egglog query. Rewrites of equal structure get equal queries."""

from __future__ import annotations

import itertools
import zlib
from typing import NamedTuple
from weakref import WeakKeyDictionary

from eqsat.dsl.rewrite import Rewrite, Term, Variable, bound_name, operands_of
from eqsat.optimizer.egraph.analysis import property_id
from eqsat.optimizer.egraph.encoding import OP_IDS, words
from eqsat.optimizer.egraph.match_counts import Outline


class Query(NamedTuple):
    facts: tuple[str, ...]
    key: tuple[str, ...]  # the ops, attributes and types, as `Rewrite.matched` has them, and then
    # the arguments of each of `Rewrite.premises`
    eclasses: tuple[str, ...]  # the roots, the variables and whatever else has a name
    terms: tuple[frozenset[str] | None, ...]  # the ops of each matched term; None for a variable


class Root(NamedTuple):
    """Where a match has the e-node at the root of a pattern."""

    term: int  # in `Rewrite.matched`
    operands: tuple[int, ...]  # in `Query.eclasses`


def family_id(ops: frozenset[str]) -> int:
    """The number by which the relation `member` knows a set of ops."""
    return zlib.crc32(words(sorted(ops)).encode())


class Pattern:
    """The left side of a rewrite. Its egglog variables are numbered by position."""

    def __init__(self, rewrite: Rewrite, keeps_roots: bool) -> None:
        """`keeps_roots` makes a match name each root's e-node, and not only its e-class."""
        self.outlines = [outline for t in rewrite.lhs if (outline := Outline.of(rewrite, t))]
        self.arities = {len(operands_of(term)) for term in rewrite.matched}
        self.eclasses: list[str] = []  # one for each of `Rewrite.matched`
        self._named: dict[str, str] = {}
        self._facts: list[str] = []
        self._key: list[str] = []
        self._fresh = (f"v{i}" for i in itertools.count())
        self._last_operands: list[str] = []
        roots, root_nodes = [], []
        for term in rewrite.lhs:
            roots.append(self._match(rewrite, term))
            root_nodes += [(len(self.eclasses) - 1, self._last_operands)] * keeps_roots
        for at, claim in rewrite.premises:
            row = property_id(claim.property), self._column(), self.eclasses[at]
            self._facts.append(f"(holds {words(row)})")
        if len(roots) > 1:
            self._keep_near(roots, list(map(rewrite.ops, rewrite.lhs)))
        terms = [None if isinstance(t, Variable) else rewrite.ops(t) for t in rewrite.matched]
        leaves = (eclass for ops, eclass in zip(terms, self.eclasses, strict=True) if not ops)
        operands = (operand for _, each in root_nodes for operand in each)
        kept = list(dict.fromkeys([*roots, *leaves, *self._named.values(), *operands]))
        self.query = Query(tuple(self._facts), tuple(self._key), tuple(kept), tuple(terms))
        # These are positions in `query.eclasses`.
        self.roots = list(map(kept.index, roots))
        self.named = {name: kept.index(eclass) for name, eclass in self._named.items()}
        self.root_nodes = [Root(term, tuple(map(kept.index, xs))) for term, xs in root_nodes]

    def _column(self) -> str:
        self._key.append(next(self._fresh))
        return self._key[-1]

    def _match(self, rewrite: Rewrite, term: Term) -> str:
        """Adds the facts that match `term`, and gives the variable for its e-class."""
        operands = [self._match(rewrite, operand) for operand in operands_of(term)]
        eclass = next(self._fresh)
        if name := bound_name(term):
            eclass = self._named.setdefault(name, eclass)
        self.eclasses.append(eclass)
        self._last_operands = operands
        if isinstance(term, Variable):
            self._facts.append(f"(= {self._column()} (type {eclass}))")
            return eclass
        ops = rewrite.ops(term)
        op = str(OP_IDS[min(ops)])
        if len(ops) > 1:
            op = self._column()
            self._facts.append(f"(member {family_id(ops)} {op})")
        node = f"(N{len(operands)} {op} {self._column()} {words(operands)})"
        self._facts.append(f"(= {eclass} {node})")
        # An op that equals its own operand does nothing, and rules would only spread it around.
        self._facts += (f"(!= {eclass} {operand})" for operand in dict.fromkeys(operands))
        return eclass

    def _keep_near(self, roots: list[str], ops: list[frozenset[str]]) -> None:
        """Several patterns match values of the input that stand close together.

        Otherwise a rule that merges two ops would go on to merge what it made, and the matches
        among n ops with one operand would grow as a power of n.
        """
        self._facts += (f"(window w at{i} {root})" for i, root in enumerate(roots))
        for i, j in itertools.combinations(range(len(roots)), 2):
            self._facts.append(f"(!= {roots[i]} {roots[j]})")
            if ops[i] == ops[j]:
                self._facts.append(f"(< at{i} at{j})")


_PATTERNS: WeakKeyDictionary[Rewrite, dict[bool, Pattern]] = WeakKeyDictionary()


def pattern_of(rewrite: Rewrite, keeps_roots: bool) -> Pattern:
    """Memoized, since a pattern serves every e-graph."""
    patterns = _PATTERNS.setdefault(rewrite, {})
    if keeps_roots not in patterns:
        patterns[keeps_roots] = Pattern(rewrite, keeps_roots)
    return patterns[keeps_roots]
