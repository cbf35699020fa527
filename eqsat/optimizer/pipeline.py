"""Optimizes a module, and reports on what that did."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

from eqsat.dsl.defaults import cache_parsed_rules, is_builtin
from eqsat.dsl.rule import Rule
from eqsat.extract.choices import cost_model, extractor_named
from eqsat.extract.models.base import CostModel
from eqsat.extract.models.custom import CustomCost
from eqsat.garbage import rare_collections
from eqsat.ir.module import Module
from eqsat.optimizer.answers import Answers
from eqsat.optimizer.assumptions import assumed_facts
from eqsat.optimizer.budget import Limits
from eqsat.optimizer.driver import Extraction, Optimizer, Saturations
from eqsat.optimizer.egraph.derivation import rules_used
from eqsat.optimizer.report import Report, RuleUse
from eqsat.optimizer.result import Result


@rare_collections()
def optimize_module(
    module: Module,
    rules: Iterable[Rule],
    cost: object,
    extractor: object,
    fast_math: bool,
    limits: Limits,
    assume: Sequence[tuple[int, str]] = (),
) -> Result:
    """`assume` has facts about the entry function's arguments, each with its position."""
    rules = list(rules)
    start = time.monotonic()
    model, method = cost_model(cost), extractor_named(extractor)
    saturations = Saturations(rules, fast_math, limits)
    optimizer = Optimizer(saturations, model, method, _may_be_selective(saturations, model))
    before = [function.body for function in module.functions]
    given = assumed_facts(assume, module.entry.body.parameters, rules) if assume else ()
    after = [
        optimizer.optimized(function.body, given if given and function is module.entry else ())
        for function in module.functions
    ]
    cache_parsed_rules()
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
        rules=_rule_uses(optimizer, saturations.answers),
        given_up=tuple(sorted({name for run in runs for name in run.given_up})),
        _derive=partial(_rules_used, optimizer.applied, optimizer.extractions),
    )
    functions = tuple(
        replace(f, body=body) for f, body in zip(module.functions, after, strict=True)
    )
    entry = next((f for f in module.functions if f.name == "main"), module.functions[0])
    optimized = replace(module, functions=functions)
    return Result(optimized, report, partial(saturations.whole, entry.body, given))


def _may_be_selective(saturations: Saturations, model: CostModel) -> bool:
    """A user's rule is tried everywhere, and a user's cost model may value anything."""
    has_own_rules = any(not is_builtin(rule) for rule in saturations.rules)
    return not (saturations.limits.is_exhaustive or has_own_rules or isinstance(model, CustomCost))


def _rule_uses(optimizer: Optimizer, answers: Answers) -> dict[str, RuleUse]:
    runs = [extraction.run for extraction in optimizer.extractions]
    applied = sum((run.applied for run in runs), optimizer.applied)
    held_back = sum((run.held_back for run in runs), Counter[str]())
    return {
        name: RuleUse(applied[name], held_back[name], answers.skipped[name], answers.seconds[name])
        for name in sorted({*applied, *held_back, *answers.skipped})
    }


def _rules_used(direct: Counter[str], extractions: list[Extraction]) -> dict[str, int]:
    return dict(direct + Counter(rules_used((each.run, each.chosen) for each in extractions)))
