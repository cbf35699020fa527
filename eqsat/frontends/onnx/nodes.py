"""Builds one node: by its converter, or else from the function that defines it."""

from __future__ import annotations

from collections.abc import Sequence

from onnx import AttributeProto, NodeProto
from onnx.defs import OpSchema

from eqsat.errors import Error
from eqsat.frontends.onnx import schemas
from eqsat.frontends.onnx.arguments import open_inputs
from eqsat.frontends.onnx.converters import keyword_arguments, positional_arguments
from eqsat.frontends.onnx.graphs import FAILED, Value, each_graph, subgraphs
from eqsat.frontends.onnx.ops import CONVERTERS, Converter, contrib
from eqsat.frontends.onnx.scope import GraphScope
from eqsat.frontends.onnx.sequence import Data
from eqsat.ir.building.tensor import Tensor


def build_node(scope: GraphScope, node: NodeProto) -> Sequence[Value]:
    inputs = [scope.look_up(name) for name in node.input]
    while inputs and inputs[-1] is None:
        inputs.pop()
    attributes = _attributes(scope, node)
    function = scope.context.functions.get((node.domain, node.op_type, node.overload))
    results = (
        scope.call(function, inputs, attributes)
        if function
        else _build_operator(scope, node, inputs, attributes)
    )
    for index, name in enumerate(node.output):
        if name and (index >= len(results) or results[index] is None):
            raise Error(f"output {index} is not supported")
    return results


def _attributes(scope: GraphScope, node: NodeProto) -> dict[str, AttributeProto]:
    """Within a function, they may refer to those of the call."""
    found = {}
    for attribute in node.attribute:
        if not attribute.ref_attr_name:
            found[attribute.name] = attribute
        elif passed := scope.attributes.get(attribute.ref_attr_name):
            if passed.HasField("g"):
                raise Error("a graph that is passed to a function is not supported")
            found[attribute.name] = passed
    return found


def _supported(node: NodeProto, opsets: schemas.Opsets) -> tuple[OpSchema, Converter | None]:
    """An op without a converter is built from the function in its schema."""
    if node.domain == contrib.DOMAIN and node.op_type in contrib.OPS:
        op = contrib.OPS[node.op_type]
        return op.schema, op.converter
    schema = schemas.find_schema(node, opsets)
    if schema is None or not (schema.name in CONVERTERS or schemas.has_body(schema)):
        raise Error("unsupported op")
    if schemas.is_outdated(node, opsets):
        raise Error(f"the op needs opset {schemas.OLDEST_OPSET} or later; export the model again")
    if schema.name in CONVERTERS and schema.since_version > schemas.NEWEST_OPSET:
        raise Error(f"the op is supported up to opset {schemas.NEWEST_OPSET}")
    return schema, CONVERTERS.get(schema.name)


def _build_operator(
    scope: GraphScope, node: NodeProto, inputs: Sequence[Value], attributes: schemas.Attributes
) -> Sequence[Value]:
    schema, converter = _supported(node, scope.opsets)
    schemas.check_attributes(schema, attributes)
    types = [x.type if isinstance(x, Tensor) else None for x in inputs]
    graphs = subgraphs(node)
    blocked = FAILED in (*inputs, *scope.visible(graphs).values())
    if not blocked:
        schemas.check_inputs(schema, [x for x in inputs if x is not FAILED])
    if converter:
        arguments = positional_arguments(converter, scope, inputs)
        keywords = keyword_arguments(converter, scope, schema, attributes, len(node.output))
    if blocked:
        each_graph(graphs, lambda g: scope.run_graph(g, [FAILED] * len(open_inputs(g))))
        return [FAILED] * len(node.output)
    if not converter:
        body = schemas.function_body(schema, scope.opsets[schema.domain], node, attributes, types)
        return scope.call(body, inputs, {**schemas.defaults(schema), **attributes})
    try:
        results = converter(*arguments, **keywords)
    except (ValueError, IndexError, ArithmeticError) as error:
        # Converters leave it to Python to notice a list that is too short, or a stride of zero.
        shown = ", ".join(str(type) for type in types if type)
        raise Error(f"its attributes and inputs ({shown}) do not fit together: {error}") from None
    return [results] if isinstance(results, Data) else results
