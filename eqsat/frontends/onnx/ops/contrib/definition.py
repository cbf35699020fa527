"""Declares a contrib op: its converter, and the schema against which its nodes are checked."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

from onnx import helper
from onnx.defs import OpSchema

FLOAT, FLOATS = OpSchema.AttrType.FLOAT, OpSchema.AttrType.FLOATS
INT, INTS = OpSchema.AttrType.INT, OpSchema.AttrType.INTS
STRINGS = OpSchema.AttrType.STRINGS

_TYPES = {
    "q8": "int8 uint8",
    "quantized": "int8 uint8 int16 uint16 int32",
    "real": "float float16 bfloat16",
    "index": "int32 int64",
    "any": "int8 uint8 float float16 bfloat16",
    **{name: name for name in ("bool", "uint8", "int32", "float")},
}
_OPTIONS = {
    "": OpSchema.FormalParameterOption.Single,
    "?": OpSchema.FormalParameterOption.Optional,
    "*": OpSchema.FormalParameterOption.Variadic,
}


class Required(NamedTuple):
    type: OpSchema.AttrType


class ContribOp:
    def __init__(self, converter: Callable[..., Any], inputs: str, /, **attributes: Any) -> None:
        """An input is `name:types`, with `?` if it is optional or `*` if it is variadic.

        An attribute is given by its default, by its type if it has none, or as `Required`.
        """
        self.converter, self._inputs, self._attributes = converter, inputs, attributes

    @cached_property
    def schema(self) -> OpSchema:
        formals = re.findall(r"(\w+):(\w+)([?*]?)", self._inputs)
        used = {types for _, types, _ in formals}
        return OpSchema(
            "contrib",
            "",
            1,
            inputs=[
                OpSchema.FormalParameter(name, f"T_{types}", param_option=_OPTIONS[mark])
                for name, types, mark in formals
            ],
            type_constraints=[
                (f"T_{types}", [f"tensor({each})" for each in _TYPES[types].split()], "")
                for types in used
            ],
            attributes=[_attribute(*each) for each in self._attributes.items()],
        )


def quantized(name: str, zero_point: str = "") -> str:
    """The inputs for a tensor of 8 bits. `zero_point` is "?" if that may be left out."""
    return f"{name}:q8 {scaling(name, zero_point)}"


def scaling(name: str, zero_point: str = "") -> str:
    return f"{name}_scale:float {name}_zero_point:q8{zero_point}"


def _attribute(name: str, given: Any) -> OpSchema.Attribute:
    if isinstance(given, Required):
        return OpSchema.Attribute(name, given.type)
    if isinstance(given, OpSchema.AttrType):
        return OpSchema.Attribute(name, given, required=False)
    return OpSchema.Attribute(name, helper.make_attribute(name, given))
