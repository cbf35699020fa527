"""The optimizer's passes. `Optimizer.optimized` lists them in order."""

from __future__ import annotations

import math
import time
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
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
from eqsat.optimizer.answers import Answers
from eqsat.optimizer.assumptions import about, within
from eqsat.optimizer.budget import Limits, StopReason
from eqsat.optimizer.control_flow.simplify import simplified
from eqsat.optimizer.dense_work import is_mostly_dense
from eqsat.optimizer.effort import Hotspots, Patience, most_work
from eqsat.optimizer.egraph.scheduler import Assumptions, Recipe, Reviewer, Saturation, saturate
from eqsat.optimizer.greedy.simplifier import Simplifier
from eqsat.optimizer.greedy.strength import StrengthReducer, has_slow_op_with_constant
from eqsat.optimizer.infinities import multiplies_sum_by_infinity
from eqsat.optimizer.invariant_matrices import loops_with_matrices
from eqsat.optimizer.nans import RULES_WITHOUT_NAN, may_compare_nan
from eqsat.optimizer.offers.catalog import offered, with_siblings_batched
from eqsat.optimizer.partition.parts import improved_in_parts, is_large
from eqsat.progress import report_progress, step_of


class Saturations:
    """Saturates regions. Those that no cost model has stopped early are cached, and shared."""

    def __init__(self, rules: Iterable[Rule], fast_math: bool, limits: Limits) -> None:
        self.seconds = 0.0
        self.rules = [rule for rule in distinct(rules) if fast_math or not rule.requires_fast_math]
        self.fast_math = fast_math
        self.limits = limits
        self.answers = Answers()
        self._runs: dict[tuple[Region, Assumptions], Saturation] = {}

    def deadline(self) -> float:
        """The `time.monotonic` reading at which work that starts now must stop."""
        seconds = self.limits.seconds
        return math.inf if seconds is None else time.monotonic() + seconds

    def recipe(self, region: Region, given: Assumptions) -> Recipe:
        work = math.inf if self.limits.is_exhaustive else most_work(region)
        rules, region = self.rules_for(region), chained(region)
        return Recipe(region, rules, self.limits, work, given, *offered(region, rules))

    def of(self, recipe: Recipe, deadline: float, reviewer: Reviewer | None = None) -> Saturation:
        if (run := self._runs.get(key := (recipe.region, recipe.given))) is None:
            start = time.perf_counter()
            run = saturate(recipe, self.answers, deadline, reviewer)
            if run.stop_reason is not StopReason.NO_GAIN:
                self._runs[key] = run
            self.seconds += time.perf_counter() - start
        return run

    def rules_for(self, region: Region) -> list[Rule]:
        exact = [rule for rule in self.rules if not rule.requires_fast_math]
        if len(exact) == len(self.rules) or multiplies_sum_by_infinity(region):
            return exact
        if may_compare_nan(region):
            return [rule for rule in self.rules if rule.name not in RULES_WITHOUT_NAN]
        return self.rules

    def whole(self, body: Region, given: Assumptions = ()) -> Snapshot:
        """One e-graph of a body's top level. A partitioned body has to be saturated anew."""
        return self.of(self.recipe(simplified(body), given), self.deadline()).snapshot


class Extraction(NamedTuple):
    run: Saturation
    solution: Solution
    chosen: Region  # with its effects chained


