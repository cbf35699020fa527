"""Translates the nodes of a graph of ATen ops, and joins their IR."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import torch

from eqsat.errors import Error
from eqsat.frontends.torch.decompositions import name_of
from eqsat.frontends.torch.layouts import DTYPES, Layout, Traced
from eqsat.frontends.torch.ops import ON_EMPTY_TENSORS, OPS
from eqsat.frontends.torch.ops.operands import Result
from eqsat.ir.axes import inverse
from eqsat.ir.builder import Builder
from eqsat.ir.building.tensor import Tensor
from eqsat.ir.graph import Region

# The traced result says all that these keywords do.
_OF_THE_RESULT = {"device", "dtype", "layout", "memory_format", "non_blocking", "pin_memory"}


@dataclass(frozen=True)
class Translation:
    """One node as a region, whose parameters are the values of the nodes `operands`."""

    region: Region
    operands: tuple[Any, ...]


def is_projection(node: Any) -> bool:
    return node.op == "call_function" and node.target is operator.getitem


def is_settled(node: Any, traced: Traced) -> bool:
    """Whether the sizes alone decide the node: it is a number, or an assertion that holds."""
    name = name_of(node.target)
    if name == "_assert_scalar":
        condition = node.args[0]
        is_node = isinstance(condition, torch.fx.Node)
        return bool(traced.is_number(condition) and traced[condition] if is_node else condition)
    return name == "_assert_tensor_metadata" or traced.is_number(node)


def translate(node: Any, traced: Traced) -> Translation:
    """Raises `Error`, with the reason, for a node that must be left to PyTorch."""
    name = name_of(node.target)
    if name not in OPS and name != "as_strided":
        raise Error("eqsat has no such op")
    operands = tuple(each for each in node.all_input_nodes if isinstance(traced[each], Layout))
    builder = Builder(traced[each].type for each in operands)
    tensors = {each: Tensor(builder, value) for value, each in enumerate(operands)}
    layouts = traced[node] if isinstance(traced[node], tuple) else (traced[node],)
    types = [layout.type for layout in layouts if layout]
    if not types:
        raise Error("it has no result")
    if name not in ON_EMPTY_TENSORS and not all(t.size for t in (types[0], *builder.parameters)):
        raise Error("a tensor is empty")

    def value(argument: Any) -> Any:
        if isinstance(argument, tuple | list):
            return tuple(map(value, argument))
        if isinstance(argument, complex):
            raise Error("is not translated for complex numbers")
        if isinstance(argument, torch.fx.Node):
            return tensors.get(argument) or traced[argument]
        return argument

    positional, keywords = _arguments(node)
    if name == "as_strided":
        x, *_, offset = positional
        found = _restrided(value(x), traced[x], traced[node], value(offset))
    else:
        result = Result(builder, types[0].shape, types[0].dtype, DTYPES[torch.get_default_dtype()])
        found = OPS[name](result, *value(positional), **{k: value(v) for k, v in keywords.items()})
    pairs = zip(found if isinstance(found, list) else [found], layouts, strict=True)
    results = [x.convert(each.type.dtype).reshape(*each.type.shape) for x, each in pairs if each]
    return Translation(builder.finish(x.value for x in results), operands)


def _arguments(node: Any) -> tuple[list[Any], dict[str, Any]]:
    """All the arguments of the op's schema, with the defaults filled in."""
    positional, keywords = list(node.args), {}
    for parameter in node.target._schema.arguments[len(positional) :]:
        argument = node.kwargs.get(parameter.name, parameter.default_value)
        if not parameter.kwarg_only:
            positional.append(argument)
        elif parameter.name not in _OF_THE_RESULT:
            keywords[parameter.name] = argument
    return positional, keywords


def _restrided(x: Tensor, old: Layout, new: Layout, offset: int | None) -> Tensor:
    """`as_strided`, where it reads each element of its operand once and nothing else."""
    if offset is not None or not (old.is_dense and new.is_dense) or old.type.size != new.type.size:
        raise Error("it reads a tensor's storage")
    return x.transpose(old.order).reshape(*new.stored.shape).transpose(inverse(new.order))


def joined(
    nodes: Iterable[Any],
    translations: Mapping[Any, Translation],
    traced: Traced,
    builder: Builder,
    given: Mapping[Any, Tensor],
) -> dict[Any, Any]:
    """Appends the nodes to `builder`. Gives the tensor or tensors of each, and those `given`."""
    values: dict[Any, Any] = dict(given)
    for node in nodes:
        if is_projection(node):
            values[node] = values[node.args[0]][node.args[1]]
            continue
        translation = translations[node]
        operands = [values[operand].value for operand in translation.operands]
        results = (Tensor(builder, each) for each in builder.inline(translation.region, operands))
        if isinstance(traced[node], tuple):
            values[node] = [layout and next(results) for layout in traced[node]]
        else:
            values[node] = next(results)
    return values
