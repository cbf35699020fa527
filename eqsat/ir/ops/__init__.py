"""The registry of ops, one file a family."""

from eqsat.ir.ops import (
    bodies,
    callback,
    contraction,
    control,
    elementwise,
    indexing,
    internal,
    layout,
    linear_algebra,
    numerical,
    opaque,
    sources,
    windows,
)
from eqsat.ir.ops.definition import Op, Trait

_FAMILIES = (
    sources,
    elementwise,
    layout,
    indexing,
    contraction,
    windows,
    bodies,
    numerical,
    linear_algebra,
    control,
    callback,
    opaque,
    internal,
)
OPS: dict[str, Op] = {op.name: op for family in _FAMILIES for op in family.OPS}


def with_trait(trait: Trait) -> frozenset[str]:
    return frozenset(name for name, op in OPS.items() if trait in op.traits)


ELEMENTWISE = with_trait(Trait.ELEMENTWISE)
COMMUTATIVE = with_trait(Trait.COMMUTATIVE)
LINEAR_ALGEBRA = frozenset(op.name for op in linear_algebra.OPS)
VIEWS = with_trait(Trait.VIEW)
