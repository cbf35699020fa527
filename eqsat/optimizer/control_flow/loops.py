"""Simplifications of `while`. Each returns None if it does not apply."""

from __future__ import annotations

from eqsat.ir.builder import Builder
from eqsat.ir.graph import Region
from eqsat.optimizer.control_flow.constants import Constants
from eqsat.optimizer.control_flow.control_op import ControlOp


def no_trips(control: ControlOp) -> Region | None:
    """A region that returns the initial state, if the condition is pure and false on entry."""
    condition = control.regions[0]
    at_entry = Constants(condition.nodes, (control.constants[value] for value in control.arguments))
    goes_on = at_entry[condition.results[0]]
    if goes_on is None or goes_on.data or condition.has_effects:
        return None
    return Builder(condition.parameters).finish(range(control.state_size))


def capture_unchanging_state(control: ControlOp) -> ControlOp | None:
    """Turns loop-invariant state into captures."""
    body = control.regions[1]
    inside = Constants(body.nodes)

    def is_unchanging(position: int) -> bool:
        start, result = control.arguments[position], body.results[position]
        if result in control.captures:
            return control.arguments[result] == start
        constant = inside[result]
        return result == position or (constant is not None and constant == control.constants[start])

    fixed = {at: control.arguments[at] for at in filter(is_unchanging, range(control.state_size))}
    if not fixed:
        return None
    state = [position for position in range(control.state_size) if position not in fixed]
    return control.without_results(fixed).with_arguments([*state, *fixed, *control.captures], {})
