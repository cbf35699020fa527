"""Rewrites the nodes of old opsets whose meaning onnx's version converter would change."""

from __future__ import annotations

import numpy as np
from onnx import ModelProto, NodeProto, helper, shape_inference

from eqsat.errors import Error
from eqsat.frontends.onnx.graphs import nested_graphs, nested_nodes

_ALIGNED_BY_AXIS = ("Add", "Sub", "Mul", "Div", "Pow")
_LARGEST = float(np.finfo(np.float32).max)


def prepare_for_converter(model: ModelProto, opset: int) -> None:
    if opset < 7:
        _align_last_axes(model)
    if opset >= 6:
        _spell_out_clip_bounds(model)


def _align_last_axes(model: ModelProto) -> None:
    """Before opset 7, a second operand may line up with any axis. It gets unit axes at its end."""
    ranks, graphs = _ranks(model), nested_graphs(model.graph)
    names = {name for node in nested_nodes(model.graph) for name in (*node.input, *node.output)}
    for graph in graphs:
        for index, node in reversed(list(enumerate(graph.node))):
            if (axis := _take_axis(node)) is None:
                continue
            if not ranks.keys() >= set(node.input):
                raise Error(f"{node.op_type} before opset 7 needs inputs of known rank")
            whole, part = (ranks[name] for name in node.input)
            is_aligned = node.op_type == "PRelu" and part != 1
            if is_aligned or not (axes := range(part, whole - axis % max(whole, 1))):
                continue
            aligned = node.input[1]
            while aligned in names:
                aligned += "_aligned"
            names.add(aligned)
            unsqueeze = helper.make_node("Unsqueeze", [node.input[1]], [aligned], axes=list(axes))
            node.input[1] = aligned
            graph.node.insert(index, unsqueeze)


def _take_axis(node: NodeProto) -> int | None:
    """The axis at which the node's second operand starts, unless the last axes line up."""
    if node.domain not in ("", "ai.onnx"):
        return None
    if node.op_type == "PRelu":  # a vector has a slope for each channel
        return 1
    for index, attribute in enumerate(node.attribute):
        if node.op_type in _ALIGNED_BY_AXIS and attribute.name == "axis":
            return int(node.attribute.pop(index).i)
    return None


def _ranks(model: ModelProto) -> dict[str, int]:
    ranks: dict[str, int] = {}
    for graph in nested_graphs(shape_inference.infer_shapes(model).graph):
        ranks |= {tensor.name: len(tensor.dims) for tensor in graph.initializer}
        for value in (*graph.input, *graph.value_info, *graph.output):
            if value.type.tensor_type.HasField("shape"):
                ranks[value.name] = len(value.type.tensor_type.shape.dim)
    return ranks


def _spell_out_clip_bounds(model: ModelProto) -> None:
    """From opset 6 to 10, the default bounds are finite."""
    for node in nested_nodes(model.graph):
        if node.op_type == "Clip" and node.domain in ("", "ai.onnx"):
            given = {attribute.name for attribute in node.attribute}
            bounds = {"min": -_LARGEST, "max": _LARGEST}.items()
            node.attribute.extend(helper.make_attribute(*x) for x in bounds if x[0] not in given)
