"""Builds the two sides of a match as regions."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from eqsat.dsl.application import Answer, Match
from eqsat.dsl.bindings import Operation
from eqsat.dsl.rewrite import Apply, Rewrite, Term, Variable, bound_name, operands_of
from eqsat.ir.builder import Builder
from eqsat.ir.graph import Region
from eqsat.ir.types import Ints, TensorType, Type


class Sides(NamedTuple):
    lhs: Region
    rhs: Region  # it begins with the nodes of `lhs`
    matched: Ints  # the value of each of `Rewrite.matched`


def sides_of(rewrite: Rewrite, match: Match, answer: Answer | None) -> Sides:
    """Both sides, over the same parameters. Without an answer, the right one has no results."""
    matched = list(zip(rewrite.matched, match, strict=True))
    aliases = {term.name for term, _ in matched if isinstance(term, Apply)}
    variables = {
        bound_name(term) or at: entry
        for at, (term, entry) in enumerate(matched)
        if isinstance(entry, TensorType) and bound_name(term) not in aliases - {None}
    }
    builder = Builder(variables.values())
    named = {name: value for value, name in enumerate(variables)}
    # An alias may be used before the term that it names, so operands are built on demand.
    stack: list[int] = []
    operands: list[list[int]] = []
    for at, (term, _) in enumerate(matched):
        operands.append([stack.pop() for _ in operands_of(term)][::-1])
        stack.append(at)
    places = {
        bound_name(t) or at: at for at, (t, e) in enumerate(matched) if isinstance(e, Operation)
    }

    def left(at: int) -> int:
        if (name := bound_name(matched[at][0]) or at) not in named:
            entry = match[places[name]]
            assert isinstance(entry, Operation)
            inputs = tuple(map(left, operands[places[name]]))
            named[name] = builder.append(entry.op, inputs, entry.attrs)
        return named[name]

    def right(term: Term, built: Iterator[tuple[Operation, Type]]) -> int:
        if isinstance(term, Variable):
            return named[term.name]
        inputs = tuple(right(operand, built) for operand in operands_of(term))
        (op, attrs), _ = next(built)
        value = builder.append(op, inputs, attrs)
        if isinstance(term, Apply) and term.name:
            named[term.name] = value
        return value

    roots, values = list(map(left, stack)), tuple(map(left, range(len(matched))))
    lhs, built = builder.finish(roots), iter(answer or ())
    terms = () if answer is None else rewrite.rhs
    return Sides(lhs, builder.finish([right(term, built) for term in terms]), values)
