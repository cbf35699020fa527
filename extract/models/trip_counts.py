"""Trip counts: how often each nested body of a region runs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from eqsat.ir.graph import Node, Region
from eqsat.ir.ops import ELEMENTWISE
from eqsat.ir.types import Array, Kind, TensorType, Type
from eqsat.ir.work import step_count
from eqsat.reference.interpreter import evaluate

ASSUMED_TRIPS = 10
# For a loop that goes on while `left DIRECTION right`: the sign and the offset that make it `< 0`.
_AS_LESS = {"LT": (1, 0), "LE": (1, -1), "GT": (-1, 0), "GE": (-1, -1)}

_Known = Sequence[Array | None]


def assumed_runs(node: Node, operand_types: Sequence[Type]) -> list[float]:
    """The estimated runs of each body of a node whose operands are unknown."""
    bodies = len(node.attrs.regions)
    if node.op == "while":
        return [ASSUMED_TRIPS + 1, ASSUMED_TRIPS]
    if node.op in ("if", "case"):
        return [1 / bodies] * bodies
    return [step_count(node, operand_types)] * bodies


def known_runs(node: Node, operand_types: Sequence[Type], operands: _Known) -> list[float]:
    """How often each body of a node runs, given those of its operands that are known scalars."""
    trips = _trip_count(node, operands) if node.op == "while" else None
    return assumed_runs(node, operand_types) if trips is None else [trips + 1, trips]


def body_runs(region: Region) -> Iterator[tuple[Node, list[float]]]:
    known: _Known = ()
    for node in region.nodes:
        if node.op == "while":
            known = known or _known_scalars(region, [None] * len(region.parameters))
        if node.attrs.regions:
            operands = [known[operand] for operand in node.operands] if known else []
            yield node, known_runs(node, region.operand_types(node), operands)


def _known_scalars(region: Region, arguments: _Known) -> _Known:
    """The integers and predicates that follow from constants and the known arguments."""
    values = list(arguments)
    for node in region.nodes[len(values) :]:
        operands = [known for each in node.operands if (known := values[each]) is not None]
        is_known = (
            (node.op in ELEMENTWISE or node.op == "constant")
            and len(operands) == len(node.operands)
            and isinstance(node.type, TensorType)
            and not node.type.shape
            and node.type.dtype.kind in Kind.BITS
        )
        values.append(evaluate(node.op, operands, node.attrs) if is_known else None)
    return values


def _trip_count(loop: Node, state: _Known) -> int | None:
    """The trip count, if the condition compares integers whose difference has a constant step."""
    condition, body = loop.attrs.regions
    test = condition.nodes[condition.results[0]]
    if test.op != "compare":
        return None
    gaps: list[int] = []
    for trips in range(3):
        values = _known_scalars(condition, state)
        left, right = (values[operand] for operand in test.operands)
        if left is None or right is None:
            return None
        if not values[condition.results[0]]:
            return trips
        gaps.append(int(left) - int(right))
        values = _known_scalars(body, state)
        state = [*(values[result] for result in body.results), *state[len(body.results) :]]
    direction = test.attrs["direction"]
    sign, offset = _AS_LESS.get(direction, (1 if gaps[0] < 0 else -1, 0))
    gap, step = sign * gaps[0] + offset, sign * (gaps[1] - gaps[0])
    is_counted = step > 0 and gaps[2] - gaps[1] == gaps[1] - gaps[0]
    if not is_counted or (direction == "NE" and gap % step):
        return None
    return -(gap // step)
