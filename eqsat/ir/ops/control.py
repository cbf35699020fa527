"""Ops with regions, which take the outer values that they read as trailing operands."""

from eqsat.errors import Error
from eqsat.ir.graph import Region
from eqsat.ir.ops.definition import REGIONS, Op, Trait, integer
from eqsat.ir.types import DType, TensorType, TupleType, Type

MAX_NESTING = 64
PREDICATE = TensorType((), DType.i1)
BRANCH_INDEX = TensorType((), DType.i32)


def check_regions(regions: tuple[Region, ...], parameters: tuple[TensorType, ...]) -> None:
    for region in regions:
        if region.parameters != parameters:
            expected, got = TupleType(parameters), TupleType(region.parameters)
            raise Error(f"a region must take {expected}, but takes {got}")
        if region.depth > MAX_NESTING:
            raise Error(f"regions are nested beyond the limit of {MAX_NESTING}")


def _while(*operands: TensorType, regions: tuple[Region, ...]) -> TupleType:
    """The operands are the initial state and then the captures; both regions take them all."""
    if len(regions) != 2:
        raise Error("needs a condition and a body")
    check_regions(regions, operands)
    condition, body = regions
    if condition.result_types != (PREDICATE,):
        got = TupleType(condition.result_types)
        raise Error(f"the condition must return {PREDICATE}, but returns {got}")
    state = TupleType(body.result_types)
    if operands[: len(state.parts)] != state.parts:
        raise Error(f"the body returns {state}, which is not the type of the loop's state")
    return state


def _branches(captures: tuple[TensorType, ...], regions: tuple[Region, ...]) -> TupleType:
    check_regions(regions, captures)
    first, *others = (TupleType(region.result_types) for region in regions)
    for other in others:
        if other != first:
            raise Error(f"one branch returns {first} and another {other}")
    return first


def _if(*operands: TensorType, regions: tuple[Region, ...]) -> TupleType:
    if operands[:1] != (PREDICATE,):
        raise Error(f"the predicate must be {PREDICATE}")
    if len(regions) != 2:
        raise Error("needs two branches")
    return _branches(operands[1:], regions)


def _case(*operands: TensorType, regions: tuple[Region, ...]) -> TupleType:
    """An index out of range takes the last branch."""
    if operands[:1] != (BRANCH_INDEX,):
        raise Error(f"the index must be {BRANCH_INDEX}")
    if not regions:
        raise Error("needs a branch")
    return _branches(operands[1:], regions)


def _project(source: Type, index: int) -> TensorType:
    if not isinstance(source, TupleType) or not 0 <= index < len(source.parts):
        raise Error(f"{source} has no result {index}")
    return source.parts[index]


_TRAITS = Trait.STRUCTURAL | Trait.CARRIER

OPS = [
    Op("while", "stablehlo.while", None, _while, (REGIONS,), _TRAITS),
    Op("if", "stablehlo.if", None, _if, (REGIONS,), _TRAITS),
    Op("case", "stablehlo.case", None, _case, (REGIONS,), _TRAITS),
    Op("barrier", "stablehlo.optimization_barrier", None, lambda *xs: TupleType(xs), (), _TRAITS),
    Op("project", None, 1, _project, (integer("index"),), _TRAITS),
]
