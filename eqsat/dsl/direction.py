"""Expands one direction of a rule into rewrites, which have fixed arities and operand orders.

`=>` has one direction and `<=>` two. Each `...` among operands is expanded for the arities that the
program has, and each commutative op of the pattern is taken in both orders. So the pattern
`concatenate(x...) + y`, in a program that concatenates 2 and 3 operands, gives four rewrites:

    concatenate(x#0, x#1) + y        y + concatenate(x#0, x#1)
    concatenate(x#0, x#1, x#2) + y   y + concatenate(x#0, x#1, x#2)

A family variable is not expanded: one rewrite matches all its ops.
"""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from functools import cached_property

from eqsat.dsl.functions import FUNCTIONS
from eqsat.dsl.properties import Property
from eqsat.dsl.rewrite import Apply, Arities, Constant, Rewrite, Term, bound_name, subterms
from eqsat.dsl.scopes import RESERVED, check_scopes
from eqsat.dsl.spreads import Spreads
from eqsat.dsl.syntax.tree import Clause, Expr, Form
from eqsat.dsl.terms import NAMEABLE, ArityError, TermReader
from eqsat.errors import Error
from eqsat.ir.ops import COMMUTATIVE, OPS
from eqsat.ir.types import Ints

_LARGEST_PATTERN = 32  # ops, variables and constants, as written
_MOST_COMMUTED_OPS = 8  # each doubles the number of rewrites


def arities_up_to(most: int) -> Arities:
    """Every op, the variadic ones with at most this many operands."""
    return {
        name: range(1, most + 1) if op.arity is None else [op.arity] for name, op in OPS.items()
    }


class Direction:
    def __init__(
        self,
        lhs: Expr,
        rhs: Expr,
        families: Mapping[str, frozenset[str]],
        clauses: tuple[Clause, ...],
    ) -> None:
        self.lhs, self.rhs = lhs, rhs
        self._families = families
        self._clauses = clauses
        self._expanded: dict[Ints, tuple[Rewrite, ...] | ArityError] = {}

    @cached_property
    def _spreads(self) -> Spreads:
        others = [self.rhs, *(clause.value for clause in self._clauses)]
        lets = [clause.name.head for clause in self._clauses if clause.name]
        pattern = self.lhs
        if self.concluded:
            pattern, arguments = self.lhs.parts[0].parts
            others.append(arguments)
        return Spreads(pattern, others, NAMEABLE | self._families.keys(), [*RESERVED, *lets])

    @cached_property
    def _named_ops(self) -> frozenset[str]:
        """Ops that every match must contain, found without expanding the pattern."""

        def visit(expr: Expr) -> Iterator[str]:
            if expr.form is Form.CALL and expr.head in NAMEABLE and expr.head not in FUNCTIONS:
                yield expr.head
            if expr.form is not Form.SPREAD and expr.head != "eval":
                for part in expr.parts:
                    yield from visit(part)

        return frozenset(visit(self.lhs)).difference(self._families)

    @property
    def concluded(self) -> Property | None:
        """The property that it derives, if it is a fact."""
        return None if self.rhs.parts else self.lhs.parts[0].head

    @property
    def widest(self) -> int:
        """The most operands that an op of the pattern is written with."""
        calls = (expr for expr in self.lhs.walk() if expr.form is Form.CALL)
        variadic = [call for call in calls if call.head not in OPS or OPS[call.head].arity is None]
        return max((sum(p.form is not Form.KEYWORD for p in c.parts) for c in variadic), default=0)

    @property
    def numbers(self) -> list[float]:
        """The numeric literals in the pattern and the clauses."""
        roots = self.lhs, *(clause.value for clause in self._clauses)
        values = (expr.head for root in roots for expr in root.walk() if expr.form is Form.VALUE)
        return sorted({value for value in values if isinstance(value, int | float)})

    def rewrites(self, arities: Arities) -> list[Rewrite]:
        """The rewrites for these arities. Memoized, as the scheduler compares them by identity."""
        if not all(arities.get(op) for op in self._named_ops):
            return []
        expanded = map(self._at, self._lengths(arities))
        return [rewrite for each in expanded if isinstance(each, tuple) for rewrite in each]

    def check(self) -> None:
        """Raises the rule's static errors, trying each `...` at a few lengths."""
        if not self.rewrites(arities_up_to(self.widest + 1)):
            misfits = [each for each in self._expanded.values() if isinstance(each, ArityError)]
            raise misfits[-1] if misfits else Error("too many operands", self.lhs.location)

    def _lengths(self, arities: Arities) -> list[Ints]:
        def counts(head: str) -> Collection[int]:
            if head in self._families:
                return {arity for op in self._families[head] for arity in arities.get(op, ())}
            if (arity := OPS[head].arity) is None:
                return arities.get(head, ())
            return range(arity, arity + len(OPS[head].attributes) + 1)

        return self._spreads.lengths(counts)

    def _at(self, lengths: Ints) -> tuple[Rewrite, ...] | ArityError:
        if lengths not in self._expanded:
            try:
                self._expanded.setdefault(lengths, tuple(self._expand(lengths)))
            except ArityError as misfit:
                self._expanded[lengths] = misfit
        return self._expanded[lengths]

    def _expand(self, lengths: Ints) -> Iterator[Rewrite]:
        expand, reader = self._spreads.expand, TermReader(self._families)
        lhs, rhs = expand(self.lhs, lengths), expand(self.rhs, lengths)
        clauses = tuple(replace(c, value=expand(c.value, lengths)) for c in self._clauses)
        patterns = tuple(reader.read(part, pattern=True) for part in lhs.parts)
        conclusion = None
        if not rhs.parts:
            *premises, conclusion = patterns[0].claims
            patterns = (replace(patterns[0], claims=tuple(premises)),)
        _check_patterns(patterns, lhs, sum(lengths))
        terms = tuple(reader.read(part, pattern=False) for part in rhs.parts)
        rewrite = Rewrite(patterns, terms, reader.families, clauses, conclusion)
        check_scopes(rewrite, lhs, rhs)
        # An op with `...` is not commuted: the rule itself says where an operand may stand.
        return _commuted(rewrite, lhs, ordered=self._spreads.heads)


