"""Brings a model of an old opset to the oldest that eqsat reads, with onnx's version converter."""

from __future__ import annotations

import math
from pathlib import Path

import onnx
from onnx import GraphProto, ModelProto, TensorProto, helper, numpy_helper, version_converter

from eqsat.errors import Error
from eqsat.frontends.onnx.graphs import nested_graphs, nested_nodes
from eqsat.frontends.onnx.legacy import prepare_for_converter
from eqsat.frontends.onnx.schemas import OLDEST_OPSET, is_outdated, opsets_of
from eqsat.frontends.onnx.tensors import read_tensor
from eqsat.ir.building.constants import LARGEST_SMALL_CONSTANT


def upgraded(model: ModelProto, path: Path | None) -> ModelProto:
    """The model itself if none of its ops has changed since its opset."""
    opsets = opsets_of(model)
    outdated = {node.op_type for node in nested_nodes(model.graph) if is_outdated(node, opsets)}
    if not outdated:
        return model
    if "Scan" in outdated and opsets[""] == 8:  # the converter drops its batch axis
        raise Error("Scan needs opset 9 or later, and the model has opset 8; export it again")
    weights = _take_weights(model.graph)
    embed_external_data(model.graph, path)
    # With typed outputs the converter validates its result, and then rejects the f32 constants
    # that it gave to a Clip or a Pad of another type. eqsat infers and checks the types itself.
    for output in model.graph.output:
        output.ClearField("type")
    try:
        _check(model)  # the converter trusts its input
        prepare_for_converter(model, opsets[""])
        converted = version_converter.convert_version(model, OLDEST_OPSET)
    except (
        onnx.checker.ValidationError,
        onnx.shape_inference.InferenceError,
        version_converter.ConvertError,
        RuntimeError,
        ValueError,
    ) as error:
        raise Error(
            f"onnx's version converter cannot take it from opset {opsets['']} to {OLDEST_OPSET}: "
            + " ".join(str(error).split())
        ) from None
    if opsets[""] == 10:
        _restore_nearest_mode(converted.graph)
    converted.graph.initializer.extend(weights)
    return converted


def _restore_nearest_mode(graph: GraphProto) -> None:
    """The converter makes every Resize of opset 10 round down, even where it shrinks an axis."""
    for node in nested_nodes(graph):
        for attribute in node.attribute:
            if (node.op_type, attribute.name) == ("Resize", "nearest_mode"):
                attribute.s = b""


def _take_weights(graph: GraphProto) -> list[TensorProto]:
    """Makes inputs of the large initializers, which the converter would copy many times over."""
    inputs, weights = {value.name for value in graph.input}, []
    for index in reversed(range(len(graph.initializer))):
        if math.prod((tensor := graph.initializer[index]).dims) > LARGEST_SMALL_CONSTANT:
            weights.append(graph.initializer.pop(index))
            if tensor.name not in inputs:
                graph.input.append(
                    helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims)
                )
    return weights[::-1]


def embed_external_data(graph: GraphProto, path: Path | None) -> None:
    """The checker would look for the files in the working directory."""
    tensors = [tensor for each in nested_graphs(graph) for tensor in each.initializer]
    tensors += [attribute.t for node in nested_nodes(graph) for attribute in node.attribute]
    for tensor in tensors:
        if tensor.data_location == TensorProto.EXTERNAL:
            tensor.CopyFrom(numpy_helper.from_array(read_tensor(tensor, path).array(), tensor.name))


def _check(model: ModelProto) -> None:
    """Runs onnx's checker, but lets inputs and outputs go without shapes, as runtimes do."""
    shaped = ModelProto()
    shaped.CopyFrom(model)
    for value in (*shaped.graph.input, *shaped.graph.output):
        if value.type.WhichOneof("value") in (None, "tensor_type"):
            tensor = value.type.tensor_type
            tensor.elem_type = tensor.elem_type or TensorProto.FLOAT
            tensor.shape.SetInParent()
    onnx.checker.check_model(shaped)
