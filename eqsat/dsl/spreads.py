"""Expands a `...` among operands into copies, for each number of operands that it can stand for.

Any other `...` stays, and stands for the elements of a list.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence

from eqsat.dsl.syntax.tree import Expr, Form
from eqsat.errors import Error
from eqsat.ir.types import Ints

MOST_OPERANDS = 32  # that the `...` of one pattern stand for together
_MOST_SPREADS = 4


def written_name(name: str) -> str:
    return name.partition("#")[0]


class Spreads:
    """The `...` of one rule. A name used only under one expands to `x#0`, `x#1` and so on.

    Names that are repeated together anywhere in the rule form a group, which has one length.
    """

    def __init__(
        self, lhs: Expr, others: Sequence[Expr], heads: Collection[str], shared: Collection[str]
    ) -> None:
        """`heads` are the ops and family variables; `shared` names never repeat."""
        self._calls = [
            expr
            for expr in lhs.walk()
            if expr.form is Form.CALL and expr.head in heads and _spreads(expr)
        ]
        own = [spread for call in self._calls for spread in _spreads(call)]
        if len(own) > _MOST_SPREADS:
            raise Error(f"a pattern may have at most {_MOST_SPREADS} '...'", own[-1].location)
        fixed = {*_names_outside(lhs, own), *shared, "_"}
        groups = [spread.names() - fixed for spread in own]
        for expr in (expr for root in (lhs, *others) for expr in root.walk() if own):
            if expr.form is Form.SPREAD and (tied := [g for g in groups if g & expr.names()]):
                union = set[str]().union(*tied)
                groups = [union if group in tied else group for group in groups]
        # A `...` without a name of its own, such as `_...`, is a group by itself.
        firsts = [groups.index(group) if group else at for at, group in enumerate(groups)]
        numbers = [sorted(set(firsts)).index(first) for first in firsts]
        self._count = len(set(firsts))
        self._of_name = {
            name: n for n, group in zip(numbers, groups, strict=True) for name in group
        }
        self._of_spread = {spread.location: n for n, spread in zip(numbers, own, strict=True)}

    @property
    def heads(self) -> frozenset[str]:
        return frozenset(call.head for call in self._calls)

    def lengths(self, arities: Callable[[str], Collection[int]]) -> list[Ints]:
        """The lengths of the groups at which each head has one of its `arities`."""
        found: list[dict[int, int]] = [{}]
        for call in self._calls:
            groups = [self._of_spread[spread.location] for spread in _spreads(call)]
            others = sum(part.form not in (Form.SPREAD, Form.KEYWORD) for part in call.parts)
            found = [
                lengths
                for known in found
                for arity in sorted(arities(call.head))
                for lengths in _shares(groups, arity - others, known)
                if sum(lengths.values()) <= MOST_OPERANDS
            ]
        return [tuple(lengths[group] for group in range(self._count)) for lengths in found]

    def expand(self, expr: Expr, lengths: Ints, copy: int | None = None) -> Expr:
        if expr.form is Form.CALL and expr.head == "position":
            if copy is None or len(expr.parts) != 1 or expr.parts[0].head not in self._of_name:
                raise Error("position takes one name that a '...' repeats", expr.location)
            return Expr(Form.VALUE, copy, (), expr.location)
        head = expr.head
        if expr.form in (Form.NAME, Form.ALIAS) and head in self._of_name:
            if copy is None:
                raise Error(f"'{head}' stands for several values and needs '...'", expr.location)
            head = f"{head}#{copy}"
        elif not expr.parts:
            return expr
        parts: list[Expr] = []
        for part in expr.parts:
            group = self._group(part) if part.form is Form.SPREAD and copy is None else None
            if group is not None:
                parts += (self.expand(part.parts[0], lengths, i) for i in range(lengths[group]))
            elif part.location in self._of_spread:
                raise Error("'...' cannot stand inside another '...'", part.location)
            else:
                parts.append(self.expand(part, lengths, copy))
        return Expr(expr.form, head, tuple(parts), expr.location)

    def _group(self, spread: Expr) -> int | None:
        named = (self._of_name[name] for name in spread.names() if name in self._of_name)
        return self._of_spread.get(spread.location, next(named, None))


def _spreads(call: Expr) -> list[Expr]:
    return [part for part in call.parts if part.form is Form.SPREAD]


def _names_outside(expr: Expr, spreads: Sequence[Expr]) -> Iterator[str]:
    if expr.form in (Form.NAME, Form.ALIAS):
        yield expr.head
    for part in expr.parts:
        if not any(part is spread for spread in spreads):
            yield from _names_outside(part, spreads)


def _shares(groups: Sequence[int], total: int, known: dict[int, int]) -> Iterator[dict[int, int]]:
    """The ways to add lengths to `known` so that those of `groups` sum to `total`."""
    if not groups:
        if total == 0:
            yield known
    elif total <= MOST_OPERANDS * len(groups):
        first, *rest = groups
        for length in [known[first]] if first in known else range(total + 1):
            yield from _shares(rest, total - length, known | {first: length})
