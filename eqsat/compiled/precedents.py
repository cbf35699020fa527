"""Optimizes a program at a new size with only the rules that gave its result at an earlier one.

Most of the optimizer's time goes to rules that lead nowhere, and which those are depends on the
graph far more than on its sizes. The rules are still matched and checked anew, so the result is
valid whatever the sizes are. If they gained next to nothing, the new size is not optimized.
"""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from eqsat.compiled.options import Options
from eqsat.compiled.stages import cached_optimization, optimized
from eqsat.ir.graph import Region
from eqsat.ir.module import Module
from eqsat.ir.types import parts_of
from eqsat.optimizer.budget import Limits

if TYPE_CHECKING:
    from eqsat.dsl.rule import Rule
    from eqsat.optimizer.report import Report

FEWEST_OPS = 100  # a smaller program is optimized in full, which is quick
_MOST_PRECEDENTS = 4
_WORTHWHILE_GAIN = 0.05  # below it, optimizing takes hundreds of calls to pay for itself
_TOLERATED_LOSS = 0.03  # of the cost before, against the precedent's gain


class Precedents:
    """For one open program. The caller serializes its use."""

    def __init__(self, options: Options) -> None:
        self._options = options
        self._reports: dict[Hashable, Report] = {}

    def optimized(self, module: Module) -> Region:
        """The optimized body of the module's one function."""
        options, body = self._options, module.entry.body
        # What fast math gains does depend on sizes, and other options ask for a certain search.
        is_default = options.rules is None and options.limits == Limits() and not options.fast_math
        is_default &= not options.assume
        if not (is_default and options.is_reproducible and body.op_count >= FEWEST_OPS):
            return optimized(module, options).module.entry.body
        # The key omits the precedent, so that a later process may meet the sizes in any order.
        return cached_optimization(b"guided", [body], options, partial(self._guided, module))

    def _guided(self, module: Module) -> Region:
        outline = _outline(module.entry.body)
        if precedent := self._reports.get(outline):
            if _gain(precedent) < _WORTHWHILE_GAIN:
                return module.entry.body
            result = optimized(module, replace(self._options, rules=_rules_behind(precedent)))
            if _gain(result.report) >= _gain(precedent) - _TOLERATED_LOSS:
                return result.module.entry.body
        result = optimized(module, self._options)
        self._reports[outline] = result.report
        if len(self._reports) > _MOST_PRECEDENTS:
            del self._reports[next(iter(self._reports))]
        return result.module.entry.body


def _rules_behind(report: Report) -> list[Rule]:
    """The rules that it used, and the facts that they may ask for."""
    from eqsat.dsl.defaults import builtin_rules

    return [rule for rule in builtin_rules() if rule.name in report.used or rule._concluded]


def _gain(report: Report) -> float:
    return 1 - report.cost_after / report.cost_before if report.cost_before else 0.0


def _outline(region: Region) -> Hashable:
    """The graph with its types, where an extent is only 0, 1 or more."""
    return region.results, *(
        (
            node.op,
            node.operands,
            *((part.dtype, *(min(n, 2) for n in part.shape)) for part in parts_of(node.type)),
            *map(_outline, node.attrs.regions),
        )
        for node in region.nodes
    )
