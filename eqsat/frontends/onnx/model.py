"""From the bytes of a model to a module."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError  # type: ignore[import-untyped, unused-ignore]

from eqsat.errors import Error
from eqsat.frontends.onnx.arguments import argument_types
from eqsat.frontends.onnx.nodes import build_node
from eqsat.frontends.onnx.schemas import opsets_of
from eqsat.frontends.onnx.scope import Context, GraphScope
from eqsat.frontends.onnx.upgrade import upgraded
from eqsat.ir.builder import Builder
from eqsat.ir.building.constants import Folder
from eqsat.ir.function import Function
from eqsat.ir.module import Module
from eqsat.ir.sizes import Sizes
from eqsat.text import joined


def read_model(chunks: Iterable[bytes], path: Path | None, fold: Folder, sizes: Sizes) -> Module:
    model = upgraded(_parse(joined(chunks)), path)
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
