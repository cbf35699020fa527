"""Where saturation is worth its time, and for how long. All of it is decided by counts."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator

from eqsat.extract.models.base import CostModel
from eqsat.extract.models.trip_counts import body_runs
from eqsat.extract.pricing import Priced
from eqsat.extract.solvers.greedy import greedy
from eqsat.extract.solvers.local_search import improve, overlay
from eqsat.ir.graph import Region
from eqsat.ir.snapshot import Snapshot

# In the scheduler's units of work, which are about microseconds.
_PATIENCE, _FAST_MATH_PATIENCE = 100_000, 400_000
_MOST_WORK, _MOST_WORK_PER_OP = 1_500_000, 2_000
_NOTABLE_GAIN = 0.03  # of the input's cost
_LARGE_GAIN = 0.3  # of the cost that is left
# Shares of the whole program's cost.
_LOWEST_BAR, _HIGHEST_BAR = 0.01, 0.16
_OPS_PER_EGRAPH = 128  # in a longer program the first bar is lower, since every part is small


def most_work(region: Region) -> float:
    """The bound on one e-graph's work, whatever it gains."""
    return _MOST_WORK + _MOST_WORK_PER_OP * len(region.nodes)


class Hotspots:
    """Picks the regions and parts that get an e-graph: those with a large share of the cost.

    Ops are weighed by kind, which is their name, attributes and operand types. So one of seventy
    equal layers weighs as much as all seventy, which its e-graph serves. An e-graph that gains
    nothing raises the share that the next must have, and discounts its own kinds.
    """

    def __init__(self, body: Region, model: CostModel, fast_math: bool) -> None:
        self._raise = 2 if fast_math else 4  # exact rules seldom find much where they found nothing
        self._weights: defaultdict[Hashable, float] = defaultdict(float)
        runs, regions = {body: 1.0}, [body]
        while regions:
            # The deepest first, so that a body is weighed after all the regions that run it.
            regions.sort(key=lambda region: region.depth)
            region = regions.pop()
            for node, kind in zip(region.nodes, _kinds(region), strict=True):
                self._weights[kind] += runs[region] * model.weight(node, region.operand_types(node))
            for node, times in body_runs(region):
                for inner, each in zip(node.attrs.regions, times, strict=True):
                    regions += [inner] * (inner not in runs)
                    runs[inner] = runs.get(inner, 0.0) + runs[region] * each
        self._total = sum(self._weights.values())
        self._bar = self._lowest = min(_LOWEST_BAR, _OPS_PER_EGRAPH / max(1, body.op_count))

    def share(self, region: Region, with_bodies: bool) -> float:
        regions = [region]
        for each in regions if with_bodies else ():
            regions += dict.fromkeys(each.inner_regions())
        kinds = dict.fromkeys(kind for each in regions for kind in _kinds(each))
        return sum(self._weights[kind] for kind in kinds) / self._total if self._total else 1.0

    def is_negligible(self, region: Region, with_bodies: bool = False) -> bool:
        return self.share(region, with_bodies) < self._lowest

    def is_hot(self, region: Region, with_bodies: bool = False) -> bool:
        return self.share(region, with_bodies) >= self._bar

    def record(self, region: Region, cost_before: float, cost_after: float) -> None:
        if cost_after < (1 - _NOTABLE_GAIN) * cost_before:
            self._bar = self._lowest
            return
        self._bar = min(self._raise * self._bar, _HIGHEST_BAR)
        for kind in dict.fromkeys(_kinds(region)):
            self._weights[kind] /= 4


def _kinds(region: Region) -> Iterator[Hashable]:
    return ((node.op, node.attrs, region.operand_types(node)) for node in region.nodes)


class Patience:
    """Stops saturation once its rounds no longer lower the cost.

    A gain may lie several steps uphill, so the e-graph is first priced after a fixed amount of
    work, which is more than small programs take in all. Each good gain doubles the allowance.
    """

    def __init__(self, model: CostModel, fast_math: bool, has_offers: bool) -> None:
        self._model = model
        self._has_offers = has_offers
        self._allowance: float = _FAST_MATH_PATIENCE if fast_math else _PATIENCE
        self._cost: float | None = None

    def __call__(self, work: float, snapshot: Callable[[], Snapshot]) -> bool:
        if self._has_offers and self._cost is None:
            _, self._cost = self._costs(snapshot())  # what was offered is no gain of the rounds
        if work <= self._allowance:
            return True
        given, best = self._costs(snapshot())
        before, self._cost = given if self._cost is None else self._cost, best
        self._allowance = 2 * work
        return before - best > min(_NOTABLE_GAIN * given, _LARGE_GAIN * before)

    def _costs(self, snapshot: Snapshot) -> tuple[float, float]:
        """Those of the input, and of the cheapest program that a quick search finds."""
        priced = Priced.of(snapshot, self._model)
        problem, given = priced.problem, priced.input_choice()
        best = improve(problem, overlay(problem, given, greedy(problem)))
        return problem.cost(given), problem.cost(best)
