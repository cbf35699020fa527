"""The mirror image of a rule, in which the two operands of every dot change places.

    dot(x * v, y, b, c) => … lhs_labels(x, b, c, out) … c[0] …
    dot(y, x * v, b, c) => … rhs_labels(x, b, c, out) … c[1] …

It is a change of the text alone, so it adds no transposes. The image of a true rule is true if the
rule learns the order of a dot's result only from the functions on labels.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from eqsat.dsl.syntax.tree import Clause, Definition, Expr, Form
from eqsat.errors import Error

_OPPOSITES = {"lhs_labels": "rhs_labels", "rhs_labels": "lhs_labels"}
_TWO_SIDED = ("dot", "batching", "contracting", "dot_labels")  # in their first two arguments
# Where a call has its batching and contracting axes, each a pair of a left and a right list.
_PAIRS_AT = {"dot": (2, 3), "lhs_labels": (1, 2), "rhs_labels": (1, 2)}
_PAIR_KEYWORDS = ("batch", "contract")


def mirror_image(definition: Definition, name: Expr) -> Definition:
    roots = definition.lhs, definition.rhs, *(clause.value for clause in definition.clauses)
    try:
        if not any(_is_call(expr, "dot") for root in roots for expr in root.walk()):
            raise Error("only a rule with a dot can be mirrored", name.location)
        for variable, members in definition.families:
            if "dot" in (variable.head, *(member.head for member in members)):
                raise Error("a mirrored rule cannot have dot in a family", variable.location)
        pairs = (pair for root in roots for expr in root.walk() for pair in _pairs(expr))
        mirror = _Mirror({pair.head for pair in pairs if pair.form is Form.NAME})
        return replace(
            definition,
            name=name,
            mirror=None,
            lhs=mirror.image(definition.lhs),
            rhs=mirror.image(definition.rhs),
            clauses=tuple(map(mirror.clause, definition.clauses)),
        )
    except RecursionError:
        raise Error("this rule is nested too deeply", definition.name.location) from None


def _is_call(expr: Expr, *heads: str) -> bool:
    return expr.form is Form.CALL and expr.head in heads


def _pairs(expr: Expr) -> Iterator[Expr]:
    """The arguments of a call that are pairs."""
    if _is_call(expr, *_PAIRS_AT):
        positional = [part for part in expr.parts if part.form is not Form.KEYWORD]
        yield from (part for at, part in enumerate(positional) if at in _PAIRS_AT[expr.head])
        for part in expr.parts:
            if part.form is Form.KEYWORD and part.head in _PAIR_KEYWORDS:
                yield part.parts[0]


class _Mirror:
    """A name of a pair stands for the swapped pair in the image, so its uses change instead."""

    def __init__(self, pair_names: set[str]) -> None:
        self._pair_names = pair_names

    def clause(self, clause: Clause) -> Clause:
        pairs = [clause.value] if clause.name and self._is_pair(clause.name) else []
        return replace(clause, value=self.image(clause.value, pairs))

    def image(self, expr: Expr, pairs: list[Expr] | None = None) -> Expr:
        """`pairs` are the expressions nearby that are known to be pairs."""
        pairs = pairs or []
        is_test = expr.form is Form.OPERATOR and expr.head in ("==", "!=")
        if is_test and any(map(self._is_pair, expr.parts)):
            inner = list(expr.parts)
        else:
            inner = pairs if expr.form is Form.KEYWORD else list(_pairs(expr))
        parts = [self.image(part, inner) for part in expr.parts]
        if expr.form is Form.LIST and any(expr is pair for pair in pairs):
            parts.reverse()
        elif _is_call(expr, *_TWO_SIDED):
            sides = [at for at, part in enumerate(parts) if part.form is not Form.KEYWORD][:2]
            if len(sides) < 2 or any(parts[at].form is Form.SPREAD for at in sides):
                raise Error(f"a mirrored {expr.head} must have both of its sides", expr.location)
            parts[sides[0]], parts[sides[1]] = parts[sides[1]], parts[sides[0]]
        elif _is_call(expr, *_OPPOSITES):
            expr = replace(expr, head=_OPPOSITES[expr.head])
        elif (expr.form, expr.head) == (Form.OPERATOR, "[]") and self._is_pair(parts[0]):
            if parts[1].form is not Form.VALUE or parts[1].head not in (0, 1):
                raise Error("a mirrored rule takes a side of a pair as [0] or [1]", expr.location)
            parts[1] = replace(parts[1], head=1 - parts[1].head)
        return expr.with_parts(parts)

    def _is_pair(self, expr: Expr) -> bool:
        is_named = expr.form is Form.NAME and expr.head in self._pair_names
        return is_named or _is_call(expr, "batching", "contracting")
