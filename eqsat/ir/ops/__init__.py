"""The registry of ops, one file a family."""

from eqsat.ir.definition import Op, Trait
from eqsat.ir.ops import contraction, control, elementwise, layout, sources

OPS: dict[str, Op] = {
    op.name: op
    for family in (sources.OPS, elementwise.OPS, layout.OPS, contraction.OPS, control.OPS)
    for op in family
}


def with_trait(trait: Trait) -> frozenset[str]:
    return frozenset(name for name, op in OPS.items() if trait in op.traits)


ELEMENTWISE = with_trait(Trait.ELEMENTWISE)
COMMUTATIVE = with_trait(Trait.COMMUTATIVE)
VIEWS = with_trait(Trait.VIEW)
