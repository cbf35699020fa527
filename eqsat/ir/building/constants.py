"""Works out the small values, such as sizes, that follow from constants alone."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeAlias

from eqsat.ir.builder import Builder
from eqsat.ir.graph import Attrs, Node
from eqsat.ir.literal import Literal
from eqsat.ir.types import Kind, OpaqueType, TensorType

Folder: TypeAlias = Callable[[str, Sequence[Literal], Attrs], Literal | None]

LARGEST_SMALL_CONSTANT = 1024


class Constants:
    def __init__(self, builder: Builder, fold: Folder) -> None:
        self.nodes = builder.nodes
        self.fold = fold
        self.known: dict[int, Literal | None] = {}

    def value_of(self, value: int) -> Literal | None:
        pending = [value]
        while pending:
            if (top := pending.pop()) in self.known:
                continue
            node = self.nodes[top]
            if not _may_fold(node):
                self.known[top] = None
            elif node.op == "constant":
                self.known[top] = node.attrs["value"]
            elif missing := [operand for operand in node.operands if operand not in self.known]:
                pending += [top, *missing]
            else:
                operands = list(filter(None, map(self.known.get, node.operands)))
                complete = len(operands) == len(node.operands)
                self.known[top] = self.fold(node.op, operands, node.attrs) if complete else None
        return self.known[value]

    def size_in(self, value: int) -> Literal | None:
        """Its value, if it is known and of a type that may hold sizes."""
        type = self.nodes[value].tensor
        return self.value_of(value) if type.dtype.kind in Kind.BITS and type.rank < 2 else None

    def written_in(self, value: int) -> Literal | None:
        """Its value, if it is a small constant as it stands."""
        node = self.nodes[value]
        if node.op != "constant":
            return None
        literal: Literal = node.attrs["value"]
        return literal if literal.stored <= LARGEST_SMALL_CONSTANT else None


def _may_fold(node: Node) -> bool:
    if not isinstance(node.type, TensorType) or isinstance(node.type, OpaqueType):
        return False
    return node.op != "parameter" and node.type.size <= LARGEST_SMALL_CONSTANT
