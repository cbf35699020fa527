"""Optimizes a module, and reports on what that did."""

from __future__ import annotations

import time
from collections.abc import Iterable
from dataclasses import replace
from functools import partial

from eqsat.dsl.rule import Rule
from eqsat.extract.choices import cost_model, extractor_named
from eqsat.ir.module import Module
from eqsat.optimizer.budget import Limits
from eqsat.optimizer.driver import Optimizer, Saturations
from eqsat.optimizer.egraph.derivation import rules_used
from eqsat.optimizer.report import Report, totals
from eqsat.optimizer.result import Result


def optimize_module(
    module: Module,
    rules: Iterable[Rule],
    cost: object,
    extractor: object,
    fast_math: bool,
    limits: Limits,
) -> Result:
    start = time.monotonic()
    model, method = cost_model(cost), extractor_named(extractor)
    saturations = Saturations(rules, fast_math, limits)
    optimizer = Optimizer(saturations, model, method)
    before = [function.body for function in module.functions]
    after = list(map(optimizer.optimized, before))
    runs = [extraction.run for extraction in optimizer.extractions]
    report = Report(
        stop_reason=optimizer.stop_reason,
        rounds=max((run.rounds for run in runs), default=0),
        eclasses=sum(len(run.snapshot.classes) for run in runs),
        enodes=sum(run.snapshot.node_count for run in runs),
        ops_before=sum(body.op_count for body in before),
        ops_after=sum(body.op_count for body in after),
        cost_before=sum(map(model.program_cost, before)),
        cost_after=sum(map(model.program_cost, after)),
        seconds=time.monotonic() - start,
        rules=totals(item for run in runs for item in run.rules.items()),
        given_up=tuple(sorted({name for run in runs for name in run.given_up})),
        _derive=partial(rules_used, [(each.run, each.chosen) for each in optimizer.extractions]),
    )
    functions = tuple(
        replace(f, body=body) for f, body in zip(module.functions, after, strict=True)
    )
    entry = next((f for f in module.functions if f.name == "main"), module.functions[0])
    optimized = replace(module, functions=functions)
    return Result(optimized, report, partial(saturations.whole, entry.body))
