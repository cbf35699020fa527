"""The abstract syntax tree of a rule file."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, TypeAlias

from eqsat.errors import Location


class Form(Enum):
    """What an expression is, and so what its `head` holds."""

    VALUE = auto()  # a number or a string
    NAME = auto()
    CALL = auto()  # the name of an op, a family variable or a function
    OPERATOR = auto()  # its symbol
    LIST = auto()
    KEYWORD = auto()  # the attribute's name, in `name=value`
    ALIAS = auto()  # the name, in `term as name`
    ANNOTATED = auto()  # the element types, in `x: float[m, n]`; its parts are x and any shape
    FACT = auto()  # the property, in `x is banded(1, 2)`; its parts are x and a list of arguments
    SPREAD = auto()  # `x...`


@dataclass(frozen=True)
class Expr:
    form: Form
    head: Any
    parts: tuple[Expr, ...]
    location: Location = field(compare=False)

    def walk(self) -> Iterator[Expr]:
        yield self
        for part in self.parts:
            yield from part.walk()

    def names(self) -> set[str]:
        return {expr.head for expr in self.walk() if expr.form in (Form.NAME, Form.ALIAS)}

    def with_parts(self, parts: Iterable[Expr]) -> Expr:
        return Expr(self.form, self.head, tuple(parts), self.location)


@dataclass(frozen=True)
class Clause:
    """`let name = value`, or `if value` where there is no name."""

    name: Expr | None
    value: Expr
    is_advice: bool = False  # `pays if`: the rule is true without it, and it only steers the search


@dataclass(frozen=True)
class Include:
    path: str
    location: Location


@dataclass(frozen=True)
class Definition:
    """A rule, a fact or a builtin.

    A fact has no right side: its conclusion is the outermost `is`. A builtin has neither side.
    """

    name: Expr
    families: tuple[tuple[Expr, tuple[Expr, ...]], ...]
    requirement: Expr | None
    supersedes: Expr | None
    lhs: Expr  # a list of terms
    rhs: Expr
    bidirectional: bool
    clauses: tuple[Clause, ...]
    mirror: Expr | None = None  # the name of its mirror image, which is the next statement


@dataclass(frozen=True)
class Declaration:
    """A property, which facts derive and patterns ask for."""

    name: Expr
    parameters: tuple[tuple[Expr | None, Expr], ...]  # each with its `min` or `max`, if any
    subject: Expr  # a variable, with the types that can have the property
    meaning: Expr | None  # a term of booleans, all true where the property holds


Statement: TypeAlias = Declaration | Definition | Include
