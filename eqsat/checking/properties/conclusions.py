"""Judges a fact at some arguments: whether the value of its pattern has the concluded property.

An exact fact is tested on the interpreter's value. Under fast math the value may miss the property
by as much as rounding noise moves it.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from eqsat.checking.comparison import Verdict
from eqsat.checking.properties.meaning import meaning
from eqsat.checking.properties.membership import tested
from eqsat.checking.rounding.evaluation import (
    MARGIN,
    Values,
    as_reals,
    disturbed,
    is_inexact,
    is_short,
    noisy_reals,
    run,
    widened,
)
from eqsat.checking.rounding.promises import stays_real
from eqsat.dsl.properties import Fact
from eqsat.ir.builder import Builder
from eqsat.ir.graph import Node, Region
from eqsat.ir.types import Array

_NOISY_RUNS = 8
_SINGULAR = 1e-12  # the reciprocal condition number


def judge(lhs: Region, fact: Fact, arguments: Sequence[Array], fast_math: bool) -> Verdict:
    with np.errstate(all="ignore"):
        return _Conclusion(lhs, fact, arguments, fast_math).verdict()


def with_meaning(lhs: Region, fact: Fact) -> Region:
    """The nodes of `lhs`, and then those of the fact's `means`, if it has one."""
    if not fact.property.declaration.meaning:
        return lhs
    builder = Builder(lhs.parameters)
    for node in lhs.nodes[len(lhs.parameters) :]:
        builder.append(node.op, node.operands, node.attrs)
    return builder.finish(builder.inline(meaning(fact, lhs.result_types[0]), lhs.results))


class _Conclusion:
    def __init__(
        self, lhs: Region, fact: Fact, arguments: Sequence[Array], fast_math: bool
    ) -> None:
        self.lhs, self.fact, self.arguments, self.fast_math = lhs, fact, arguments, fast_math
        self.region = with_meaning(lhs, fact)
        self.values = run(self.region.nodes, arguments)
        self.has_meaning = bool(fact.property.declaration.meaning)
        # Only on short numbers does a tie, or a singular matrix, owe nothing to rounding.
        inputs = (x for x, node in zip(self.values, lhs.nodes, strict=False) if not node.operands)
        self.is_plain = all((is_short(x) & (abs(widened(x)) <= 16)).all() for x in inputs)

    def verdict(self) -> Verdict:
        x, left = self.values[self.lhs.results[0]], len(self.lhs.nodes)
        is_narrow = is_inexact(x) and self.lhs.result_types[0].dtype.real.bits < 64
        holds = self.holds(self.values, 0.0, is_strict=not (self.fast_math and is_narrow))
        if holds.all() and (self.has_meaning or not (self.fast_math and self.is_plain)):
            return Verdict.AGREE if x.size else Verdict.UNDECIDED
        if not self.fast_math:
            return Verdict.DIFFER
        if not (np.isfinite(x).all() and stays_real(self.lhs.nodes, self.values[:left], left)):
            return Verdict.UNDECIDED
        return Verdict.AGREE if self.holds_up_to_rounding(holds) else Verdict.DIFFER

    def holds(self, values: Values, radius: Array | float, is_strict: bool) -> Array:
        result: Array = values[self.region.results[0]]
        if self.has_meaning:
            return result
        least = _SINGULAR if is_strict and self.is_plain else -1
        return tested(self.fact, result, self.lhs.result_types[0].dtype, radius, least)

    def holds_up_to_rounding(self, holds: Array) -> bool:
        nodes, rng = self.region.nodes, np.random.default_rng(0)
        arguments = list(map(widened, self.arguments))
        reals = run(nodes, arguments, as_reals(nodes))
        if self.holds(reals, 0.0, is_strict=True).all():
            return True
        radii: Values = [0.0] * len(nodes)
        for _ in range(_NOISY_RUNS):
            # An argument that is not short may have its premises only up to rounding.
            moved = [
                np.where(is_short(x), x, disturbed(x, type.dtype, rng))
                for x, type in zip(arguments, self.lhs.parameters, strict=True)
            ]
            noisy = run(nodes, moved, noisy_reals(nodes, rng, is_narrow=not self.is_plain))
            for at, (x, y) in enumerate(zip(reals, noisy, strict=True)):
                if not isinstance(x, list) and is_inexact(x):
                    radii[at] = np.fmax(radii[at], MARGIN * abs(x - y))
        if not self.has_meaning:
            return bool(self.holds(reals, radii[self.region.results[0]], is_strict=True).all())
        for outcome in [None] if self.is_plain else [None, False, True]:
            holds = holds | self.with_near_ties_as(outcome, reals, radii)
        return bool(holds.all())

    def with_near_ties_as(self, outcome: bool | None, reals: Values, radii: Values) -> Array:
        """The meaning, where operands within rounding compare as `outcome`, or else as equals."""
        nodes = self.region.nodes
        exactly = as_reals(nodes)

        def step(node: Node, operands: list[Array]) -> Any:
            if node.op != "compare" or not is_inexact(operands[0]):
                return exactly(node, operands)
            (x, y), radius = operands, sum(radii[at] for at in node.operands)
            tie = exactly(node, [y, y]) if outcome is None else outcome
            return np.where(abs(x - y) < radius, tie, exactly(node, operands))

        return np.asarray(run(nodes, reals[: len(self.lhs.nodes)], step)[self.region.results[0]])
