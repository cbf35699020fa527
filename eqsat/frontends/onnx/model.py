"""From the bytes of a model to a module."""

from __future__ import annotations

import math
from collections.abc import Iterable
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError  # type: ignore[import-untyped, unused-ignore]
from onnx import version_converter

from eqsat.errors import Error
from eqsat.frontends.onnx.arguments import argument_types
from eqsat.frontends.onnx.graphs import nested_nodes
from eqsat.frontends.onnx.nodes import build_node
from eqsat.frontends.onnx.schemas import OLDEST_OPSET, is_outdated, opsets_of
from eqsat.frontends.onnx.scope import Context, GraphScope
from eqsat.ir.builder import Builder
from eqsat.ir.building.constants import LARGEST_SMALL_CONSTANT, Folder
from eqsat.ir.function import Function
from eqsat.ir.module import Module
from eqsat.ir.sizes import Sizes
from eqsat.text import joined

# From before these opsets, the version converter changes what the op computes.
_CONVERTIBLE_FROM = {"Upsample": 11, "Resize": 11, "Scan": 9}


def read_model(chunks: Iterable[bytes], path: Path | None, fold: Folder, sizes: Sizes) -> Module:
    model = _upgraded(_parse(joined(chunks)))
    functions = {(f.domain, f.name, f.overload): f for f in model.functions}
    builder = Builder(argument_types(model.graph, sizes))
    context = Context(path, fold, functions, build_node)
    scope = GraphScope.outermost(context, builder, opsets_of(model))
    return Module((Function("main", scope.finish(model.graph, len(builder.parameters))),))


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


def _upgraded(model: onnx.ModelProto) -> onnx.ModelProto:
    """A model that cannot be upgraded stays as it is, and its outdated nodes are refused."""
    opsets = opsets_of(model)
    outdated = {node.op_type for node in nested_nodes(model.graph) if is_outdated(node, opsets)}
    if not outdated or any(opsets[""] < _CONVERTIBLE_FROM.get(op, 0) for op in outdated):
        return model
    weights = _take_weights(model.graph)
    try:
        onnx.checker.check_model(model)  # the converter trusts its input
        model = version_converter.convert_version(model, OLDEST_OPSET)
    except (
        onnx.checker.ValidationError,
        onnx.shape_inference.InferenceError,
        version_converter.ConvertError,
        RuntimeError,
        ValueError,
    ):
        pass
    model.graph.initializer.extend(weights)
    return model


def _take_weights(graph: onnx.GraphProto) -> list[onnx.TensorProto]:
    """Makes inputs of the large initializers, which the converter would copy many times over."""
    inputs, weights = {value.name for value in graph.input}, []
    for index in reversed(range(len(graph.initializer))):
        if math.prod((tensor := graph.initializer[index]).dims) > LARGEST_SMALL_CONSTANT:
            weights.append(graph.initializer.pop(index))
            if tensor.name not in inputs:
                graph.input.append(
                    onnx.helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims)
                )
    return weights[::-1]
