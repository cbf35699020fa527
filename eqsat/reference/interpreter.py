"""Runs a region one op at a time."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from eqsat.ir.graph import Attrs, Node, Region
from eqsat.ir.types import Array
from eqsat.reference.elementwise import ELEMENTWISE
from eqsat.reference.structured import STRUCTURED

SEMANTICS = ELEMENTWISE | STRUCTURED


def evaluate(op: str, operands: Sequence[Array], attrs: Attrs) -> Array:
    with np.errstate(all="ignore"):
        return np.asarray(SEMANTICS[op](*operands, **attrs))


def run_region(region: Region, arguments: Sequence[Array]) -> list[Array]:
    """The results may be views of the arguments or of constants."""
    values: dict[int, Any] = dict(enumerate(arguments))
    last_uses = region.last_uses()
    for position in range(len(arguments), len(region.nodes)):
        node = region.nodes[position]
        values[position] = _run_node(node, [values[operand] for operand in node.operands])
        for value in {position, *node.operands}:
            if last_uses[value] == position:
                del values[value]
    return [values[result] for result in region.results]


def _run_node(node: Node, operands: list[Any]) -> Any:
    match node.op:
        case "project":
            return operands[0][node.attrs["index"]]
        case "if":
            return run_region(node.attrs.regions[0 if operands[0] else 1], operands[1:])
        case "while":
            condition, body = node.attrs.regions
            state, captures = operands[: len(body.results)], operands[len(body.results) :]
            while run_region(condition, state + captures)[0]:
                state = run_region(body, state + captures)
            return state
        case op:
            return evaluate(op, operands, node.attrs)
