"""Ops that apply a body to elements of their operands."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from eqsat.errors import Error, count
from eqsat.ir.builder import Builder
from eqsat.ir.building.batching import inline_batched
from eqsat.ir.graph import Region
from eqsat.ir.ops import ELEMENTWISE, OPS
from eqsat.ir.ops.contraction import COMBINERS
from eqsat.ir.redundancy import without_redundancy
from eqsat.ir.types import DType, Ints, Kind, OpaqueType, TensorType
from eqsat.mlir.read.op_context import NotModelled, OpContext, Reader
from eqsat.mlir.read.ops.contraction import placement, steps
from eqsat.mlir.read.ops.indexing import dimension_numbers
from eqsat.mlir.syntax import fields
from eqsat.mlir.syntax.tree import Block, TokenError

_APPLIED = {OPS[name].mlir: name for name in ELEMENTWISE if not OPS[name].attributes}


def _parameters(site: OpContext, block: Block) -> list[TensorType]:
    types = []
    for _, token in block.arguments:
        if isinstance(type := site.block.unit.type(token), OpaqueType):
            raise NotModelled
        if not isinstance(type, TensorType) or type.rank:
            raise TokenError(token, f"a body takes tensors of rank 0, not {token}")
        types.append(type)
    return types


def read_bodies(site: OpContext, number: int) -> list[Region]:
    if len(blocks := site.take_regions()) != number:
        raise Error(f"needs {count(number, 'region')}")
    parameters = [_parameters(site, block) for block in blocks]
    regions, captures = site.block.read_regions(blocks, parameters, site.block.constants.value_of)
    if captures or any(region.has_effects for region in regions):
        raise NotModelled
    return regions


def _combiner(body: Region) -> str | None:
    """The op that the whole body applies to its two arguments, if that is all it does."""
    if len(body.parameters) != 2 or len({*body.parameters, *body.result_types}) != 1:
        return None
    body = without_redundancy(body)
    if body.results == (1,):
        return "replace"
    last = body.nodes[-1]
    is_simple = body.results == (2,) and sorted(last.operands) == [0, 1]
    return last.op if is_simple and last.op in COMBINERS else None


def _promoted(site: OpContext, values: Sequence[int], body: Region) -> list[int]:
    """A body may accumulate in a wider type than its inputs have."""
    promoted = list(values)
    for index, (value, scalar) in enumerate(zip(values, body.parameters, strict=False)):
        if _widens(site.builder.type(value).dtype, scalar.dtype):
            promoted[index] = site.builder.add("convert", value, dtype=scalar.dtype)
    return promoted


def _widens(narrow: DType, wide: DType) -> bool:
    alike = narrow.kind is wide.kind or (narrow.kind | wide.kind) in Kind.INTEGER
    return narrow is not wide and alike and narrow.bits <= wide.bits


def _applying(
    site: OpContext, op: str, operands: Sequence[int], body: Region, **attrs: Any
) -> Ints:
    combiner = _combiner(body)
    fits = operands and site.builder.type(operands[0]).with_shape(()) in body.parameters
    if fits and combiner and (combiner != "replace" or op == "scatter"):
        return (site.builder.add(op, *operands, combiner=combiner, **attrs),)
    return site.builder.add_with_regions(f"{op}_with", operands, [body], **attrs)


def _reduce(site: OpContext) -> Ints:
    axes = tuple(sorted(site.integers("dimensions")))
    if not site.positional:
        (body,) = read_bodies(site, 1)
        return _applying(site, "reduce", _promoted(site, site.operands, body), body, axes=axes)
    if (applied := _APPLIED.get(name := str(site.take(positional=True)))) is None:
        raise NotModelled(f"eqsat does not know {name} as an elementwise op")
    if applied in COMBINERS:
        return (site.add("reduce", axes=axes, combiner=applied),)
    builder = Builder([site.operand_types(2)[1]] * 2)
    body = builder.finish([builder.add(applied, 0, 1)])
    return _applying(site, "reduce", site.operands, body, axes=axes)


def reduce_window(site: OpContext, body: Region, **attrs: Ints) -> Ints:
    return _applying(site, "reduce_window", _promoted(site, site.operands, body), body, **attrs)


def _reduce_window(site: OpContext) -> Ints:
    window = site.integers("window_dimensions")
    return reduce_window(
        site,
        read_bodies(site, 1)[0],
        window=window,
        **placement(site, len(window)),
        base_dilation=steps(site, len(window), "base_dilations"),
        window_dilation=steps(site, len(window), "window_dilations"),
    )


def _scatter(site: OpContext) -> Ints:
    (body,), number = read_bodies(site, 1), len(site.operands) // 2
    xs, updates = site.operands[:number], site.operands[number + 1 :]
    indices = site.operands[number : number + 1]
    return _applying(
        site,
        "scatter",
        [*_promoted(site, xs, body), *indices, *_promoted(site, updates, body)],
        body,
        **dimension_numbers(site.take("scatter_dimension_numbers"), fields.SCATTER),
        sorted=site.flag("indices_are_sorted"),
        unique=site.flag("unique_indices"),
    )


def _select_and_scatter(site: OpContext) -> Ints:
    x = site.operand_types(3)[0]
    select, scatter = read_bodies(site, 2)
    operands = [_promoted(site, [value], scatter)[0] for value in site.operands]
    if operands != site.operands and select.parameters == (x.with_shape(()),) * 2:
        builder = Builder(scatter.parameters[:1] * 2)
        narrowed = [builder.add("convert", value, dtype=x.dtype) for value in range(2)]
        select = builder.finish(builder.inline(select, narrowed))
    window = site.integers("window_dimensions", default=(1,) * x.rank)
    return site.builder.add_with_regions(
        "select_and_scatter", operands, [select, scatter], window=window, **placement(site, x.rank)
    )


def _sort(site: OpContext) -> Ints:
    axis = site.integer("dimension", default=-1)
    if axis < 0 and site.operands:
        axis += site.builder.type(site.operands[0]).rank
    return site.builder.add_with_regions(
        "sort", site.operands, read_bodies(site, 1), axis=axis, stable=site.flag("is_stable")
    )


def _map(site: OpContext) -> Ints:
    (body,), types = read_bodies(site, 1), site.operand_types(len(site.operands))
    shape = types[0].shape if types else ()
    if types != [scalar.with_shape(shape) for scalar in body.parameters]:
        raise Error("the inputs must have one shape, and the body must take an element of each")
    if site.integers("dimensions") != tuple(range(len(shape))):
        raise Error("the dimensions must be all of the inputs', in order")
    try:
        return inline_batched(site.builder, body, site.operands, shape)
    except Error:
        raise NotModelled from None


READERS: dict[str, Reader] = {
    "stablehlo.reduce": _reduce,
    "stablehlo.reduce_window": _reduce_window,
    "stablehlo.scatter": _scatter,
    "stablehlo.select_and_scatter": _select_and_scatter,
    "stablehlo.sort": _sort,
    "stablehlo.map": _map,
}
