"""The tensor dialect. Sizes must follow from constants; offsets and indices need not."""

from __future__ import annotations

import math

from eqsat.errors import Error, count
from eqsat.frontends.linalg.nests.affine import Linear
from eqsat.frontends.linalg.nests.bodies import INDEX, check_yield, evaluate, read_body, take_body
from eqsat.frontends.linalg.nests.loops import Loops
from eqsat.frontends.linalg.ops.slices import first_operands, size_of, take_lists, written_shape
from eqsat.frontends.linalg.scalars.arith import bitcast
from eqsat.frontends.linalg.splats import filled
from eqsat.ir.axes import pick
from eqsat.ir.building.tensor import Tensor
from eqsat.ir.literal import Literal
from eqsat.ir.types import DType, Ints, TensorType
from eqsat.mlir.read.op_context import OpContext, Reader
from eqsat.mlir.read.ops.shapes import from_elements
from eqsat.mlir.syntax import attributes as read


def _shape(site: OpContext, operands: int = 0) -> Ints:
    """Of the result, which has one operand for each `?`, after that many others."""
    written = written_shape(site)
    sizes = iter(site.tensors(operands + written.count(None))[operands:])
    return tuple(size_of(site, next(sizes)) if size is None else size for size in written)


def _empty(site: OpContext) -> int:
    return site.builder.constant(Literal(TensorType(_shape(site), site.dtype), 0))


def _splat(site: OpContext) -> int:
    shape, (scalar,) = _shape(site, 1), first_operands(site, 1)
    if scalar.shape:
        raise Error(f"needs a scalar, got {scalar.type}")
    return filled(scalar, shape).value


def _from_elements(site: OpContext) -> int:
    """A scalar is a tensor of rank 0 already, also within a body."""
    return from_elements(site) if written_shape(site) else _splat(site)


def _generated(site: OpContext, shape: Ints) -> Tensor:
    """What its body yields at each index: a scalar if that is always the same."""
    loops, axes = Loops(site.builder, shape), tuple(range(len(shape)))
    body, given = read_body(site, take_body(site), [INDEX] * len(shape), {})
    check_yield(body, [site.dtype])
    if not all(shape):
        return Tensor(site.builder, site.builder.constant(Literal(TensorType((), site.dtype), 0)))
    value = evaluate(loops, body, given | {axis: Linear.of(axis) for axis in axes})[body.results[0]]
    return loops.over(value, axes if value.loops else ())


def _generate(site: OpContext) -> int:
    x = _generated(site, shape := _shape(site))
    return (x if x.shape else filled(x, shape)).value


def _pad(site: OpContext) -> int:
    site.take("nofold", default=None)
    (x,) = first_operands(site, 1)
    lists = take_lists(site, 1, "static_low", "static_high")
    low, high = (tuple(size_of(site, entry) for entry in each) for each in lists)
    plain = x.pad(x.full(0), low, high)
    if not (border := _generated(site, plain.shape)).shape:
        return x.pad(border, low, high).value
    inside = x.full(True, x.shape, DType.i1)
    return inside.pad(inside.full(False), low, high).select(plain, border).value


def _groups(site: OpContext, narrow: int, wide: int) -> list[Ints]:
    """The axes of the tensor of higher rank that make up each axis of the other."""
    if not isinstance(given := site.take("reassociation"), list):
        raise Error("needs a list of groups of axes")
    groups = list(map(read.integers, given))
    covers = [axis for group in groups for axis in group] == list(range(wide))
    if len(groups) != narrow or not all(groups) or (groups and not covers):
        raise Error(f"the groups must divide {count(wide, 'dimension')} in order into {narrow}")
    return groups


def _collapse(site: OpContext) -> int:
    (x,) = site.tensors(1)
    groups = _groups(site, len(written_shape(site)), len(x.shape))
    return x.reshape(*(math.prod(pick(x.shape, group)) for group in groups)).value


def _expand(site: OpContext) -> int:
    (x,), shape = first_operands(site, 1), list(written_shape(site))
    if "static_output_shape" in site.attributes:
        shape = [size_of(site, entry) for entry in take_lists(site, 1, "static_output_shape")[0]]
    sizes = [1 if size is None else size for size in shape]
    for extent, group in zip(x.shape, _groups(site, len(x.shape), len(shape)), strict=True):
        # Older MLIR has no output shape, and at most one `?` in a group.
        for axis in [axis for axis in group if shape[axis] is None][:1]:
            sizes[axis] = extent // max(1, math.prod(pick(sizes, group)))
        if math.prod(parts := pick(sizes, group)) != extent:
            raise Error(f"cannot split size {extent} of {x.type} into {list(parts)}")
    return x.reshape(*sizes).value


def _reshape(site: OpContext) -> int:
    x, shape = site.tensors(2)
    return x.reshape(*site.sizes(shape.value)).value


READERS: dict[str, Reader] = {
    "tensor.empty": _empty,
    "tensor.splat": _splat,
    "tensor.generate": _generate,
    "tensor.from_elements": _from_elements,
    "tensor.pad": _pad,
    "tensor.concat": lambda site: site.add("concatenate", axis=site.integer("dim")),
    "tensor.collapse_shape": _collapse,
    "tensor.expand_shape": _expand,
    "tensor.reshape": _reshape,
    "tensor.bitcast": bitcast,
}
