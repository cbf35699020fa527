"""Searches for arguments on which the premises of an instance hold.

A default property of a parameter is built in, by `structures.py`. Any other premise is met by
search: the parameters below it try a few structures, and the elements that break it are redrawn.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from eqsat.checking.arguments.values import Generator, cast, near
from eqsat.checking.properties.meaning import admits
from eqsat.checking.properties.membership import satisfied
from eqsat.checking.properties.structures import STRUCTURES, is_drawable, is_structure, structured
from eqsat.checking.rounding.evaluation import interpreted, run, widened
from eqsat.dsl.defaults import builtin_properties
from eqsat.dsl.properties import Fact
from eqsat.ir.graph import Region
from eqsat.ir.types import Array, DType, TensorType

_STARTS, _REPAIRS = 10, 12
VIEWS = {"transpose", "reshape", "slice", "reverse", "broadcast"}


class Premise(NamedTuple):
    value: int  # of the left side
    fact: Fact


Draw = Callable[[], list[Array]]


def satisfying(
    lhs: Region, premises: Sequence[Premise], draw: Draw, rng: Generator
) -> list[Array] | None:
    """Arguments like those of `draw` for which all premises hold, if some are found."""
    if not premises:
        return draw()
    search = _Search(lhs, premises, rng)
    with np.errstate(all="ignore"):
        return next(filter(_is_found, (search.attempt(draw, n) for n in range(_STARTS))), None)


def hold(lhs: Region, premises: Sequence[Premise], arguments: Sequence[Array]) -> bool:
    values = run(lhs.nodes, arguments) if premises else []
    return all(satisfied(fact, values[value]).all() for value, fact in premises)


def _is_found(arguments: list[Array] | None) -> bool:
    return arguments is not None


class _Search:
    def __init__(self, lhs: Region, premises: Sequence[Premise], rng: Generator) -> None:
        self.nodes = lhs.nodes[: max(len(lhs.parameters), 1 + max(p.value for p in premises))]
        self.count, self.premises, self.rng = len(lhs.parameters), premises, rng
        self.facts: dict[int, list[Fact]] = {}
        for value, fact in premises:
            self.facts.setdefault(value, []).append(fact)
        self.sought = [p for p in premises if p.value >= self.count or not is_structure(p.fact[0])]

    def attempt(self, draw: Draw, turn: int) -> list[Array] | None:
        arguments = draw()
        for premise in self.sought if turn else ():
            for at in self.sources(premise.value):
                arguments[at] = self.guess(arguments[at], premise.fact)
        for value in sorted(self.facts, reverse=True):
            self.impose(value, arguments)
        broken = self.broken(arguments)
        for _ in range(_REPAIRS):
            if not (repairable := [each for each in broken if each[0] in self.sought]):
                break
            changed = self.repaired(arguments, *repairable[0], draw())
            if _faults(after := self.broken(changed)) <= _faults(broken):
                arguments, broken = changed, after
        return None if broken else arguments

    def sources(self, value: int) -> list[int]:
        """The parameters that a value depends on."""
        below = {at for operand in self.nodes[value].operands for at in self.sources(operand)}
        return [value] if value < self.count else sorted(below)

    def impose(self, value: int, arguments: list[Array]) -> None:
        """Structures a parameter, or the elements that a view shows of one."""
        views, source = [], value
        while self.nodes[source].op in VIEWS:
            views.append(node := self.nodes[source])
            source = node.operands[0]
        if source >= self.count:
            return
        x = arguments[source].copy()
        places = np.arange(x.size).reshape(x.shape)
        for node in reversed(views):
            places = interpreted(node, [places])
        flat = x.reshape(-1)
        flat[places] = structured(np.asarray(flat[places]), self.facts[value], self.rng)
        arguments[source] = x

    def guess(self, x: Array, wanted: Fact) -> Array:
        """`x` with some structure, in the hope that a premise on it or on its readers follows."""
        rng, dtype = self.rng, DType.of(x)
        type = TensorType(x.shape, dtype)
        if (kind := rng.integers(6)) == 0 and x.ndim and x.size:
            axis, kind = rng.integers(x.ndim), rng.integers(3)
            sizes = abs(widened(x))
            shaped = np.sort(widened(x), axis), sizes / sizes.sum(axis, keepdims=True), x.flat[0]
            return cast(np.broadcast_to(shaped[kind], x.shape), dtype)
        facts = [wanted]
        if kind < 3 or not is_structure(wanted.property):
            known = (builtin_properties()[name] for name in STRUCTURES)
            facts = [Fact(property) for property in known if not property.bounds]
        facts = [f for f in facts if admits(f.property, type) and is_drawable(f, type)]
        return structured(x, [facts[rng.integers(len(facts))]], rng) if facts else x

    def broken(self, arguments: list[Array]) -> list[tuple[Premise, Array]]:
        values = run(self.nodes, arguments)
        masks = ((p, ~satisfied(p.fact, values[p.value])) for p in self.premises)
        return [(premise, mask) for premise, mask in masks if mask.any()]

    def repaired(
        self, arguments: list[Array], premise: Premise, mask: Array, fresh: list[Array]
    ) -> list[Array]:
        rng, changed = self.rng, list(arguments)
        numbers = [n for n in premise.fact.arguments if isinstance(n, int | float)]
        for at in self.sources(premise.value):
            x, dtype = arguments[at], DType.of(arguments[at])
            where = mask if mask.shape == x.shape else rng.random(x.shape) * x.size < 2
            edges = cast(
                near([0, 1, *numbers, *self.numbers(premise)])(rng, x.shape, dtype.real), dtype
            )
            changed[at] = np.where(where, np.where(rng.random(x.shape) < 0.5, edges, fresh[at]), x)
        return changed

    @staticmethod
    def numbers(premise: Premise) -> list[float]:
        meaning = premise.fact.property.declaration.meaning
        heads = (expr.head for expr in meaning.walk()) if meaning else ()
        return [sign * head for head in heads if isinstance(head, int | float) for sign in (1, -1)]


def _faults(broken: Sequence[tuple[Premise, Array]]) -> int:
    return sum(int(mask.sum()) for _, mask in broken)
