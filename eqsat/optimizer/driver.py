"""Saturates and extracts each function, each part of a large one, and each body inside."""

from __future__ import annotations

import math
import time
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from eqsat.dsl.library import distinct
from eqsat.dsl.rule import Rule
from eqsat.extract.extractors import Method
from eqsat.extract.models.base import CostModel
from eqsat.extract.pricing import Priced
from eqsat.extract.solvers.problem import Solution
from eqsat.ir.effects import chained, unchained
from eqsat.ir.graph import Region
from eqsat.ir.snapshot import Snapshot
from eqsat.ir.verify import verify
from eqsat.optimizer.budget import Limits, StopReason
from eqsat.optimizer.control_flow.simplify import simplified
from eqsat.optimizer.egraph.scheduler import Saturation, saturate
from eqsat.optimizer.partition.parts import improved_in_parts, is_large
from eqsat.progress import report_progress, step_of


class Saturations:
    """Equal regions share one e-graph, from which any cost model and extractor can choose."""

    def __init__(self, rules: Iterable[Rule], fast_math: bool, limits: Limits) -> None:
        self.seconds = 0.0
        self._rules = [rule for rule in distinct(rules) if fast_math or not rule.requires_fast_math]
        self._limits = limits
        self._runs: dict[Region, Saturation] = {}

    def deadline(self) -> float:
        """For work that starts now, as a reading of `time.monotonic`."""
        seconds = self._limits.seconds
        return math.inf if seconds is None else time.monotonic() + seconds

    def of(self, region: Region, deadline: float) -> Saturation:
        if region not in self._runs:
            start = time.perf_counter()
            self._runs[region] = saturate(chained(region), self._rules, self._limits, deadline)
            self.seconds += time.perf_counter() - start
        return self._runs[region]

    def whole(self, body: Region) -> Snapshot:
        """One e-graph of the top level. For a body that is cut into parts, this is new work."""
        return self.of(simplified(body), self.deadline()).snapshot


class Extraction(NamedTuple):
    run: Saturation
    solution: Solution
    chosen: Region  # with its effects chained


class Optimizer:
    """Once its time is up, it leaves the rest of the program as it is."""

    def __init__(self, saturations: Saturations, model: CostModel, method: Method) -> None:
        self.extractions: list[Extraction] = []
        self.is_cut = False  # if so, the solutions are about parts and not the program
        self._saturations = saturations
        self._model = model
        self._method = method
        self._deadline = saturations.deadline()
        self._reasons = {StopReason.SATURATED}
        self._done: dict[Region, Region] = {}

    @property
    def stop_reason(self) -> StopReason:
        return StopReason.gravest(self._reasons)

    def optimized(self, body: Region) -> Region:
        # Rules may have found a predicate's value, or made a new invariant.
        result = simplified(self._with_inner_bodies(body))
        report_progress("checking the result", 0.0)
        verify(result)
        return min(result, body, key=self._model.program_cost)

    def _with_inner_bodies(self, region: Region) -> Region:
        if region not in self._done:
            start = simplified(region)
            if is_large(start):
                outer, self.is_cut = improved_in_parts(start, self._cheapest), True
            else:
                outer = self._cheapest(start)
            inner = dict.fromkeys(outer.inner_regions(), outer)
            for number, body in enumerate(inner):
                with step_of("optimizing loops and branches", number, len(inner)):
                    inner[body] = self._with_inner_bodies(body)
            nodes = (n.with_regions(map(inner.__getitem__, n.attrs.regions)) for n in outer.nodes)
            self._done[region] = replace(outer, nodes=tuple(nodes)) if inner else outer
        return self._done[region]

    def _cheapest(self, region: Region) -> Region:
        if self._is_late():
            return region
        run = self._saturations.of(region, self._deadline)
        report_progress("extracting", 0.0)
        priced = Priced.of(run.snapshot, self._model)
        solution = self._method.choose(priced, self._deadline)
        chosen = priced.region(solution.choice)
        self.extractions.append(Extraction(run, solution, chosen))
        self._reasons.add(run.stop_reason)
        self._is_late()  # in which case the extraction was cut short
        return min(unchained(chosen), region, key=self._model.program_cost)

    def _is_late(self) -> bool:
        if is_late := time.monotonic() >= self._deadline:
            self._reasons.add(StopReason.TIME_LIMIT)
        return is_late
