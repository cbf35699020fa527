"""Reads the body of a nest of loops as a region of scalars, and runs that on whole tensors."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from lark import Token

from eqsat.errors import Error, count
from eqsat.frontends.linalg.nests.affine import Linear
from eqsat.frontends.linalg.nests.loops import Loops, Value, Varying
from eqsat.ir.building.tensor import Tensor
from eqsat.ir.graph import Node, Region
from eqsat.ir.literal import Literal
from eqsat.ir.ops import ELEMENTWISE
from eqsat.ir.types import DType, TensorType
from eqsat.mlir.read.op_context import OpContext
from eqsat.mlir.syntax import attributes as read
from eqsat.mlir.syntax.tree import Block, TokenError

INDEX = TensorType((), DType.i64)


def index_name(at: Token, loop: int) -> Token:
    """What a body calls the index of a loop. No name in the text has a space."""
    return at.update("VALUE", f"loop {loop}")


def read_index(site: OpContext) -> int:
    site.operand_types(0)
    loop = read.integer(site.take("dim", positional=True))
    if not isinstance(value := site.block.values.get(index_name(site.operation.token, loop)), int):
        raise Error(f"there is no loop {loop} around it")
    return value


def take_body(site: OpContext) -> Block:
    if len(site.regions) != 1:
        raise Error("needs one region")
    return site.take_regions()[0]


def read_body(
    site: OpContext, block: Block, types: Sequence[TensorType], known: Mapping[int, Literal]
) -> tuple[Region, dict[int, Value]]:
    """The region, and the values of its last parameters, which are what it captures."""
    end = site.operation.name.partition(".")[0] + ".yield"
    if not block.operations or block.operations[-1].name != end:
        raise TokenError(block.start, f"this block must end with {end}")
    *operations, last = block.operations
    for operation in operations:
        if operation.regions or operation.name not in site.block.functions.dialects.readers:
            message = f"{operation.name} is not supported in the body of {site.operation.name}"
            raise TokenError(operation.token, message)
    for _, type in block.arguments:
        if type.startswith("tensor"):
            raise TokenError(type, f"a body takes scalars, not {type}")
    block = replace(block, operations=[*operations, replace(last, name="func.return")])

    def copied(value: int) -> Literal | None:
        return None if site.builder.type(value).rank else site.block.constants.value_of(value)

    (region,), captures = site.block.read_regions([block], [types], copied, known)
    for node in region.nodes:
        if node.op == "opaque":
            foreign = node.attrs["foreign"]
            raise Error(f"{foreign.name}, on line {foreign.location.line}, has an unsupported type")
    outer = (Varying(Tensor(site.builder, value)) for value in captures)
    return region, dict(enumerate(outer, len(types)))


def check_yield(region: Region, dtypes: Sequence[DType]) -> None:
    if region.result_types != tuple(TensorType((), dtype) for dtype in dtypes):
        wanted = ", ".join(map(str, dtypes))
        raise Error(f"the body must yield {count(len(dtypes), 'scalar')}: {wanted}")


def evaluate(loops: Loops, region: Region, given: Mapping[int, Value]) -> dict[int, Value]:
    """Every value that follows from those that are `given`."""
    values = dict(given)
    for position, node in enumerate(region.nodes):
        is_ready = node.op != "parameter" and all(map(values.__contains__, node.operands))
        if is_ready and position not in values:
            values[position] = _evaluate(loops, node, [values[each] for each in node.operands])
    return values


def _evaluate(loops: Loops, node: Node, operands: list[Value]) -> Value:
    def apply(*xs: Tensor) -> Tensor:
        value = loops.builder.append(node.op, tuple(x.value for x in xs), node.attrs)
        return Tensor(loops.builder, value)

    match operands:
        case [] if node.op == "constant" and node.type == INDEX:
            return Linear(offset=int(node.attrs["value"].data))
        case [Linear() as x, Linear() as y] if linear := x.combined(node.op, y):
            return linear
    if isinstance(node.type, TensorType):
        if not any(operand.loops for operand in operands):
            return Varying(apply(*(loops.varying(operand).tensor for operand in operands)))
        if node.op in ELEMENTWISE and not node.type.rank:
            return loops.map(apply, *operands)
        # The two steps of tensor.extract.
        if node.op == "dynamic_slice" and node.type.size == 1 and not operands[0].loops:
            return loops.read(loops.varying(operands[0]).tensor, operands[1:])
        if node.op == "reshape" and not node.type.rank:
            return operands[0]
    raise Error(f"its body may compute only scalars, not a {node.type}")
