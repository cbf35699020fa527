"""The table of encoded ops, and the checks of their attributes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from eqsat.ir.ops import ELEMENTWISE, OPS
from eqsat.proving.semantics.contraction import CONTRACTIONS
from eqsat.proving.semantics.elementwise import elementwise
from eqsat.proving.semantics.functions import is_condition
from eqsat.proving.semantics.indexing import INDEXING
from eqsat.proving.semantics.layout import LAYOUT
from eqsat.proving.semantics.matrices import MATRICES
from eqsat.proving.semantics.tensor import Site, Tensor
from eqsat.proving.symbolic.path import is_integer
from eqsat.proving.symbolic.solver import Obstacle
from eqsat.proving.symbolic.terms import children, is_a

_OTHERS = LAYOUT | INDEXING | CONTRACTIONS | MATRICES
_AXES = frozenset(
    """axis axes permutation batch contract window collapsed index_map index_axis lhs_axes rhs_axes
    result_axes""".split()  # noqa: SIM905
)
_KEEPING_RANK = frozenset(
    """transpose reverse slice pad concatenate dynamic_slice dynamic_update_slice convolution solve
    matrix_inverse triangular_solve cholesky shifted_cholesky""".split()  # noqa: SIM905
)


def is_encoded(op: str) -> bool:
    return op in ELEMENTWISE or op in _OTHERS


def result_of(site: Site, op: str, xs: list[Tensor], attrs: dict[str, Any]) -> Tensor:
    if op in ELEMENTWISE:
        return elementwise(site, op, xs, attrs)
    if op not in _OTHERS:
        raise Obstacle(f"{op} is not encoded")
    return _OTHERS[op](site, *xs, **attrs)


def operand_rank(
    op: str, at: int, arity: int, result: int | None, siblings: Mapping[int, Tensor]
) -> int | None:
    """The rank that an operand must have, if it follows from those of the result and the others."""
    if op in ("dynamic_slice", "dynamic_update_slice"):
        tensors = 1 if op == "dynamic_slice" else 2
        return arity - tensors if at < tensors else 0
    if op == "scatter":
        return None if at else result
    if op in ("pad", "reduce") and at == 1:
        return 0
    if op in _KEEPING_RANK and siblings and op != "pad":
        return next(iter(siblings.values())).rank
    return result if op in _KEEPING_RANK else None


def check_attributes(site: Site, op: str, attrs: dict[str, Any]) -> dict[str, Any]:
    """The attributes of an op on the right side, shown to be of the kinds that it takes."""
    path = site.path

    def example(value: Any) -> Any:
        if type(value) is tuple:
            return tuple(map(example, value))
        return 0 if is_integer(value) else value

    checked = {}
    for attribute in OPS[op].attributes:
        value = path.resolved(attrs[attribute.name])
        value = checked[attribute.name] = path.decide(value) if is_condition(value) else value
        if attribute.name in _AXES and any(children(value)):
            raise Obstacle(f"the {attribute.name} of {op} depends on an extent")
        if attribute.name == "algorithm" and value is not None:
            raise Obstacle("the algorithm of a dot is not encoded")
        if is_a(value, "choice"):
            site.need.among(value, list(filter(attribute.accepts, path.options(value))))
        elif not (attribute.optional and value is attribute.default):
            site.need.that(attribute.accepts(example(value)))
    return checked
