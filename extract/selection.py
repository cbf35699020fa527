"""Finds a few good programs in a snapshot, and picks the one that is cheapest as a whole."""

from __future__ import annotations

from eqsat.extract.cost import CostModel
from eqsat.extract.greedy import greedy
from eqsat.extract.local_search import improve
from eqsat.extract.problem import build_region, input_choice, price
from eqsat.ir.graph import Region
from eqsat.ir.snapshot import Snapshot


def extract_greedy(snapshot: Snapshot, model: CostModel) -> Region:
    problem = price(snapshot, model)
    bottom_up = greedy(problem)
    starts = [input_choice(snapshot, bottom_up), bottom_up]
    choices = dict.fromkeys(map(tuple, [*(improve(problem, start) for start in starts), *starts]))
    candidates = (build_region(snapshot, problem, list(choice)) for choice in choices)
    return min(candidates, key=model.program_cost)
