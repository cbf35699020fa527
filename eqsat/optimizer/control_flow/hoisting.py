"""Loop-invariant code motion.

No op traps, so hoisting is safe even out of a loop that runs zero times.
"""

from __future__ import annotations

from dataclasses import replace

from eqsat.ir.builder import Builder
from eqsat.ir.graph import Node, Region
from eqsat.ir.ops import ELEMENTWISE, VIEWS
from eqsat.ir.redundancy import without_redundancy
from eqsat.ir.rewriter import map_nodes
from eqsat.ir.types import Ints, TupleType
from eqsat.optimizer.control_flow.control_op import ControlOp

# Ops that are as fast to recompute as their result is to load.
_CHEAP = VIEWS | {"constant", "iota", "convert", "compare", "select", "and", "or", "not"}
_CHEAP |= {"add", "subtract", "multiply", "negate"}


def hoist_invariants(control: ControlOp) -> ControlOp | None:
    chosen = [_worth_hoisting(region, control.state_size) for region in control.regions]
    if not any(chosen):
        return None
    arguments, places = list(control.arguments), []
    for region, values in zip(control.regions, chosen, strict=True):
        places.append({value: place for place, value in enumerate(values, len(arguments))})
        arguments += _computed_outside(control, region, values)
    types = [control.builder.type(argument) for argument in arguments]
    regions = (_reading(r, Builder(types), p) for r, p in zip(control.regions, places, strict=True))
    return replace(control, arguments=tuple(arguments), regions=tuple(regions))


def _computed_outside(control: ControlOp, region: Region, values: list[int]) -> list[int]:
    needed = set(values)
    for value in reversed(range(len(region.nodes))):
        needed.update(region.nodes[value].operands if value in needed else ())
    outside = dict(enumerate(control.arguments))
    for value in sorted(needed - outside.keys()):
        node = region.nodes[value]
        operands = tuple(outside[operand] for operand in node.operands)
        outside[value] = control.builder.append(node.op, operands, node.attrs)
    return [outside[value] for value in values]


def _reading(region: Region, builder: Builder, places: dict[int, int]) -> Region:
    """The region with the values in `places` taken from those parameters."""

    def read(value: int, node: Node, operands: Ints) -> int:
        return places[value] if value in places else builder.copy(node, operands)

    results = map_nodes(region, range(len(region.parameters)), read)
    return without_redundancy(builder.finish(results))


def _worth_hoisting(region: Region, state_size: int) -> list[int]:
    """The loop-invariant values that are worth storing before the loop.

    Views stay, since they fuse into their readers. So do cheap ops that would store more than they
    read, such as a mask made of iotas.
    """
    parameters = range(state_size, len(region.parameters))
    bytes_read = {value: region.parameters[value].bytes for value in parameters}  # of invariants
    chosen = []
    for value, node in enumerate(region.nodes):
        is_invariant = all(operand in bytes_read for operand in node.operands)
        if node.op == "parameter" or not is_invariant or not _is_movable(node):
            continue
        read = max((bytes_read[operand] for operand in node.operands), default=0)
        stays = isinstance(node.type, TupleType) or (
            node.op in _CHEAP and (node.op not in ELEMENTWISE or node.tensor.bytes > read)
        )
        bytes_read[value] = read if stays else node.tensor.bytes
        if not stays:
            chosen.append(value)
    return chosen


def _is_movable(node: Node) -> bool:
    """Whether `node` may be speculated. A loop might not end, and a barrier forbids motion."""
    inner = (each for region in node.attrs.regions for each in region.nodes)
    return (
        node.op not in ("while", "barrier")
        and not node.has_effects
        and all(map(_is_movable, inner))
    )
