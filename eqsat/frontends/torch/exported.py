"""`eqsat.from_torch`: a model or an exported program in, one module with its weights out."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch.export.graph_signature import InputKind, OutputKind

from eqsat.errors import Error
from eqsat.frontends.torch.decompositions import decompositions
from eqsat.frontends.torch.layouts import Layout, Traced
from eqsat.frontends.torch.tensors import literal_of
from eqsat.frontends.torch.translation import (
    Translation,
    is_projection,
    is_settled,
    joined,
    translate,
)
from eqsat.ir.builder import Builder
from eqsat.ir.building.tensor import Tensor
from eqsat.ir.function import Function
from eqsat.ir.module import Module
from eqsat.ir.redundancy import without_redundancy

_INSTEAD = 'torch.compile(model, backend="eqsat")'


def read_program(source: Any, examples: Sequence[Any]) -> Module:
    program = _functional(source, examples)
    signature, traced = program.graph_signature, Traced({})
    for spec in signature.output_specs:
        if spec.kind not in (OutputKind.USER_OUTPUT, OutputKind.TOKEN):
            raise Error(
                f"the model writes to {spec.target}, which a module cannot do; "
                f"call model.eval() if it is in training mode, or use {_INSTEAD}"
            )
    nodes = [
        n for n in program.graph.nodes if n.op == "call_function" and not is_settled(n, traced)
    ]
    translations = _translations(nodes, traced)
    placeholders = program.graph.find_nodes(op="placeholder")
    specs = dict(zip(placeholders, signature.input_specs, strict=True))
    tensors = [node for node in placeholders if isinstance(node.meta.get("val"), torch.Tensor)]
    inputs = [node for node in tensors if specs[node].kind is InputKind.USER_INPUT]
    builder = Builder(_layout(node, traced).type for node in inputs)
    given = {node: Tensor(builder, value) for value, node in enumerate(inputs)}
    weights = {**program.state_dict, **program.constants}
    for node in tensors:
        if node.users and node not in given:
            literal = literal_of(weights[specs[node].target], _layout(node, traced).type)
            given[node] = Tensor(builder, builder.constant(literal))
    values = joined(nodes, translations, traced, builder, given)
    results = [each for each in program.graph.output_node().args[0] if each is not None]
    if others := [each for each in results if not isinstance(values.get(each), Tensor)]:
        raise Error(f"the model must return only tensors, and returns {others[0]}")
    body = without_redundancy(builder.finish(values[node].value for node in results))
    return Module((Function("main", body, input_names=tuple(node.name for node in inputs)),))


def _functional(source: Any, examples: Sequence[Any]) -> Any:
    """The exported program in core ATen, with fixed sizes."""
    is_exported = isinstance(source, torch.export.ExportedProgram)
    if not (is_exported or isinstance(source, torch.nn.Module)):
        raise Error(
            f"expected a torch.nn.Module or an ExportedProgram, got {type(source).__name__}"
        )
    keywords: dict[str, Any] = {}
    if is_exported and source.range_constraints and not examples and source.example_inputs:
        examples, keywords = source.example_inputs
    try:
        if examples or keywords or not is_exported:
            model = source.module() if is_exported else source
            source = torch.export.export(model, tuple(examples), keywords)
        return source.run_decompositions(dict(decompositions()))
    except Exception as error:  # tracing runs the user's code, which may raise anything
        reason = str(error).strip().partition("\n")[0] or type(error).__name__
        raise Error(f"PyTorch cannot export the model with these examples: {reason}") from error


def _translations(nodes: Sequence[Any], traced: Traced) -> dict[Any, Translation]:
    translations, refusals = {}, {}
    for node in nodes:
        try:
            if not is_projection(node):
                translations[node] = translate(node, traced)
        except Error as error:
            refusals[node.target] = f"{node.target} ({error.message})"
    if refusals:
        listed = ", ".join(refusals.values())
        raise Error(f"cannot translate {listed}; {_INSTEAD} leaves such ops to PyTorch")
    return translations


def _layout(node: Any, traced: Traced) -> Layout:
    try:
        layout: Layout = traced[node]
    except Error as error:
        raise Error(f"cannot read input {node.name}: {error.message}") from None
    return layout
