"""Runs a region one op at a time."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from eqsat.ir.building.random_bits import random_bits
from eqsat.ir.building.tensor import region_of
from eqsat.ir.graph import Node, Region
from eqsat.ir.ops import ELEMENTWISE as ELEMENTWISE_OPS
from eqsat.ir.ops.callback import bound_callback
from eqsat.ir.types import Array, DType, TensorType
from eqsat.reference.bodies import BODIES, Body
from eqsat.reference.contraction import CONTRACTIONS
from eqsat.reference.elementwise import ELEMENTWISE
from eqsat.reference.layout import LAYOUT
from eqsat.reference.linear_algebra import LINEAR_ALGEBRA
from eqsat.reference.numerical import NUMERICAL


def _random_bits(state: Array, **attrs: Any) -> list[Array]:
    generator = region_of(partial(random_bits, **attrs), [TensorType(state.shape, DType.ui64)])
    return run_region(generator, [state])


def _callback(*operands: Array, slot: int, **_: Any) -> list[Array]:
    return [np.array(x) for x in bound_callback(slot).function(*map(np.array, operands))]


SEMANTICS: dict[str, Callable[..., Any]] = {
    **ELEMENTWISE,
    **LAYOUT,
    **CONTRACTIONS,
    **BODIES,
    **NUMERICAL,
    **LINEAR_ALGEBRA,
    "random_bits": _random_bits,
    "callback": _callback,
    "barrier": lambda *xs: list(xs),
}


def evaluate(op: str, operands: Sequence[Array], attrs: Mapping[str, Any]) -> Any:
    """An array, or a list of them for an op of several results."""
    if "regions" in attrs:
        attrs = {**attrs, "regions": [_body(region) for region in attrs["regions"]]}
    with np.errstate(all="ignore"):
        result = SEMANTICS[op](*operands, **attrs)
    return list(map(np.asarray, result)) if isinstance(result, list) else np.asarray(result)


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
    regions = node.attrs.regions
    match node.op:
        case "project":
            return operands[0][node.attrs["index"]]
        case "if":
            return run_region(regions[0 if operands[0] else 1], operands[1:])
        case "case":
            index = int(operands[0])
            return run_region(regions[index if 0 <= index < len(regions) else -1], operands[1:])
        case "while":
            condition, body = regions
            state, captures = operands[: len(body.results)], operands[len(body.results) :]
            while run_region(condition, state + captures)[0]:
                state = run_region(body, state + captures)
            return state
        case op:
            return evaluate(op, operands, node.attrs)


def _body(region: Region) -> Body:
    def at_once(*arrays: Array) -> list[Array]:
        return [np.broadcast_to(x, arrays[0].shape) for x in run_region(region, arrays)]

    def one_by_one(*arrays: Array) -> list[Array]:
        results = [np.empty(arrays[0].shape, type.dtype.numpy) for type in region.result_types]
        for at in np.ndindex(*arrays[0].shape):
            scalars = run_region(region, [np.asarray(array[at]) for array in arrays])
            for result, scalar in zip(results, scalars, strict=True):
                result[at] = scalar
        return results

    simple = all(
        (node.op in ELEMENTWISE_OPS or not node.operands) and not node.tensor.rank
        for node in region.nodes
    )
    return at_once if simple else one_by_one
