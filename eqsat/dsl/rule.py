"""Checked rules."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

from eqsat.dsl.tree import Clause, Expr
from eqsat.errors import Location
from eqsat.ir.types import Kind


@dataclass(frozen=True)
class Variable:
    """Any e-class whose element type is of this kind."""

    name: str
    kind: Kind = Kind.ANY


@dataclass(frozen=True)
class Constant:
    """`const c` on the left, which binds `c`, or `const <expression>` on the right."""

    value: Expr


@dataclass(frozen=True)
class Number:
    """A splat of this value. It is text, so that 0.0 and -0.0 are different terms."""

    text: str

    @property
    def value(self) -> float:
        return int(self.text) if self.text.lstrip("-").isdigit() else float(self.text)


@dataclass(frozen=True)
class Apply:
    """An op, or a family variable, applied to operands."""

    head: str
    operands: tuple[Term, ...]
    attributes: tuple[tuple[str, Expr], ...]


Term: TypeAlias = Variable | Constant | Number | Apply


def subterms(term: Term) -> Iterator[Term]:
    """Every occurrence, operands before the ops that read them."""
    if isinstance(term, Apply):
        for operand in term.operands:
            yield from subterms(operand)
    yield term


@dataclass(frozen=True, eq=False)
class Rewrite:
    """One direction of a rule, at one length of each `...` and one order of commuting operands.

    It meets the e-graph in two flat lists. A match gives a type for each variable of `matched`
    and an op with attributes for each other entry; the answer gives a node for each of `built`.
    """

    lhs: Term
    rhs: Term
    families: Mapping[str, frozenset[str]]
    clauses: tuple[Clause, ...]

    @cached_property
    def matched(self) -> tuple[Term, ...]:
        return tuple(subterms(self.lhs))

    @cached_property
    def built(self) -> tuple[Term, ...]:
        return tuple(term for term in subterms(self.rhs) if not isinstance(term, Variable))

    def ops(self, term: Term) -> frozenset[str]:
        """The ops that may stand at a term other than a variable."""
        if isinstance(term, Apply):
            return self.families.get(term.head, frozenset([term.head]))
        return frozenset(["constant"])


@dataclass(frozen=True, eq=False, repr=False)
class Rule:
    """One `rule` of a rule file."""

    name: str
    location: Location
    requires_fast_math: bool
    rewrites: tuple[Rewrite, ...]

    def __repr__(self) -> str:
        return f"<rule {self.name} at {self.location}>"