def _check_patterns(patterns: tuple[Term, ...], lhs: Expr, copies: int) -> None:
    names: set[str | None] = set()
    for pattern, expr in zip(patterns, lhs.parts, strict=True):
        if not (isinstance(pattern, Apply | Constant) or (pattern.claims and len(patterns) == 1)):
            raise Error(
                "a pattern must start with an op or 'const', or ask for a fact", expr.location
            )
        own = set(map(bound_name, subterms(pattern))) - {None}
        if expr is not lhs.parts[0] and not names & own:
            raise Error("this pattern must share a tensor with one before it", expr.location)
        names |= own
    if len(list(subterms(*patterns))) > _LARGEST_PATTERN * max(1, copies):
        raise Error(f"a pattern may have at most {_LARGEST_PATTERN} parts", lhs.location)


def _commuted(rewrite: Rewrite, lhs: Expr, ordered: Collection[str]) -> Iterator[Rewrite]:
    """The rewrite with each order of the operands of its commutative ops."""

    def commutes(term: Term) -> bool:
        return (
            isinstance(term, Apply)
            and term.head not in ordered
            and bool(rewrite.ops(term) & COMMUTATIVE)
            and term.operands != term.operands[::-1]
        )

    def orders(terms: tuple[Term, ...]) -> Iterator[tuple[tuple[Term, ...], frozenset[str]]]:
        """Each order, with the heads whose operands it swaps."""
        for choice in itertools.product(*map(variants, terms)):
            swapped = frozenset[str]().union(*(heads for _, heads in choice))
            yield tuple(term for term, _ in choice), swapped

    def variants(term: Term) -> Iterator[tuple[Term, frozenset[str]]]:
        if not isinstance(term, Apply):
            yield term, frozenset()
            return
        for operands, swapped in orders(term.operands):
            yield replace(term, operands=operands), swapped
            if commutes(term):
                yield replace(term, operands=operands[::-1]), swapped | {term.head}

    if not (commuting := sum(map(commutes, rewrite.matched))):
        yield rewrite
        return
    if commuting > _MOST_COMMUTED_OPS:
        message = f"a pattern may have at most {_MOST_COMMUTED_OPS} commutative ops"
        raise ArityError(message, lhs.location)
    for patterns, swapped in orders(rewrite.lhs):
        families = {
            name: ops & COMMUTATIVE if name in swapped else ops
            for name, ops in rewrite.families.items()
        }
        yield replace(rewrite, lhs=patterns, families=families)
