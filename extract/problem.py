"""Extraction as a problem on numbers alone, and the way from a snapshot and back to a region."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from eqsat.extract.cost import CostModel
from eqsat.ir.builder import Builder
from eqsat.ir.graph import Region
from eqsat.ir.snapshot import Snapshot
from eqsat.ir.types import Ints

Choice: TypeAlias = list[int]  # for each e-class, the position of its chosen e-node


class Option(NamedTuple):
    cost: float
    children: Ints  # distinct e-classes


@dataclass(frozen=True)
class Problem:
    classes: Sequence[Sequence[Option]]
    roots: Ints

    def children_first(self, choice: Choice, starts: Iterable[int]) -> list[int]:
        """The e-classes that `starts` need under an acyclic choice."""
        order: list[int] = []
        seen: set[int] = set()
        stack = [(start, False) for start in starts][::-1]
        while stack:
            eclass, leaving = stack.pop()
            if leaving:
                order.append(eclass)
            elif eclass not in seen:
                seen.add(eclass)
                stack.append((eclass, True))
                children = self.classes[eclass][choice[eclass]].children
                stack += ((child, False) for child in reversed(children))
        return order

    def cost(self, choice: Choice) -> float:
        """Each e-node that the roots need, counted once."""
        needed = self.children_first(choice, self.roots)
        return sum(self.classes[eclass][choice[eclass]].cost for eclass in needed)


def price(snapshot: Snapshot, model: CostModel) -> Problem:
    classes = [
        [
            Option(model.node_cost(n, snapshot.operand_types(n)), tuple(dict.fromkeys(n.operands)))
            for n in nodes
        ]
        for nodes in snapshot.classes
    ]
    return Problem(classes, snapshot.roots)


def input_choice(snapshot: Snapshot, others: Choice) -> Choice:
    """The input's own e-nodes, and `others` for the e-classes that it does not have."""
    choice = list(others)
    # Where two of its nodes are equal, only the earlier cannot depend on the other.
    for eclass, node in reversed(snapshot.origin):
        choice[eclass] = snapshot.classes[eclass].index(node)
    return choice


def build_region(snapshot: Snapshot, problem: Problem, choice: Choice) -> Region:
    builder = Builder(snapshot.parameters)
    values: dict[int, int] = {}
    for eclass in problem.children_first(choice, problem.roots):
        node = snapshot.classes[eclass][choice[eclass]]
        if node.op == "parameter":
            values[eclass] = node.attrs["index"]
        else:
            operands = tuple(values[operand] for operand in node.operands)
            values[eclass] = builder.append(node.op, operands, node.attrs)
    return builder.finish(values[root] for root in problem.roots)
