"""Presolve: prunes a problem without losing its optimum, and splits it into independent parts."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, pairwise

from eqsat.extract.solvers.exact.graph import Graph, children_of, size
from eqsat.extract.solvers.exact.needs import Needs
from eqsat.extract.solvers.problem import Choice, Option
from eqsat.extract.solvers.traversal import cyclic_components, reach
from eqsat.ir.types import Ints

_MOST_PASSES = 4
_MOST_RIVALS = 64  # that an e-node is compared with, which keeps a huge e-class linear


@dataclass(frozen=True)
class Part:
    """A subproblem. `graph` is in topological order under the current choice, children first."""

    graph: Graph
    roots: Ints

    def used(self, choice: Choice | Mapping[int, int]) -> list[int]:
        return reach(self.roots, lambda eclass: self.graph[eclass][choice[eclass]].children)

    def cost(self, choice: Choice | Mapping[int, int]) -> float:
        return sum(self.graph[eclass][choice[eclass]].cost for eclass in self.used(choice))

    @cached_property
    def has_rewards(self) -> bool:
        """Whether some cost is negative, so that using more e-nodes can cost less."""
        return any(o.cost < 0 for options in self.graph.values() for o in options.values())

    def simple_bound(self) -> float:
        roots = set(self.roots)
        cheapest = {c: min(o.cost for o in options.values()) for c, options in self.graph.items()}
        return sum(cost for eclass, cost in cheapest.items() if cost < 0 or eclass in roots)


def split(whole: Part, choice: Choice) -> list[Part]:
    """Independent parts of `whole`, whose costs add up. All keep the e-nodes of `choice`."""
    has_rewards = whole.has_rewards
    graph = whole.graph if has_rewards else _without_free_terms(whole.graph, choice)
    for _ in range(_MOST_PASSES):
        before, needs = size(graph), Needs(graph, choice)
        graph = {c: _contenders(c, graph[c], choice[c], needs, has_rewards) for c in graph}
        graph = _reachable(graph, whole.roots)
        if size(graph) > 0.9 * before:
            break

    def needed_by(eclass: int) -> list[int]:
        first, *others = (option.children for option in graph[eclass].values())
        return [*needs.nearest(eclass), *set(first).intersection(*others)]

    return list(_components(graph, set(reach(whole.roots, needed_by))))


def _reachable(graph: Graph, roots: Ints) -> Graph:
    reached = set(reach(roots, lambda eclass: children_of(graph[eclass])))
    return {eclass: options for eclass, options in graph.items() if eclass in reached}


def _without(options: dict[int, Option], dropped: set[int]) -> dict[int, Option]:
    return {
        position: Option(cost, tuple(child for child in children if child not in dropped))
        for position, (cost, children) in options.items()
    }


def _without_free_terms(graph: Graph, choice: Choice) -> Graph:
    """Fixes each e-class whose chosen term costs nothing, and removes the edges to it."""
    free: set[int] = set()
    for eclass, options in graph.items():
        cost, children = options[choice[eclass]]
        if not cost and free.issuperset(children):
            free.add(eclass)
    return {
        eclass: _without(
            {choice[eclass]: options[choice[eclass]]} if eclass in free else options, free
        )
        for eclass, options in graph.items()
    }


def _contenders(
    eclass: int, options: dict[int, Option], chosen: int, needs: Needs, has_rewards: bool
) -> dict[int, Option]:
    """The e-class's e-nodes, without those that are always cyclic or are dominated.

    An e-node is dominated if it needs all the children of a rival that costs no more.
    """
    if len(options) == 1:
        return options
    kept: dict[int, Option] = {}
    for position in sorted(options, key=lambda p: (options[p].cost, p != chosen)):
        children = options[position].children
        below = needs.below(eclass, children)
        is_beaten = not has_rewards and any(
            all(c in children or needs.contains(eclass, below, c) for c in rival.children)
            for rival in islice(kept.values(), _MOST_RIVALS)
        )
        if position == chosen or not (below & 1 or is_beaten):
            kept[position] = options[position]
    return kept


def _components(graph: Graph, required: set[int]) -> Iterator[Part]:
    """The connected components. Edges to `required` e-classes count only within a cycle."""
    edges = {eclass: children_of(options) for eclass, options in graph.items()}
    links: defaultdict[int, list[int]] = defaultdict(list)
    pairs = [(c, child) for c in graph for child in edges[c] if child not in required]
    cycle_of: dict[int, int] = {}
    for component in cyclic_components(edges):
        pairs += pairwise(component)
        cycle_of.update(dict.fromkeys(component, component[0]))
    for one, other in pairs:
        links[one].append(other)
        links[other].append(one)
    leader: dict[int, int] = {}
    groups: defaultdict[int, Graph] = defaultdict(dict)
    for eclass, options in graph.items():
        if eclass not in leader:
            leader.update(dict.fromkeys(reach([eclass], links.__getitem__), eclass))
        cycle = cycle_of.get(eclass, eclass)
        paid = {c for c in edges[eclass] if c in required and cycle_of.get(c, c) != cycle}
        groups[leader[eclass]][eclass] = _without(options, paid)
    for group in groups.values():
        yield Part(group, tuple(eclass for eclass in group if eclass in required))