class Optimizer:
    """Runs the passes on function bodies. Past the deadline, it saturates no more regions."""

    def __init__(
        self, saturations: Saturations, model: CostModel, method: Method, is_selective: bool = False
    ) -> None:
        """A selective optimizer saturates only where, and for as long as, it expects a gain."""
        self.extractions: list[Extraction] = []
        self.applied = Counter[str]()  # the rules that changed the program outside an e-graph
        self.is_cut = False  # if so, the solutions are about parts and not the program
        self._simplifier = Simplifier(saturations.rules, saturations.answers)
        self._reducer = StrengthReducer(saturations.rules, saturations.answers)
        self._saturations = saturations
        self._model = model
        self._method = method
        self._deadline = saturations.deadline()
        self._reasons = {StopReason.SATURATED}
        self._is_selective = is_selective
        # The large gains, and those that span a whole function, mostly need fast math.
        self._is_frugal = is_selective and not saturations.fast_math
        self._hotspots: Hotspots | None = None
        self._done: dict[tuple[Region, Assumptions], Region] = {}
        self._simplified: dict[Region, Region] = {}

    @property
    def stop_reason(self) -> StopReason:
        return StopReason.gravest(self._reasons)

    def optimized(self, body: Region, given: Assumptions = ()) -> Region:
        """The cheapest equivalent found for a function's body. The passes, in order:

        1. Control-flow simplification, with CSE and dead-code elimination. It comes first because
           inlining branches and hoisting invariants bring ops into one region, where rules see
           them.
        2. If selective, the rules that only simplify run on every region, in linear time. What is
           left is weighed, to find the hotspots.
        3. Partitioning cuts a large region into parts, which bounds the size of each e-graph.
           Before that, an unrolled loop is batched where no e-graph would find it.
        4. Equality saturation applies the rules to each region or part, or to the hot ones. It
           starts from the input and from the equal forms that the builtins offer. The others get
           strength reduction instead.
        5. Extraction picks the cheapest program of that e-graph, or else keeps its input.
           Under fast math, a loop that multiplies or solves with a matrix made before it is then
           saturated together with the making of that matrix.
        6. Steps 3 to 6 run on each nested body. They follow the enclosing region, so that no time
           goes to a body that extraction has dropped.
        7. Control-flow simplification runs again, since rules may have folded a predicate or made a
           value loop-invariant.
        8. The verifier checks the result. The input is kept if it is cheaper as a whole, since each
           step above saw only a piece of it.
        """
        simplify = partial(simplified, done={})
        start = simplify(body)
        if self._is_selective and not self._is_late():
            report_progress("simplifying", 0.0)
            start = simplify(self._with_simplifying_rules(start))
            self._hotspots = Hotspots(start, self._model, self._saturations.fast_math)
        result = simplify(self._optimized_region(start, given))
        report_progress("checking the result", 0.0)
        verify(result)
        return min(result, body, key=self._model.program_cost)

    def _with_simplifying_rules(self, region: Region) -> Region:
        if region not in self._simplified:
            outer, used = self._simplifier.rewritten(region)
            self.applied.update(used)
            inner = {body: self._with_simplifying_rules(body) for body in outer.inner_regions()}
            self._simplified[region] = _with_bodies(outer, inner)
        return self._simplified[region]

    def _optimized_region(self, region: Region, given: Assumptions) -> Region:
        """Steps 3 to 6, memoized so that equal bodies are optimized once."""
        if (region, given) not in self._done:
            if self._hotspots and self._hotspots.is_negligible(region, with_bodies=True):
                outer = region
            elif is_large(outer := self._with_siblings_batched(region), self._is_frugal):
                known_about, self.is_cut = partial(about, given=given), True
                outer = improved_in_parts(outer, self._saturate_and_extract, known_about)
            else:
                outer = self._saturate_and_extract(outer, given)
            if self._saturations.fast_math:
                outer = self._with_matrices_rewritten_in_loops(outer, given)
            owners = [at for at, node in enumerate(outer.nodes) if node.attrs.regions]
            nodes = list(outer.nodes)
            for number, at in enumerate(owners):
                improve = partial(self._optimized_region, given=within(nodes[at], given))
                with step_of("optimizing loops and branches", number, len(owners)):
                    nodes[at] = nodes[at].with_regions(map(improve, nodes[at].attrs.regions))
            self._done[region, given] = replace(outer, nodes=tuple(nodes)) if owners else outer
        return self._done[region, given]

    def _with_siblings_batched(self, region: Region) -> Region:
        rules, cost = self._saturations.rules_for(region), self._model.program_cost
        batched, used = with_siblings_batched(region, rules, is_large(region, self._is_frugal))
        if not used or cost(batched) >= cost(region):
            return region
        self.applied.update(used)
        return batched

    def _with_matrices_rewritten_in_loops(self, region: Region, given: Assumptions) -> Region:
        """Saturates each loop's body together with the ops that make its invariant matrices."""
        cost, best = self._model.program_cost, region
        for loop in loops_with_matrices(region, given):
            if self._is_late():
                break
            recipe = self._saturations.recipe(loop.body, loop.given)
            has_offers = bool(recipe.equalities)
            patience = Patience(self._model, True, has_offers) if self._hotspots else None
            run = self._saturations.of(recipe, self._deadline, patience)
            priced = Priced.of(run.snapshot, self._model)
            choice = loop.cheapest(priced)
            candidate = loop.put_into(region, chosen := priced.region(choice))
            if cost(hoisted := simplified(candidate)) < cost(best):
                region, best = candidate, hoisted
                self.extractions.append(Extraction(run, Solution(choice), chosen))
        return best

    def _saturate_and_extract(self, region: Region, given: Assumptions) -> Region:
        """Steps 4 and 5."""
        if self._is_late():
            return region
        hotspots, model = self._hotspots, self._model
        recipe = self._saturations.recipe(region, given)
        # What is offered in place of a loop could save the time of its body.
        if hotspots and not hotspots.is_hot(region, with_bodies=bool(recipe.equalities)):
            if hotspots.is_negligible(region):
                return region
            return self._without_egraph(region)
        if self._is_frugal and not recipe.equalities and is_mostly_dense(region, model):
            return self._without_egraph(region)
        fast_math = self._saturations.fast_math
        patience = Patience(model, fast_math, bool(recipe.equalities)) if hotspots else None
        run = self._saturations.of(recipe, self._deadline, patience)
        report_progress("extracting", 0.0)
        priced = Priced.of(run.snapshot, self._model)
        solution = self._method.choose(priced, self._deadline, self._is_frugal)
        chosen = priced.region(solution.choice)
        self.extractions.append(Extraction(run, solution, chosen))
        self._reasons.add(run.stop_reason)
        self._is_late()  # records the time limit if it cut the extraction short
        best = min(unchained(chosen), region, key=model.program_cost)
        if hotspots:
            hotspots.record(region, model.program_cost(region), model.program_cost(best))
        return best

    def _without_egraph(self, region: Region) -> Region:
        self._reasons.add(StopReason.NO_GAIN)
        if not has_slow_op_with_constant(region):
            return region
        (reduced, used), cost = self._reducer.rewritten(region), self._model.program_cost
        if not used or cost(reduced) >= cost(region):
            return region
        self.applied.update(used)
        return reduced

    def _is_late(self) -> bool:
        if is_late := time.monotonic() >= self._deadline:
            self._reasons.add(StopReason.TIME_LIMIT)
        return is_late


def _with_bodies(region: Region, bodies: Mapping[Region, Region]) -> Region:
    if not bodies:
        return region
    nodes = (n.with_regions(map(bodies.__getitem__, n.attrs.regions)) for n in region.nodes)
    return replace(region, nodes=tuple(nodes))
