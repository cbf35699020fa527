"""From the bytes of a model to a module."""

from __future__ import annotations

import math
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import onnx
from google.protobuf.message import (  # type: ignore[import-untyped, unused-ignore]
    DecodeError,
    EncodeError,
)
from onnx import TensorProto

from eqsat.errors import Error
from eqsat.frontends.onnx.arguments import argument_types, declared_interface, open_inputs
from eqsat.frontends.onnx.nodes import build_node
from eqsat.frontends.onnx.schemas import opsets_of
from eqsat.frontends.onnx.scope import Context, GraphScope
from eqsat.frontends.onnx.tensors import read_tensor
from eqsat.frontends.onnx.upgrade import embed_external_data, upgraded
from eqsat.ir.builder import Builder
from eqsat.ir.building.constants import LARGEST_SMALL_CONSTANT, Folder
from eqsat.ir.function import Function
from eqsat.ir.literal import Literal
from eqsat.ir.module import Module
from eqsat.ir.signature.sizes import Sizes


def read_model(
    content: bytes, weights: Mapping[str, Literal], path: Path | None, fold: Folder, sizes: Sizes
) -> Module:
    """`weights` has the data of the initializers that `content` only declares."""
    model = _parse(content)
    sizes.declared = declared_interface(model.graph)
    model = upgraded(model, path)
    graph = model.graph
    functions = {(f.domain, f.name, f.overload): f for f in model.functions}
    builder = Builder(argument_types(graph, sizes))
    inputs = tuple(value.name for value in open_inputs(graph))
    context = Context(path, fold, functions, build_node)
    scope = GraphScope.outermost(context, builder, opsets_of(model))
    scope.values.update({name: scope.constant(weight) for name, weight in weights.items()})
    for declarations in (graph.initializer, graph.input):
        for index in reversed(range(len(declarations))):
            if declarations[index].name in weights:
                del declarations[index]
    body = scope.finish(graph, len(builder.parameters))
    outputs = tuple(value.name for value in graph.output)
    return Module((Function("main", body, input_names=inputs, output_names=outputs),))


def split_other_weights(
    content: bytes, known: Mapping[str, Literal], path: Path | None
) -> tuple[bytes, dict[str, Literal]]:
    """Goes on from `wire.split_weights`, to typed fields, Constant nodes and external data.

    The model then needs no other file. A tensor that cannot be read stays, for the reader to tell.
    """
    model, weights = _parse(content), dict(known)
    graph = model.graph

    def is_large(tensor: TensorProto) -> bool:
        return math.prod(tensor.dims) > LARGEST_SMALL_CONSTANT

    def declare(tensor: TensorProto, name: str) -> TensorProto:
        weights[name] = read_tensor(tensor, path)
        return TensorProto(name=name, dims=tensor.dims, data_type=tensor.data_type)

    for tensor in graph.initializer:
        if is_large(tensor) and tensor.name not in known:
            with suppress(Error):
                tensor.CopyFrom(declare(tensor, tensor.name))
    for index, node in reversed(list(enumerate(graph.node))):
        form = node.op_type, node.domain, len(node.output), [each.name for each in node.attribute]
        if form == ("Constant", "", 1, ["value"]) and is_large(node.attribute[0].t):
            with suppress(Error):
                graph.initializer.append(declare(node.attribute[0].t, node.output[0]))
                del graph.node[index]
    with suppress(Error):
        embed_external_data(graph, path)
    return model.SerializeToString(), weights


def serialized(model: onnx.ModelProto) -> bytes:
    if not model.ir_version:
        raise Error("the ONNX model has no ir_version")
    try:
        return bytes(model.SerializeToString())
    except (EncodeError, ValueError):
        raise Error("the model is beyond protobuf's limit of 2 GiB; give its path") from None


def _parse(data: bytes) -> onnx.ModelProto:
    model = onnx.ModelProto()
    try:
        model.ParseFromString(data)
    except DecodeError:
        raise Error("the ONNX model is damaged or cut off") from None
    for part, content in (("outputs", model.graph.output), ("opset", model.opset_import)):
        if not content:
            raise Error(f"the ONNX model is damaged or cut off: it has no {part}")
    return model
