"""Ops that eqsat does not model. Any of them may have effects, so all keep their order."""

from __future__ import annotations

from dataclasses import dataclass, field

from eqsat.errors import Error, Location
from eqsat.ir.graph import Region
from eqsat.ir.ops.definition import Attribute, Op, Trait
from eqsat.ir.signature.nests import Nest, leaves
from eqsat.ir.types import OpaqueType, TensorType, TupleType


@dataclass(frozen=True)
class Foreign:
    """An op as it was written. Its operands include whatever its regions capture."""

    name: str  # for messages, so a custom call's includes its target
    pieces: tuple[str | int, ...]  # its text, with a number for each use of an operand
    results: tuple[Nest[TensorType], ...]
    location: Location | None = field(default=None, compare=False, repr=False)
    tupled_operands: tuple[Nest[TensorType], ...] = ()  # their types, if any is a tuple
    reason: str = field(default="", compare=False, repr=False)  # a specific one for not running


def check_runnable(region: Region) -> None:
    """Refuses a program that only `optimize` can take."""
    for node in region.nodes:
        if node.op == "opaque":
            foreign: Foreign = node.attrs["foreign"]
            reason = foreign.reason or "eqsat only carries it through optimization"
            raise Error(f"cannot run {foreign.name}: {reason}", foreign.location)
        for inner in node.attrs.regions:
            check_runnable(inner)
    for type in region.parameters:
        if isinstance(type, OpaqueType):
            raise Error(f"cannot run a program that takes {type}")


OPS = [
    Op(
        "opaque",
        None,
        None,
        lambda *operands, foreign: TupleType(tuple(leaves(foreign.results))),
        (Attribute("foreign", "an op's text", lambda value: isinstance(value, Foreign)),),
        Trait.STRUCTURAL | Trait.CARRIER,
    ),
]
