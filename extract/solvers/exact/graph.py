"""A subgraph of a problem, which keeps the problem's numbering."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TypeAlias

from eqsat.extract.solvers.problem import Option

# The e-nodes that each e-class may still take, by position. Every child is an e-class of the graph.
Graph: TypeAlias = dict[int, dict[int, Option]]


def size(graph: Graph) -> int:
    return sum(map(len, graph.values()))


def children_of(options: Mapping[int, Option]) -> list[int]:
    return list(dict.fromkeys(child for option in options.values() for child in option.children))
