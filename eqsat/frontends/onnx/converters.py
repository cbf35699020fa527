"""Calls the Python function that builds an op, as its signature asks.

It takes the node's inputs by position and its attributes by name, with the defaults of the node's
opset. An input or attribute for which it has no parameter is refused. An input is a `Tensor` or a
`TensorSequence`. If its parameter is annotated with a key of `_CONSTANT_INPUTS`, it is a constant.
That lets one parameter serve for what one opset has as an attribute and another as an input.
The keywords `scope`, `version` and `outputs` get the node's scope, the version of its op and its
number of outputs.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

from onnx import AttributeProto, helper
from onnx.defs import OpSchema

from eqsat.errors import Error
from eqsat.frontends.onnx.ops import Converter
from eqsat.frontends.onnx.schemas import Attributes, defaults
from eqsat.frontends.onnx.scope import GraphScope
from eqsat.frontends.onnx.tensors import read_tensor
from eqsat.ir.building.tensor import Tensor
from eqsat.ir.types import Array


def _single(array: Array) -> Any:
    if array.size != 1:
        raise Error(f"expected one number, got {array.size}")
    return array.item()


_CONSTANT_INPUTS: dict[str, Callable[[Array], Any]] = {
    "Array": lambda array: array,
    "Ints": lambda array: tuple(map(int, array.flat)),
    "Floats": lambda array: tuple(map(float, array.flat)),
    "int": _single,
    "float": _single,
    "bool": _single,
}


@cache
def _parameters(converter: Converter) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(converter).parameters


def positional_arguments(
    converter: Converter, scope: GraphScope, inputs: Sequence[Any]
) -> list[Any]:
    arguments = list(inputs)
    parameters = [p for p in _parameters(converter).values() if p.kind < p.KEYWORD_ONLY]
    if len(inputs) > len(parameters) and not any(p.kind is p.VAR_POSITIONAL for p in parameters):
        raise Error(f"input {len(inputs) - 1} is not supported")
    for index, (parameter, value) in enumerate(zip(parameters, inputs, strict=False)):
        read = _CONSTANT_INPUTS.get(str(parameter.annotation).removesuffix(" | None"))
        if read and isinstance(value, Tensor):
            if (array := scope.computed(value)) is None:
                raise Error(f"its input '{parameter.name}' depends on data, but must be constant")
            arguments[index] = read(array)
    return arguments


def keyword_arguments(
    converter: Converter, scope: GraphScope, schema: OpSchema, attributes: Attributes, outputs: int
) -> dict[str, Any]:
    parameters, default = _parameters(converter), defaults(schema)
    extras = {"scope": scope, "version": schema.since_version, "outputs": outputs}
    keywords = {name: value for name, value in extras.items() if name in parameters}
    takes_all = any(p.kind is p.VAR_KEYWORD for p in parameters.values())
    for name, attribute in {**default, **attributes}.items():
        value = _value(attribute, scope)
        if name in parameters or takes_all:
            keywords[name] = value
        elif name not in default or value != _value(default[name], scope):
            raise Error(f"attribute {name!r} is not supported")
    return keywords


def _value(attribute: AttributeProto, scope: GraphScope) -> Any:
    if attribute.type == AttributeProto.TENSOR:
        return read_tensor(attribute.t, scope.context.path)

    def decoded(item: Any) -> Any:
        return item.decode(errors="replace") if isinstance(item, bytes) else item

    value = helper.get_attribute_value(attribute)
    return tuple(map(decoded, value)) if isinstance(value, list) else decoded(value)
