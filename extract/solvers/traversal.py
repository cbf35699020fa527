"""Walks over directed graphs, without recursion."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping


def reach(starts: Iterable[int], successors: Callable[[int], Iterable[int]]) -> list[int]:
    """The vertices reachable from `starts`, in breadth-first order."""
    order = list(dict.fromkeys(starts))
    seen = set(order)
    for each in order:
        for successor in successors(each):
            if successor not in seen:
                seen.add(successor)
                order.append(successor)
    return order


def cyclic_components(edges: Mapping[int, Iterable[int]]) -> list[list[int]]:
    """The strongly connected components of more than one vertex, by Tarjan's algorithm."""
    components: list[list[int]] = []
    low: dict[int, int] = {}
    stack: list[int] = []
    finished = len(edges)
    for start in edges:
        if start in low:
            continue
        low[start], path = 0, [(start, 0, iter(edges[start]))]
        stack.append(start)
        while path:
            vertex, place, successors = path[-1]
            for successor in successors:
                if successor not in low:
                    low[successor] = len(stack)
                    path.append((successor, len(stack), iter(edges[successor])))
                    stack.append(successor)
                    break
                low[vertex] = min(low[vertex], low[successor])
            else:
                path.pop()
                if low[vertex] < place:
                    low[path[-1][0]] = min(low[path[-1][0]], low[vertex])
                    continue
                if len(stack) - place > 1:
                    components.append(stack[place:])
                while len(stack) > place:
                    low[stack.pop()] = finished
    return components
