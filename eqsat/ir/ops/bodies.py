"""Ops that apply a body, a region of scalars that captures nothing, to elements of their operands.

Those named `..._with` are the general forms, for any body and any number of inputs, of the ops
that have a `combiner`. A body takes the accumulated values first, and then the new ones.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from eqsat.errors import Error, count
from eqsat.ir.axes import check_axes
from eqsat.ir.graph import Region
from eqsat.ir.ops.contraction import check_init, reduced_shape
from eqsat.ir.ops.control import PREDICATE, check_regions
from eqsat.ir.ops.definition import REGIONS, Attribute, Op, Trait, boolean, integer, integers
from eqsat.ir.ops.indexing import SCATTER_ATTRIBUTES, Indexing
from eqsat.ir.ops.windows import PLACEMENT, SLIDING, Sliding
from eqsat.ir.types import Ints, TensorType, TupleType

Types = tuple[TensorType, ...]
Regions = tuple[Region, ...]


def _reshaped(xs: Sequence[TensorType], shape: Ints) -> Types:
    return tuple(x.with_shape(shape) for x in xs)


def _common_shape(xs: Sequence[TensorType]) -> Ints:
    if len({x.shape for x in xs}) != 1:
        raise Error(f"the inputs must have one shape, got {TupleType(tuple(xs))}")
    return xs[0].shape


def _check_bodies(regions: Regions, parameters: Types, *results: Types) -> None:
    if len(regions) != len(results):
        raise Error(f"needs {count(len(results), 'region')}")
    check_regions(regions, parameters)
    for region, expected in zip(regions, results, strict=True):
        if region.result_types != expected:
            got = TupleType(region.result_types)
            raise Error(f"a region must return {TupleType(expected)}, but returns {got}")


def reduced_inputs(operands: Types, regions: Regions) -> Types:
    """The operands are the inputs and then an initial value for each."""
    if len(operands) % 2:
        raise Error("needs one initial value for each input")
    xs, inits = operands[: len(operands) // 2], operands[len(operands) // 2 :]
    for x, init in zip(xs, inits, strict=True):
        check_init(x, init)
    _common_shape(xs)
    _check_bodies(regions, inits + inits, inits)
    return xs


def _reduce(*operands: TensorType, axes: Ints, regions: Regions) -> TupleType:
    xs = reduced_inputs(operands, regions)
    return TupleType(_reshaped(xs, reduced_shape(xs[0].shape, axes)))


def _reduce_window(*operands: TensorType, regions: Regions, **attrs: Any) -> TupleType:
    xs = reduced_inputs(operands, regions)
    return TupleType(_reshaped(xs, Sliding.of(attrs).places(xs[0].shape)))


def _scatter(*operands: TensorType, regions: Regions, **attrs: Any) -> TupleType:
    """The operands are the inputs, the indices, and the updates of each input."""
    if len(operands) % 2 == 0:
        raise Error("needs indices, and one tensor of updates for each input")
    number = len(operands) // 2
    xs, indices, updates = operands[:number], operands[number], operands[number + 1 :]
    _common_shape(xs)
    _common_shape(updates)
    for x, update in zip(xs, updates, strict=True):
        Indexing.of(attrs).check_updates(x, indices, update)
    scalars = _reshaped(xs, ())
    _check_bodies(regions, scalars + scalars, scalars)
    return TupleType(xs)


def _select_and_scatter(
    x: TensorType, source: TensorType, init: TensorType, regions: Regions, **attrs: Any
) -> TupleType:
    """The first region says whether to keep the element chosen so far. Padding is never chosen."""
    check_init(x, init)
    if source != (expected := x.with_shape(Sliding.of(attrs).places(x.shape))):
        raise Error(f"the source must be {expected}, got {source}")
    _check_bodies(regions, (init, init), (PREDICATE,), (init,))
    return TupleType((x,))


def _sort(*xs: TensorType, axis: int, stable: bool, regions: Regions) -> TupleType:
    """The region takes a pair of each input, and says whether the first comes before the second.

    eqsat sorts stably whatever `stable` says.
    """
    check_axes("dimensions", [axis], len(_common_shape(xs)))
    _check_bodies(regions, tuple(x for x in _reshaped(xs, ()) for _ in range(2)), (PREDICATE,))
    return TupleType(xs)


def _op(name: str, infer: Any, least: int, *attributes: Attribute, arity: int | None = None) -> Op:
    mlir = f"stablehlo.{name.removesuffix('_with')}"
    return Op(name, mlir, arity, infer, (*attributes, REGIONS), Trait.STRUCTURAL, least)


OPS = [
    _op("reduce_with", _reduce, 2, integers("axes")),
    _op("reduce_window_with", _reduce_window, 2, *SLIDING),
    _op("scatter_with", _scatter, 3, *SCATTER_ATTRIBUTES),
    _op("select_and_scatter", _select_and_scatter, 3, integers("window"), *PLACEMENT, arity=3),
    _op("sort", _sort, 1, integer("axis"), boolean("stable")),
]
