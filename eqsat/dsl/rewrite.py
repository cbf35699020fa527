"""Checked terms, and the rewrites between them."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeAlias

from eqsat.dsl.properties import Property
from eqsat.dsl.syntax.tree import Clause, Expr
from eqsat.ir.types import DType

Arities = Mapping[str, Collection[int]]  # for each op, the numbers of operands that it occurs with

_CONSTANT = frozenset(["constant"])


class Claim(NamedTuple):
    """`is property(arguments)`, which a pattern asks for or a fact concludes."""

    property: Property
    arguments: Expr  # a list


@dataclass(frozen=True, kw_only=True)
class _Annotated:
    """A term's type annotation: the element types and the shape that a pattern requires."""

    dtypes: frozenset[DType] | None = None
    shape: Expr | None = None
    claims: tuple[Claim, ...] = ()


@dataclass(frozen=True)
class Variable(_Annotated):
    """A pattern variable, which matches any e-class."""

    name: str


@dataclass(frozen=True)
class Constant(_Annotated):
    """`const c` on the left, which binds `c`, or `const <expression>` on the right."""

    value: Expr


@dataclass(frozen=True)
class Number(_Annotated):
    """A splat of this value. It is text, so that 0.0 and -0.0 are different terms."""

    text: str

    @property
    def value(self) -> float:
        return int(self.text) if self.text.lstrip("-").isdigit() else float(self.text)


@dataclass(frozen=True)
class Apply(_Annotated):
    """An op, or a family variable, applied to operands."""

    head: str
    operands: tuple[Term, ...]
    attributes: tuple[tuple[str, Expr], ...]
    name: str | None = None  # from `as`


Term: TypeAlias = Variable | Constant | Number | Apply


def operands_of(term: Term) -> tuple[Term, ...]:
    return term.operands if isinstance(term, Apply) else ()


def subterms(*terms: Term) -> Iterator[Term]:
    """Every subterm, in post-order: operands before the ops that read them."""
    for term in terms:
        yield from subterms(*operands_of(term))
        yield term


def bound_name(term: Term) -> str | None:
    """The name under which a term of a pattern is known to the rest of its rule."""
    if isinstance(term, Number):
        return None
    name = term.value.head if isinstance(term, Constant) else term.name
    return None if name == "_" else name


@dataclass(frozen=True, eq=False)
class Rewrite:
    """One direction of a rule, at one length of each `...` and one order of commuting operands.

    Its interface to the e-graph is two flat lists. A match has a type for each variable of
    `matched`, and an op with attributes for each other entry. The answer has a node for each of
    `built`.
    """

    lhs: tuple[Term, ...]
    rhs: tuple[Term, ...]  # one for each of `lhs`
    families: Mapping[str, frozenset[str]]
    clauses: tuple[Clause, ...]
    conclusion: Claim | None = None  # of a fact, about its one pattern; `rhs` is then empty

    @cached_property
    def matched(self) -> tuple[Term, ...]:
        return tuple(subterms(*self.lhs))

    @cached_property
    def premises(self) -> tuple[tuple[int, Claim], ...]:
        """The facts that it asks for, each with the position of its term in `matched`."""
        return tuple((at, claim) for at, term in enumerate(self.matched) for claim in term.claims)

    @cached_property
    def built(self) -> tuple[Term, ...]:
        return tuple(term for term in subterms(*self.rhs) if not isinstance(term, Variable))

    @cached_property
    def built_heads(self) -> frozenset[str]:
        return frozenset(term.head for term in self.built if isinstance(term, Apply))

    @cached_property
    def lets(self) -> frozenset[str]:
        return frozenset(clause.name.head for clause in self.clauses if clause.name)

    def may_match(self, arities: Arities) -> bool:
        return all(
            any(len(operands_of(term)) in arities.get(op, ()) for op in self.ops(term))
            for term in self.matched
            if not isinstance(term, Variable)
        )

    def ops(self, term: Term) -> frozenset[str]:
        """The ops that may stand at a term other than a variable."""
        if isinstance(term, Apply):
            return self.families.get(term.head) or frozenset([term.head])
        return _CONSTANT
