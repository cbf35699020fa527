"""The IR verifier: checks a region's SSA form and types from scratch, whatever built it."""

from eqsat.errors import Error
from eqsat.ir.graph import Region
from eqsat.ir.ops import OPS
from eqsat.ir.types import as_tensor


def verify(region: Region) -> None:
    if len(region.nodes) < len(region.parameters):
        raise Error("a parameter has no node")
    for value in range(len(region.nodes)):
        try:
            _verify_node(region, value)
        except Error as error:
            raise Error(f"node {value} ({region.nodes[value].op}): {error.message}") from None
    for result in region.results:
        if not 0 <= result < len(region.nodes):
            raise Error(f"result {result} is not a value")
        as_tensor(region.nodes[result].type)


def _verify_node(region: Region, value: int) -> None:
    node = region.nodes[value]
    if node.op not in OPS:
        raise Error("unknown op")
    if value < len(region.parameters):
        if dict(node.attrs) != {"index": value, "type": region.parameters[value]}:
            raise Error(f"must be parameter {value}")
    elif node.op == "parameter":
        raise Error("is not a parameter of its region")
    if any(not 0 <= operand < value for operand in node.operands):
        raise Error("reads a value before its definition")
    op = OPS[node.op]
    inferred = op.result_type(region.operand_types(node), op.bind(node.attrs))
    if inferred != node.type:
        raise Error(f"has type {node.type}, but its operands give {inferred}")
    for inner in node.attrs.regions:
        verify(inner)
