"""Ops on sequences. Their lengths are static, so they only regroup tensors while reading."""

from __future__ import annotations

from onnx import GraphProto, TensorProto

from eqsat.errors import Error, count
from eqsat.frontends.onnx.ops.layout import split_into
from eqsat.frontends.onnx.ops.operands import Table, axes_in, axis_of
from eqsat.frontends.onnx.scope import GraphScope
from eqsat.frontends.onnx.sequence import Data, TensorSequence, only_tensors, sequence_lengths
from eqsat.frontends.onnx.tensors import element_type
from eqsat.ir.building.slicing import row_of
from eqsat.ir.building.tensor import Tensor, stack
from eqsat.ir.literal import Literal
from eqsat.ir.types import Array, DType, TensorType


def _position(sequence: TensorSequence, position: int, allows_end: bool = False) -> int:
    length = len(sequence.items)
    if not -length <= position < length + allows_end:
        raise Error(f"position {position} is outside a sequence of {count(length, 'tensor')}")
    return position + length if position < 0 else position


def _at(sequence: TensorSequence, position: Tensor, *, scope: GraphScope) -> Tensor:
    if (known := scope.computed(position)) is not None:
        return sequence.items[_position(sequence, known.item())]
    if len({x.shape for x in sequence.items}) != 1:
        raise Error("its position depends on data, which needs a sequence of tensors of one shape")
    index = position.reshape()
    return row_of(stack(sequence.items, 0), (index < 0).select(index + len(sequence.items), index))


def _insert(sequence: TensorSequence, x: Tensor, position: int | None = None) -> TensorSequence:
    items = sequence.items
    at = len(items) if position is None else _position(sequence, position, allows_end=True)
    return TensorSequence(sequence.dtype, (*items[:at], x, *items[at:]))


def _erase(sequence: TensorSequence, position: int = -1) -> TensorSequence:
    at = _position(sequence, position)
    return TensorSequence(sequence.dtype, sequence.items[:at] + sequence.items[at + 1 :])


def _length(sequence: TensorSequence, *, scope: GraphScope) -> Tensor:
    return scope.constant(Literal(TensorType((), DType.i64), len(sequence.items)))


def _split(x: Tensor, split: Array | None = None, *, axis: int, keepdims: int) -> TensorSequence:
    """`split` lists the sizes of the parts, or is one size for all but a shorter last part."""
    axis = axis_of(x, axis)
    extent = x.shape[axis]
    # The specification ignores `keepdims` if there is a `split`. But PyTorch exports `unbind` with
    # a split of 1, and ONNX Runtime drops the axis for it.
    if not keepdims and (split is None or (not split.ndim and split == 1)):
        return TensorSequence(x.dtype, tuple(x.at(axis, position) for position in range(extent)))
    if split is not None and split.ndim:
        sizes = tuple(map(int, split.flat))
    elif (size := 1 if split is None else int(split)) > 0:
        sizes = tuple(min(size, extent - start) for start in range(0, extent, size))
    else:
        raise Error(f"the size of the parts must be positive, got {size}")
    return TensorSequence(x.dtype, tuple(split_into(x, sizes, axis)))


def _concat(sequence: TensorSequence, *, axis: int, new_axis: int) -> Tensor:
    if not sequence.items:
        raise Error("the sequence is empty")
    first, *others = sequence.items
    if new_axis:
        return stack(sequence.items, *axes_in(len(first.shape) + 1, [axis]))
    return first.op("concatenate", *others, axis=axis_of(first, axis))


def _map(
    first: TensorSequence, *others: Data, scope: GraphScope, body: GraphProto
) -> list[TensorSequence]:
    """The body gets one element of each sequence, and each tensor whole."""
    inputs = first, *others
    if len(lengths := {n for n in sequence_lengths(inputs) if n is not None}) > 1:
        raise Error(f"the sequences have the lengths {sorted(lengths)}")
    if not first.items:
        codes = (output.type.tensor_type.elem_type for output in body.output)
        return [TensorSequence(element_type(code), ()) for code in codes]
    rows = []
    for at in range(len(first.items)):
        arguments = [x if isinstance(x, Tensor) else x.items[at] for x in inputs]
        rows.append(only_tensors(scope.inline(body, arguments), "the outputs of its body"))
    return [TensorSequence(column[0].dtype, column) for column in zip(*rows, strict=True)]


OPS: Table = {
    "SequenceEmpty": lambda *, dtype=TensorProto.FLOAT: TensorSequence(element_type(dtype), ()),
    "SequenceConstruct": lambda *xs: TensorSequence(xs[0].dtype, xs),
    "SequenceAt": _at,
    "SequenceInsert": _insert,
    "SequenceErase": _erase,
    "SequenceLength": _length,
    "SequenceMap": _map,
    "SplitToSequence": _split,
    "ConcatFromSequence": _concat,
}
