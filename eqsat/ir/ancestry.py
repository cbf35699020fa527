"""What a value is computed from."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Sequence

from eqsat.ir.graph import Node


def ancestors(
    nodes: Sequence[Node],
    values: Iterable[int],
    given: Container[int] = (),
    passes: Callable[[Node], bool] = lambda _: True,
) -> list[int]:
    """`values` and what they are computed from, in order, down to but without the `given` ones.

    The operands of a node count only if it `passes`.
    """
    found, pending = set[int](), list(values)
    while pending:
        if (value := pending.pop()) not in found and value not in given:
            found.add(value)
            pending += nodes[value].operands if passes(nodes[value]) else ()
    return sorted(found)
