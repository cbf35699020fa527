"""Simplifications of `if` and `case`. Each returns None if it does not apply."""

from __future__ import annotations

from eqsat.ir.graph import Region
from eqsat.optimizer.control_flow.control_op import ControlOp


def known_branch(control: ControlOp) -> Region | None:
    """The branch that always runs, if the selector is constant or all branches are equal."""
    selector = control.constants[control.selector[0]]
    if len(set(control.regions)) == 1:
        return control.regions[0]
    if selector is None:
        return None
    index = int(not selector.data) if control.op == "if" else int(selector.data)
    return control.regions[index if 0 <= index < len(control.regions) else -1]


def forward_captures(control: ControlOp) -> ControlOp | None:
    """A result for which every branch returns the same capture is that capture."""
    known = {}
    for position, values in enumerate(zip(*(r.results for r in control.regions), strict=True)):
        if len(set(values)) == 1 and values[0] in control.captures:
            known[position] = control.arguments[values[0]]
    return control.without_results(known) if known else None
