"""Loops, branches, barriers and tuples."""

from __future__ import annotations

from collections.abc import Sequence

from eqsat.errors import Error, count
from eqsat.ir.literal import Literal
from eqsat.ir.signature.nests import has_tuples, leaves
from eqsat.ir.types import Ints
from eqsat.mlir.read.op_context import OpContext, Reader
from eqsat.mlir.syntax import attributes as read
from eqsat.mlir.syntax.tree import Block


def _with_regions(
    site: OpContext, op: str, state: Sequence[int], known: dict[int, Literal] | None = None
) -> Ints:
    block = site.block
    constants = block.constants

    def copied(value: int) -> Literal | None:
        return constants.written_in(value) or (
            constants.size_in(value) if block.functions.dynamic else None
        )

    blocks, types = site.take_regions(), [site.builder.type(value) for value in state]
    regions, captures = block.read_regions(blocks, [types] * len(blocks), copied, known)
    if op == "while" and regions and len(regions[-1].results) != len(state):
        raise Error(f"the body must return {count(len(state), 'value')}")
    return site.builder.add_with_regions(op, [*site.operands, *captures], regions)


def _hands_on(body: Block, index: int) -> bool:
    """Whether a loop's body returns that part of the state as it is."""
    returned = body.operations[-1].operands if body.operations else []
    return returned[index : index + 1] == [name for name, _ in body.arguments[index : index + 1]]


def _while(site: OpContext) -> Sequence[int]:
    # Sizes that ride along in the state must be known inside the loop, and after it.
    sizes: dict[int, Literal] = {}
    if site.block.functions.dynamic and site.regions and not has_tuples(site.nested_operands):
        for index, operand in enumerate(site.operands):
            if _hands_on(site.regions[-1], index) and (
                size := site.block.constants.size_in(operand)
            ):
                sizes[index] = size
    results = _with_regions(site, "while", site.operands, sizes)
    return [site.operands[i] if i in sizes else result for i, result in enumerate(results)]


def _branches(op: str) -> Reader:
    def read_op(site: OpContext) -> Ints:
        site.operand_types(1)
        return _with_regions(site, op, [])

    return read_op


def _tuple_element(site: OpContext) -> list[int]:
    given = site.take("index", positional=True)
    while isinstance(given, list) and given:  # %x[1] reads as a range without a limit
        given = given[0]
    index = read.integer(given)
    match site.nested_operands:
        case [tuple() as parts] if 0 <= index < len(parts):
            return leaves([parts[index]])
    raise Error(f"needs a tuple that has an element {index}")


READERS: dict[str, Reader] = {
    "stablehlo.while": _while,
    "stablehlo.if": _branches("if"),
    "stablehlo.case": _branches("case"),
    "stablehlo.optimization_barrier": lambda site: site.builder.results(site.add("barrier")),
    "stablehlo.tuple": lambda site: site.operands,
    "stablehlo.get_tuple_element": _tuple_element,
}
