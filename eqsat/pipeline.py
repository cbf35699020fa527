"""Optimizes a module: each body is saturated and extracted on its own, the innermost first."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import TypeVar

from eqsat.budget import Limits, StopReason
from eqsat.dsl.library import distinct
from eqsat.dsl.rule import Rule
from eqsat.egraph.scheduler import Saturation, saturate
from eqsat.errors import Error, suggest
from eqsat.extract.cost import CostModel
from eqsat.extract.cpu import CpuCost
from eqsat.extract.selection import extract_greedy
from eqsat.ir.graph import Attrs, Node, Region
from eqsat.ir.redundancy import without_redundancy
from eqsat.ir.snapshot import Snapshot
from eqsat.ir.verify import verify
from eqsat.mlir.module import Module
from eqsat.report import Report

Extractor = Callable[[Snapshot, CostModel], Region]
T = TypeVar("T")

COST_MODELS: dict[str, Callable[[], CostModel]] = {"cpu": CpuCost}
EXTRACTORS: dict[str, Extractor] = {"auto": extract_greedy, "greedy": extract_greedy}


@dataclass(frozen=True)
class Result:
    module: Module
    report: Report
    egraph: Snapshot  # of the entry function's top level


def optimize_module(
    module: Module,
    rules: Iterable[Rule],
    cost: str,
    extractor: str,
    fast_math: bool,
    limits: Limits,
) -> Result:
    start = time.monotonic()
    optimizer = _Optimizer(
        [rule for rule in distinct(rules) if fast_math or not rule.requires_fast_math],
        _named("cost model", cost, COST_MODELS)(),
        _named("extractor", extractor, EXTRACTORS),
        limits,
        None if limits.seconds is None else start + limits.seconds,
    )
    before = [function.body for function in module.functions]
    after = [optimizer.optimize(body) for body in before]
    for body in after:
        verify(body)
    runs = [run for _, run in optimizer.done.values()]
    report = Report(
        stop_reason=max((run.stop_reason for run in runs), key=list(StopReason).index),
        rounds=max(run.rounds for run in runs),
        eclasses=sum(len(run.snapshot.classes) for run in runs),
        enodes=sum(run.snapshot.node_count for run in runs),
        ops_before=sum(body.op_count for body in before),
        ops_after=sum(body.op_count for body in after),
        cost_before=sum(map(optimizer.model.program_cost, before)),
        cost_after=sum(map(optimizer.model.program_cost, after)),
        seconds=time.monotonic() - start,
        applied=_totals(run.applied for run in runs),
        skipped=_totals(run.skipped for run in runs),
    )
    functions = tuple(
        replace(f, body=body) for f, body in zip(module.functions, after, strict=True)
    )
    entry = next((f for f in module.functions if f.name == "main"), module.functions[0])
    egraph = optimizer.done[entry.body][1].snapshot
    return Result(replace(module, functions=functions), report, egraph)


def _named(kind: str, name: str, known: Mapping[str, T]) -> T:
    if not isinstance(name, str) or name not in known:
        hint = suggest(str(name), list(known)) or f"; choose from {', '.join(known)}"
        raise Error(f"unknown {kind} {name!r}{hint}")
    return known[name]


def _totals(counts: Iterable[Counter[str]]) -> dict[str, int]:
    return dict(sorted(sum(counts, Counter[str]()).items()))


class _Optimizer:
    def __init__(
        self,
        rules: list[Rule],
        model: CostModel,
        extractor: Extractor,
        limits: Limits,
        deadline: float | None,
    ) -> None:
        self.rules = rules
        self.model = model
        self.extractor = extractor
        self.limits = limits
        self.deadline = deadline
        self.done: dict[Region, tuple[Region, Saturation]] = {}  # equal bodies are solved once

    def optimize(self, region: Region) -> Region:
        if region not in self.done:
            live = without_redundancy(region)
            start = replace(live, nodes=tuple(map(self._with_optimized_regions, live.nodes)))
            run = saturate(start, self.rules, self.limits, self.deadline)
            extracted = self.extractor(run.snapshot, self.model)
            self.done[region] = min(extracted, start, key=self.model.program_cost), run
        return self.done[region][0]

    def _with_optimized_regions(self, node: Node) -> Node:
        if not node.attrs.regions:
            return node
        regions = tuple(map(self.optimize, node.attrs.regions))
        return replace(node, attrs=Attrs({**node.attrs, "regions": regions}))
