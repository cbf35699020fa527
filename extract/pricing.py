"""Prices a snapshot's e-nodes to make a `Problem`, and turns a `Choice` back into a region."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

from eqsat.extract.approximations import keep_exact
from eqsat.extract.models.base import CostModel
from eqsat.extract.models.trip_counts import known_runs
from eqsat.extract.solvers.greedy import tree
from eqsat.extract.solvers.problem import LARGEST_COST, Choice, Option, Problem
from eqsat.ir.builder import Builder
from eqsat.ir.effects import unchained
from eqsat.ir.graph import Node, Region
from eqsat.ir.snapshot import Snapshot
from eqsat.ir.types import Array, Kind


@dataclass(frozen=True)
class Priced:
    snapshot: Snapshot
    model: CostModel
    problem: Problem

    @staticmethod
    def of(snapshot: Snapshot, model: CostModel) -> Priced:
        snapshot = keep_exact(snapshot)
        costs: dict[object, float] = {}  # Most e-nodes differ from another only in their operands.

        def price(node: Node) -> float:
            types = snapshot.operand_types(node)
            operands = node.operands
            key = node.op, node.attrs, types, len(set(operands))  # A Aᵀ costs less than A Bᵀ
            if node.op == "effect":
                node = node.attrs["node"]
                types, operands = types[: len(node.operands)], operands[: len(node.operands)]
            if (cost := costs.get(key)) is None:
                cost = costs[key] = model.node_cost(node, types)
            if node.attrs.regions:
                known = [_scalar(snapshot.classes[operand]) for operand in operands]
                cost += model.bodies_cost(node, known_runs(node, types, known))
            return cost

        prices = [list(map(price, nodes)) for nodes in snapshot.classes]
        # Solvers need finite costs, so infinity becomes twice the sum of all the others.
        finite = sum(abs(cost) for each in prices for cost in each if cost < math.inf)
        most = min(2 * finite or 1.0, LARGEST_COST)
        classes = [
            [
                Option(min(max(cost, -most), most), tuple(dict.fromkeys(node.operands)))
                for node, cost in zip(*pair, strict=True)
            ]
            for pair in zip(snapshot.classes, prices, strict=True)
        ]
        return Priced(snapshot, model, Problem(classes, snapshot.roots))

    def input_choice(self) -> Choice:
        """The choice that reproduces the input. It is arbitrary in all other e-classes."""
        own = {node for _, node in self.snapshot.origin}
        classes = [
            [Option(node not in own, option.children) for node, option in zip(*pair, strict=True)]
            for pair in zip(self.snapshot.classes, self.problem.classes, strict=True)
        ]
        return tree(Problem(classes, self.problem.roots))

    def region(self, choice: Choice) -> Region:
        """The chosen program, with effects chained. Ops of the input keep their order."""
        used = set(self.problem.used(choice))
        starts = [eclass for eclass, _ in self.snapshot.origin if eclass in used]
        builder = Builder(self.snapshot.parameters)
        values: dict[int, int] = {}
        for eclass in self.problem.children_first(choice, [*starts, *self.problem.roots]):
            node = self.snapshot.classes[eclass][choice[eclass]]
            is_given = node.op == "parameter"
            values[eclass] = node.attrs["index"] if is_given else builder.copy_mapped(node, values)
        return builder.finish(values[root] for root in self.problem.roots)

    def program_cost(self, choice: Choice) -> float:
        return self.model.program_cost(unchained(self.region(choice)))


def _scalar(eclass: Sequence[Node]) -> Array | None:
    """The value of an e-class that is a constant integer or predicate, such as a loop's bound."""
    for node in eclass:
        if node.op == "constant" and not node.tensor.shape and node.tensor.dtype.kind in Kind.BITS:
            data: Array = node.attrs["value"].data
            return data
    return None
