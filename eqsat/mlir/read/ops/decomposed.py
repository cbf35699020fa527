"""Ops that the registry lacks, and that become several of its ops."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from eqsat.errors import Error
from eqsat.ir.axes import check_axes
from eqsat.ir.building import derived
from eqsat.ir.building.batch_norm import BatchNorm
from eqsat.ir.building.einsum import einsum
from eqsat.ir.building.slicing import index_select
from eqsat.ir.building.tensor import Tensor
from eqsat.ir.ops import OPS
from eqsat.ir.types import DType
from eqsat.mlir.read.op_context import NotModelled, OpContext, Reader
from eqsat.mlir.read.ops import elementwise
from eqsat.mlir.read.ops.layout import axis_of
from eqsat.mlir.syntax import attributes as read
from eqsat.mlir.syntax.dense import read_elements
from eqsat.mlir.syntax.tree import Typed

_BROADCASTING = """
add and atan2 compare complex divide maximum minimum multiply next_after or polygamma power
remainder select shift_left shift_right_arithmetic shift_right_logical subtract xor zeta
"""


def _of_operands(function: Callable[..., Tensor], arity: int) -> Reader:
    return lambda site: function(*site.tensors(arity)).value


def _batch_norm(method: Callable[..., Tensor | Sequence[Tensor]], arity: int) -> Reader:
    def read_op(site: OpContext) -> list[int]:
        if not isinstance(given := site.take("epsilon"), Typed):
            raise read.wrong(given, "a number of type f32")
        (epsilon,) = read_elements([given.value], DType.f32)
        x, *others = site.tensors(arity)
        results = method(BatchNorm(x, site.integer("feature_index"), float(epsilon)), *others)
        return [each.value for each in ([results] if isinstance(results, Tensor) else results)]

    return read_op


def _einsum(arity: int) -> Reader:
    def read_op(site: OpContext) -> int:
        equation = read.unquote(site.take("config", "einsum_config"))
        return einsum(equation, [x.convert(site.dtype) for x in site.tensors(arity)]).value

    return read_op


def _index_select(site: OpContext) -> int:
    x, indices = site.tensors(2)
    axis, batch_rank = site.integer("dim"), site.integer("batch_dims")
    axis += len(x.shape) * (axis < 0)
    batch_rank += len(indices.shape) * (batch_rank < 0)
    return index_select(x, indices, axis, batch_rank).value


def _along_axis(site: OpContext) -> tuple[Tensor, int, int]:
    """The operand of one of Reactant's ops, its axis, and its extent along that."""
    (x,) = site.tensors(1)
    axis = axis_of(x.type, site.integer("dimension"))
    return x, axis, x.shape[axis]


def _rotate(site: OpContext) -> int:
    """Toward the lower indices."""
    x, axis, extent = _along_axis(site)
    amount = site.integer("amount") % max(1, extent)
    return (
        x.slice(axis, amount, extent).op("concatenate", x.slice(axis, 0, amount), axis=axis).value
    )


def _with_margins(periodic: bool) -> Reader:
    """Each margin is a copy of the opposite end if it is periodic, or else of its own end."""

    def read_op(site: OpContext) -> int:
        x, axis, extent = _along_axis(site)
        before, after = site.integer("lhs"), site.integer("rhs")
        if max(before, after) > extent:
            raise NotModelled("a margin is longer than the operand")
        first, last = (extent - before, 0) if periodic else (0, extent - after)
        left, right = x.slice(axis, first, first + before), x.slice(axis, last, last + after)
        return left.op("concatenate", x, right, axis=axis).value

    return read_op


def _broadcasting(name: str) -> Reader:
    def read_op(site: OpContext) -> int | Sequence[int]:
        operands = site.tensors(OPS[name].arity or 0)
        if axes := site.integers("broadcast_dimensions", default=()):
            rank = max(len(x.shape) for x in operands)
            operands = [x if len(x.shape) == rank else _placed(x, axes, rank) for x in operands]
        site.operands = [x.value for x in derived.broadcast_together(operands)]
        return elementwise.READERS[str(OPS[name].mlir)](site)

    return read_op


def _placed(x: Tensor, axes: Sequence[int], rank: int) -> Tensor:
    """With unit axes around its own."""
    check_axes("dimensions", axes, rank)
    if len(axes) != len(x.shape):
        raise Error(f"dimensions {list(axes)} must have one entry for each axis of {x.type}")
    return x.broadcast(tuple(x.shape[axes.index(a)] if a in axes else 1 for a in range(rank)), axes)


READERS: dict[str, Reader] = {
    "stablehlo.batch_norm_inference": _batch_norm(BatchNorm.inference, 5),
    "stablehlo.batch_norm_training": _batch_norm(BatchNorm.training, 3),
    "stablehlo.batch_norm_grad": _batch_norm(BatchNorm.grad, 5),
    "stablehlo.einsum": _einsum(2),
    "stablehlo.unary_einsum": _einsum(1),
    "stablehlo.torch_index_select": _index_select,
    "enzymexla.rotate": _rotate,
    "enzymexla.wrap": _with_margins(periodic=True),
    "enzymexla.extend": _with_margins(periodic=False),
    "chlo.square": _of_operands(derived.square, 1),
    "chlo.conj": _of_operands(Tensor.conjugate, 1),
    "chlo.is_pos_inf": _of_operands(partial(derived.is_infinity, sign=1), 1),
    "chlo.is_neg_inf": _of_operands(partial(derived.is_infinity, sign=-1), 1),
    "chlo.mulhi": _of_operands(derived.multiply_high, 2),
    **{f"chlo.broadcast_{name}": _broadcasting(name) for name in _BROADCASTING.split()},
}
