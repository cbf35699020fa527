"""Finds where fast math would turn an infinity that the program writes into NaN.

A product does not distribute over a sum if its factor is infinite: ∞ (2 - 1) is ∞, but 2∞ - ∞ is
NaN. Rules see no values, so this is a forward dataflow analysis on the region before saturation.
"""

from __future__ import annotations

from collections.abc import Sequence
from enum import Flag, auto

import numpy as np

from eqsat.ir.graph import Node, Region
from eqsat.ir.literal import Literal
from eqsat.ir.ops import VIEWS
from eqsat.ir.types import Kind, TensorType


class _Signs(Flag):
    """The infinities that a value may hold."""

    NONE = 0
    POSITIVE = auto()
    NEGATIVE = auto()
    BOTH = POSITIVE | NEGATIVE


_CONTRACTIONS = frozenset(["dot", "convolution"])
_MOVES = VIEWS | {"concatenate", "pad", "gather", "dynamic_slice", "select", "convert"}
_LINEAR = _MOVES | {"add", "subtract", "negate", "multiply", "divide"}
# The exponentials are among these because their infinite arguments are masks, and so negative.
_ABSORBING = frozenset(["exp", "exp2", "expm1", "logistic", "tanh", "erf", "erfc", "atan", "sign"])
_EXTREMA = {"maximum": _Signs.POSITIVE, "minimum": _Signs.NEGATIVE}


def multiplies_sum_by_infinity(region: Region) -> bool:
    """Whether an infinite constant may reach an operand of a contraction, or scale a sum.

    An attention mask does neither: it is added to a dot, and `exp` makes it finite.
    """
    signs: list[_Signs] = []
    is_sum: list[bool] = []  # linear in a contraction, or in a sum that rules could make one
    for node in region.nodes:
        given = [signs[operand] for operand in node.operands]
        sums = [is_sum[operand] for operand in node.operands]
        if node.op in _CONTRACTIONS and any(given):
            return True
        if node.op == "multiply" and ((given[0] and sums[1]) or (given[1] and sums[0])):
            return True
        signs.append(_infinities(node, given))
        is_sum.append(
            node.op in _CONTRACTIONS
            or (node.op == "reduce" and node.attrs["combiner"] == "add")
            or (node.op in _LINEAR and any(sums))
        )
    return False


def _infinities(node: Node, given: Sequence[_Signs]) -> _Signs:
    if isinstance(node.type, TensorType) and node.type.dtype.kind not in Kind.INEXACT:
        return _Signs.NONE
    if node.op == "constant":
        return _of_constant(node.attrs["value"])
    if not any(given) or node.op in _ABSORBING or (node.op == "divide" and not given[0]):
        return _Signs.NONE
    either = _Signs.NONE
    for each in given:
        either |= each
    if node.op in _MOVES or node.op == "add":
        return either
    if node.op == "clamp":
        low, x, high = given
        return _extremum("minimum", _extremum("maximum", low, x), high)
    if (combiner := node.attrs.get("combiner", node.op)) in _EXTREMA and len(given) == 2:
        if node.op == combiner:
            return _extremum(combiner, *given)
        return either & _EXTREMA[combiner]  # a row or window is taken to have a finite element
    if node.op == "negate":
        return _negated(either)
    if node.op == "subtract":
        return given[0] | _negated(given[1])
    return _Signs.BOTH


def _extremum(op: str, x: _Signs, y: _Signs) -> _Signs:
    return (x & y) | ((x | y) & _EXTREMA[op])


def _negated(signs: _Signs) -> _Signs:
    return signs if signs in (_Signs.NONE, _Signs.BOTH) else ~signs


def _of_constant(constant: Literal) -> _Signs:
    data = constant.data
    infinite = data[np.isinf(data)]
    signs = _Signs.POSITIVE if (infinite != -np.inf).any() else _Signs.NONE
    return signs | (_Signs.NEGATIVE if (infinite != np.inf).any() else _Signs.NONE)
