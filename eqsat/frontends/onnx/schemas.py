"""What onnx knows of its operators: which nodes are valid, and which ops are made of others."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import onnx
from onnx import AttributeProto, FunctionProto, NodeProto, helper
from onnx.defs import OpSchema

from eqsat.errors import Error, count
from eqsat.frontends.onnx.sequence import Data
from eqsat.frontends.onnx.tensors import CODES, type_name
from eqsat.ir.building.tensor import Tensor
from eqsat.ir.types import TensorType

OLDEST_OPSET = 11
NEWEST_OPSET = 29  # a later version of an op may mean something else

Schema: TypeAlias = Any  # an OpSchema, whose stubs lack its functions and its types' names
Opsets = Mapping[str, int]
Attributes = Mapping[str, AttributeProto]


def opsets_of(owner: onnx.ModelProto | FunctionProto) -> dict[str, int]:
    return {_domain(each.domain): each.version for each in owner.opset_import}


def _domain(name: str) -> str:
    return "" if name == "ai.onnx" else name


def find_schema(node: NodeProto, opsets: Opsets) -> OpSchema | None:
    domain = _domain(node.domain)
    try:
        return onnx.defs.get_schema(node.op_type, opsets[domain], domain)
    except (onnx.defs.SchemaError, KeyError, TypeError):
        return None


def is_outdated(node: NodeProto, opsets: Opsets) -> bool:
    """Whether its op changed between its opset and the oldest that eqsat reads."""
    if opsets.get("", OLDEST_OPSET) >= OLDEST_OPSET:
        return False
    schema, oldest = find_schema(node, opsets), find_schema(node, {"": OLDEST_OPSET})
    return bool(schema and oldest and schema.since_version != oldest.since_version)


def defaults(schema: OpSchema) -> dict[str, AttributeProto]:
    found = {name: attribute.default_value for name, attribute in schema.attributes.items()}
    return {name: value for name, value in found.items() if value.type}


def check_attributes(schema: Schema, attributes: Attributes) -> None:
    formal = schema.attributes
    for name, attribute in attributes.items():
        if name not in formal:
            raise Error(f"version {schema.since_version} of the op has no attribute {name!r}")
        if attribute.type != int(formal[name].type):
            raise Error(f"attribute {name!r} must be of type {formal[name].type.name}")
    for name, wanted in formal.items():
        if wanted.required and name not in attributes:
            raise Error(f"attribute {name!r} is missing")


def check_inputs(schema: OpSchema, inputs: Sequence[Data | None]) -> None:
    if not schema.min_input <= len(inputs) <= schema.max_input:
        raise Error(f"the op cannot take {count(len(inputs), 'input')}")
    formals = schema.inputs
    for index, x in enumerate(inputs):
        formal = formals[min(index, len(formals) - 1)]
        if x is None:
            if formal.option != OpSchema.FormalParameterOption.Optional:
                raise Error(f"input {formal.name!r} is missing")
            continue
        name = f"tensor({type_name(CODES[x.dtype])})"
        if (name if isinstance(x, Tensor) else f"seq({name})") not in formal.types:
            shown = x.type if isinstance(x, Tensor) else f"sequence of {x.dtype}"
            raise Error(f"input {formal.name!r} cannot be a {shown}")


def has_body(schema: Schema) -> bool:
    return bool(schema.has_function or schema.has_context_dependent_function)


def function_body(
    schema: Schema,
    opset: int,
    node: NodeProto,
    attributes: Attributes,
    types: Sequence[TensorType | None],
) -> FunctionProto:
    """An op's definition in other ops. Those for each opset mean the same."""
    versions = schema.function_opset_versions or schema.context_dependent_function_opset_versions
    version = max((each for each in versions if each <= opset), default=min(versions))
    function = FunctionProto()
    if schema.has_function:
        function.ParseFromString(schema.get_function_with_opset_version(version))
        return function
    inputs = [f"x{index}" if type else "" for index, type in enumerate(types)]
    outputs = [f"y{index}" if name else "" for index, name in enumerate(node.output)]
    call = NodeProto(op_type=node.op_type, input=inputs, output=outputs)
    for name, attribute in attributes.items():
        call.attribute.append(attribute)
        call.attribute[-1].name = name
    described = [
        helper.make_tensor_type_proto(CODES[type.dtype], type.shape) if type else onnx.TypeProto()
        for type in types
    ]
    try:
        body = schema.get_context_dependent_function_with_opset_version(
            version, call.SerializeToString(), [each.SerializeToString() for each in described]
        )
    except (RuntimeError, ValueError, onnx.shape_inference.InferenceError) as error:
        raise Error(f"onnx does not define the op for these inputs: {error}") from None
    if not body:
        raise Error("onnx does not define the op for these inputs and attributes")
    function.ParseFromString(body)
    return function
