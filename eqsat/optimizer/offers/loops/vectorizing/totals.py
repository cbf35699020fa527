"""Reduces over the axis of trips. A sum of products becomes a dot, so that they are not stored."""

from __future__ import annotations

from collections.abc import Collection
from functools import reduce
from operator import mul
from typing import NamedTuple

from eqsat.ir.building.reductions import reduced
from eqsat.ir.building.tensor import Tensor
from eqsat.ir.ops.contraction import PRECISIONS
from eqsat.ir.types import DType, Ints, Kind

EXACT_ACCUMULATION, FLOAT_ACCUMULATION = "accumulation_as_reduce", "float_accumulation_as_reduce"

_DEEPEST = 12  # ops below a sum in which it looks for products
_MOST_FACTORS = 16


def accumulation_builtin(combiner: str, dtype: DType) -> str | None:
    """The builtin that allows reordering such an accumulation. In f16 that could overflow."""
    if dtype.kind in Kind.BITS or (combiner in ("maximum", "minimum") and dtype.is_float):
        return EXACT_ACCUMULATION
    is_arithmetic = combiner in ("add", "multiply") and dtype is not DType.f16
    return FLOAT_ACCUMULATION if is_arithmetic else None


def over_trips(combiner: str, x: Tensor) -> Tensor:
    contracted = _contracted(x, _DEEPEST) if combiner == "add" and x.dtype.bits > 1 else None
    return contracted or reduced(combiner, x, (0,))


def _contracted(x: Tensor, depth: int) -> Tensor | None:
    """The sum over the first axis without `x` itself, if there is a way."""
    node, shape = x.builder.nodes[x.value], x.shape[1:]
    operands, attrs = x.siblings(node.operands), node.attrs
    match node.op if depth else None:
        case "dot" if all(axes[:1] == (0,) for axes in attrs["batch"]):
            batch = tuple(axes[1:] for axes in attrs["batch"])
            contract = tuple((0, *axes) for axes in attrs["contract"])
            moved = {**attrs, "batch": batch, "contract": contract}
            return operands[0].op("dot", operands[1], **moved)
        case "multiply" | "broadcast":
            return _of_product(x, depth)
        case "add" | "subtract" if len(shape) > 1:
            # A difference is split only where that lowers the order of the work.
            is_low_rank = all(map(_is_low_rank, operands))
            left, right = (_contracted(each, depth // 2 * is_low_rank) for each in operands)
            return left and right and left.op(node.op, right)
        case "negate":
            return (inner := _contracted(operands[0], depth - 1)) and -inner
        case "divide" if x.dtype.is_float and 0 not in _axes(divisor := _factors(operands[1])):
            inner = _contracted(operands[0], depth - 1)
            return inner and inner / _product(divisor, list(range(1, len(x.shape))), x.shape)
        case "reshape" if operands[0].shape[:1] == x.shape[:1]:
            return (inner := _contracted(operands[0], depth - 1)) and inner.reshape(*shape)
        case "transpose" if attrs["permutation"][0] == 0:
            inner = _contracted(operands[0], depth - 1)
            return inner and inner.transpose(axis - 1 for axis in attrs["permutation"][1:])
    return None


class _Factor(NamedTuple):
    tensor: Tensor
    axes: Ints  # of the product, for each of its own; -1 for one of extent 1


def _factors(x: Tensor) -> list[_Factor]:
    factors, pending = list[_Factor](), [_Factor(x, tuple(range(len(x.shape))))]
    while pending:
        tensor, axes = pending.pop()
        node = x.builder.nodes[tensor.value]
        operands = x.siblings(node.operands)
        if node.op == "multiply" and len(factors) + len(pending) < _MOST_FACTORS:
            pending += (_Factor(operand, axes) for operand in operands)
        elif node.op == "broadcast":
            pending.append(_Factor(operands[0], tuple(axes[a] for a in node.attrs["axes"])))
        else:
            labels = (axis if n > 1 else -1 for axis, n in zip(axes, tensor.shape, strict=True))
            factors.append(_Factor(tensor, tuple(labels)))
    return factors


def _is_low_rank(x: Tensor) -> bool:
    """Unless it is a product with a factor that is as large as itself, and no dot."""
    nodes = x.builder.nodes
    whole = (factor for factor, _ in _factors(x) if factor.type.size == x.type.size)
    return all(each is x or nodes[each.value].op == "dot" for each in whole)


def _product(factors: Collection[_Factor], axes: list[int], shape: Ints) -> Tensor:
    """With these axes of `shape`."""

    def placed(x: Tensor, own: Ints) -> Tensor:
        long = [axis for axis in own if axis >= 0]
        x = x.reshape(*(shape[axis] for axis in long))
        if len(long) == len(axes):
            return x.transpose(map(long.index, axes))
        return x.broadcast(tuple(shape[axis] for axis in axes), map(axes.index, long))

    return reduce(mul, (placed(*factor) for factor in factors))


def _axes(factors: Collection[_Factor]) -> list[int]:
    return sorted({axis for factor in factors for axis in factor.axes} - {-1})


def _of_product(x: Tensor, depth: int) -> Tensor | None:
    """Σₜ aₜ bₜ c = dot(a, b) c, where a is the widest factor with those that fit in it."""
    factors = _factors(x)
    shared = [factor for factor in factors if 0 not in factor.axes]
    varying = sorted((f for f in factors if 0 in f.axes), key=lambda f: -f.tensor.type.size)
    if not varying:
        count = x.full(x.shape[0], dtype=DType.i64).convert(x.dtype)
        total = _Factor(count, ())
    elif len(varying) == 1:
        ((tensor, axes),) = varying
        if axes[0] != 0 or not (inner := _contracted(tensor, depth - 1)):
            return None
        total = _Factor(inner, axes[1:])
    else:
        widest = set(varying[0].axes) | {-1}
        right = [factor for factor in varying if not widest.issuperset(factor.axes)] or varying[-1:]
        left = [factor for factor in varying if not any(factor is each for each in right)]
        ours, theirs = _axes(left), _axes(right)
        if len(theirs) > 1 and set(ours) <= set(theirs):
            return None
        both = [axis for axis in ours[1:] if axis in theirs]
        product = _product(left, ours, x.shape).op(
            "dot",
            _product(right, theirs, x.shape),
            batch=(tuple(map(ours.index, both)), tuple(map(theirs.index, both))),
            contract=((0,), (0,)),
            precision=PRECISIONS[-1],  # as that of an elementwise product
        )
        total = _Factor(product, (*both, *(a for a in ours[1:] + theirs[1:] if a not in both)))
    return _product([total, *shared], list(range(1, len(x.shape))), x.shape)
