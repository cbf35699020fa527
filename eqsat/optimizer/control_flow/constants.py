"""Constant propagation, to decide branches and to sink constants into bodies."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from eqsat.ir.graph import Node
from eqsat.ir.literal import Literal
from eqsat.ir.ops import ELEMENTWISE, VIEWS
from eqsat.reference.folding import fold

_SMALL = 4096  # elements of a constant that is worth a copy in each body
_KEEP_SPLATS = ELEMENTWISE | VIEWS
_FOLDED = _KEEP_SPLATS | {"iota", "concatenate", "pad", "gather", "dynamic_slice", "reduce", "dot"}


class Constants:
    """The splats and small constants among a list of nodes, which may grow."""

    def __init__(self, nodes: Sequence[Node], parameters: Iterable[Literal | None] = ()) -> None:
        self._nodes = nodes
        self._values = list(parameters)

    def __getitem__(self, value: int) -> Literal | None:
        for node in self._nodes[len(self._values) : value + 1]:
            self._values.append(self._folded(node))
        return self._values[value]

    def _folded(self, node: Node) -> Literal | None:
        if node.op == "constant":
            literal: Literal = node.attrs["value"]
            is_small = literal.is_splat or literal.type.size <= _SMALL
            return literal if is_small else None
        known = [c for operand in node.operands if (c := self._values[operand])]
        if node.op not in _FOLDED or len(known) < len(node.operands):
            return None
        is_splat = node.op in _KEEP_SPLATS and all(c.is_splat for c in known)
        is_small = max(each.size for each in (node.tensor, *(c.type for c in known))) <= _SMALL
        return fold(node.op, known, node.attrs) if is_splat or is_small else None
