"""Expands `...` into one copy of a rule for each number of operands that it can stand for."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from eqsat.dsl.tree import Clause, Expr, Form
from eqsat.errors import Error
from eqsat.ir.ops import OPS

_LONGEST = max(op.arity or 0 for op in OPS.values())
_MOST_SPREADS = 4


def written_name(name: str) -> str:
    return name.partition("#")[0]


def expansions(
    lhs: Expr, rhs: Expr, clauses: Sequence[Clause], reserved: Collection[str]
) -> Iterator[tuple[Expr, Expr, tuple[Clause, ...]]]:
    """A name that the left side uses only under a `...` becomes `x#0`, `x#1` and so on."""
    spreads = [expr for expr in lhs.walk() if expr.form is Form.SPREAD]
    if len(spreads) > _MOST_SPREADS:
        raise Error(f"a pattern may have at most {_MOST_SPREADS} '...'", spreads[-1].location)
    shared = {*_names_outside_spreads(lhs), *reserved, *(c.name.head for c in clauses if c.name)}
    groups: dict[str, int] = {}
    for group, spread in enumerate(spreads):
        groups = dict.fromkeys(spread.names() - shared, group) | groups
    distinct = sorted(set(groups.values()))
    for lengths in itertools.product(range(_LONGEST + 1), repeat=len(distinct)):
        expander = _Expander(groups, dict(zip(distinct, lengths, strict=True)))
        expanded = tuple(replace(c, value=expander.expand(c.value)) for c in clauses)
        yield expander.expand(lhs), expander.expand(rhs), expanded


def _names_outside_spreads(expr: Expr) -> Iterator[str]:
    if expr.form is Form.NAME:
        yield expr.head
    elif expr.form is not Form.SPREAD:
        for part in expr.parts:
            yield from _names_outside_spreads(part)


class _Expander:
    def __init__(self, groups: Mapping[str, int], lengths: Mapping[int, int]) -> None:
        self.groups = groups
        self.lengths = lengths

    def expand(self, expr: Expr, copy: int | None = None) -> Expr:
        if expr.form is Form.NAME and expr.head in self.groups:
            if copy is None:
                raise Error(
                    f"'{expr.head}' stands for several values and needs '...'", expr.location
                )
            return replace(expr, head=f"{expr.head}#{copy}")
        parts: list[Expr] = []
        for part in expr.parts:
            if part.form is not Form.SPREAD:
                parts.append(self.expand(part, copy))
            elif copy is not None:
                raise Error("'...' cannot stand inside another '...'", part.location)
            else:
                parts += (self.expand(part.parts[0], i) for i in range(self._length(part)))
        return replace(expr, parts=tuple(parts))

    def _length(self, spread: Expr) -> int:
        groups = {self.groups[name] for name in spread.names() if name in self.groups}
        if len(groups) != 1:
            raise Error("'...' must repeat the names of one '...' on the left", spread.location)
        return self.lengths[groups.pop()]
