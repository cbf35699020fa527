"""Simplification of the values that a loop or a branch captures."""

from __future__ import annotations

from eqsat.ir.literal import Literal
from eqsat.optimizer.control_flow.control_op import ControlOp


def drop_needless_captures(control: ControlOp) -> ControlOp | None:
    """Drops unread and duplicate captures, and sinks constants to where rules see them."""
    read = {value for region in control.regions for value in region.results}
    read.update(x for region in control.regions for node in region.nodes for x in node.operands)
    first: dict[int, int] = {}
    substitutes: dict[int, int | Literal] = {}
    for position in filter(read.__contains__, control.captures):
        value = control.arguments[position]
        if constant := control.constants[value]:
            substitutes[position] = constant
        elif first.setdefault(value, position) != position:
            substitutes[position] = first[value]
    if len(first) == len(control.captures):
        return None
    return control.with_arguments([*range(control.state_size), *first.values()], substitutes)
