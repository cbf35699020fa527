"""The optimizer's passes. `Optimizer.optimized` lists them in order."""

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
from eqsat.optimizer.infinities import multiplies_sum_by_infinity
from eqsat.optimizer.partition.parts import improved_in_parts, is_large
from eqsat.progress import report_progress, step_of


class Saturations:
    """A cache of saturated e-graphs by region, which cost models and extractors can share."""

    def __init__(self, rules: Iterable[Rule], fast_math: bool, limits: Limits) -> None:
        self.seconds = 0.0
        self._rules = [rule for rule in distinct(rules) if fast_math or not rule.requires_fast_math]
        self._limits = limits
        self._runs: dict[Region, Saturation] = {}

    def deadline(self) -> float:
        """The `time.monotonic` reading at which work that starts now must stop."""
        seconds = self._limits.seconds
        return math.inf if seconds is None else time.monotonic() + seconds

    def of(self, region: Region, deadline: float) -> Saturation:
        if region not in self._runs:
            start = time.perf_counter()
            rules = self._rules_for(region)
            self._runs[region] = saturate(chained(region), rules, self._limits, deadline)
            self.seconds += time.perf_counter() - start
        return self._runs[region]

    def _rules_for(self, region: Region) -> list[Rule]:
        exact = [rule for rule in self._rules if not rule.requires_fast_math]
        if len(exact) == len(self._rules) or multiplies_sum_by_infinity(region):
            return exact
        return self._rules

    def whole(self, body: Region) -> Snapshot:
        """One e-graph of a body's top level. A partitioned body has to be saturated anew."""
        return self.of(simplified(body), self.deadline()).snapshot


class Extraction(NamedTuple):
    run: Saturation
    solution: Solution
    chosen: Region  # with its effects chained


class Optimizer:
    """Runs the passes on function bodies. Past the deadline, it saturates no more regions."""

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
        """The cheapest equivalent found for a function's body. The passes, in order:

        1. Control-flow simplification, with CSE and dead-code elimination. It comes first because
           inlining branches and hoisting invariants bring ops into one region, where rules see
           them.
        2. Partitioning cuts a large region into parts, which bounds the size of each e-graph.
        3. Equality saturation applies the rules to the region, or to each part.
        4. Extraction picks the cheapest program of that e-graph, or else keeps its input.
        5. Steps 1 to 5 run on each nested body. They follow the enclosing region, so that no time
           goes to a body that extraction has dropped.
        6. Control-flow simplification runs again, since rules may have folded a predicate or made a
           value loop-invariant.
        7. The verifier checks the result. The input is kept if it is cheaper as a whole, since each
           step above saw only a piece of it.
        """
        result = simplified(self._optimized_region(body))
        report_progress("checking the result", 0.0)
        verify(result)
        return min(result, body, key=self._model.program_cost)

    def _optimized_region(self, region: Region) -> Region:
        """Steps 1 to 5, memoized so that equal bodies are optimized once."""
        if region not in self._done:
            start = simplified(region)
            if is_large(start):
                outer, self.is_cut = improved_in_parts(start, self._saturate_and_extract), True
            else:
                outer = self._saturate_and_extract(start)
            inner = dict.fromkeys(outer.inner_regions(), outer)
            for number, body in enumerate(inner):
                with step_of("optimizing loops and branches", number, len(inner)):
                    inner[body] = self._optimized_region(body)
            nodes = (n.with_regions(map(inner.__getitem__, n.attrs.regions)) for n in outer.nodes)
            self._done[region] = replace(outer, nodes=tuple(nodes)) if inner else outer
        return self._done[region]

    def _saturate_and_extract(self, region: Region) -> Region:
        """Steps 3 and 4."""
        if self._is_late():
            return region
        run = self._saturations.of(region, self._deadline)
        report_progress("extracting", 0.0)
        priced = Priced.of(run.snapshot, self._model)
        solution = self._method.choose(priced, self._deadline)
        chosen = priced.region(solution.choice)
        self.extractions.append(Extraction(run, solution, chosen))
        self._reasons.add(run.stop_reason)
        self._is_late()  # records the time limit if it cut the extraction short
        return min(unchained(chosen), region, key=self._model.program_cost)

    def _is_late(self) -> bool:
        if is_late := time.monotonic() >= self._deadline:
            self._reasons.add(StopReason.TIME_LIMIT)
        return is_late
