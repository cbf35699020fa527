"""Replaces each complex tensor by two real ones. Only arguments and results stay interleaved."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import TypeAlias

from eqsat.codegen.lowering.complex_math import COMPLEX_ELEMENTWISE, Pair
from eqsat.codegen.lowering.fourier import interleaved_transform
from eqsat.codegen.lowering.special_cases import combiner_body
from eqsat.ir.builder import Builder
from eqsat.ir.building.tensor import Tensor, stack
from eqsat.ir.graph import Node, Region
from eqsat.ir.literal import Literal
from eqsat.ir.rewriter import map_nodes
from eqsat.ir.types import TensorType, parts_of

Value: TypeAlias = Tensor | Pair


def without_complex(region: Region) -> Region:
    if not _has_complex(region):
        return region
    builder = Builder(region.parameters)
    arguments = [_unpacked(Tensor(builder, value)) for value in range(len(region.parameters))]
    return builder.finish([_packed(x).value for x in _inline(builder, region, arguments)])


def _has_complex(region: Region) -> bool:
    types = (type for node in region.nodes for type in parts_of(node.type))
    return any(t.dtype.is_complex for t in types) or any(map(_has_complex, region.inner_regions()))


def _unpacked(x: Tensor) -> Value:
    if not x.dtype.is_complex:
        return x
    parts = x.op("alias", shape=(x.type.size, 2), dtype=x.dtype.real)
    return Pair(*(parts.at(1, part).reshape(*x.shape) for part in range(2)))


def _packed(x: Value) -> Tensor:
    if isinstance(x, Tensor):
        return x
    parts = interleaved_transform(x.real, x.imag) or stack(_flat([x]), len(x.real.shape))
    return parts.op("alias", shape=x.real.shape, dtype=x.real.dtype.complex)


def _flat(values: Iterable[Value]) -> list[Tensor]:
    return [part for x in values for part in ([x] if isinstance(x, Tensor) else [x.real, x.imag])]


def _paired(parts: Iterator[Tensor], types: Iterable[TensorType]) -> list[Value]:
    return [Pair(next(parts), next(parts)) if t.dtype.is_complex else next(parts) for t in types]


def _split_region(region: Region, is_comparator: bool = False) -> Region:
    """`region` with each complex parameter and result split into two real ones.

    A comparator takes both sides of the real part, and then both of the imaginary one.
    """
    types = [t.with_dtype(t.dtype.real) if t.dtype.is_complex else t for t in region.parameters]
    copies = [1 + type.dtype.is_complex for type in region.parameters]
    builder = Builder(
        type for type, number in zip(types, copies, strict=True) for _ in range(number)
    )
    parts = [Tensor(builder, value) for value in range(len(builder.parameters))]
    if is_comparator:
        sides = (_paired(iter(parts[side::2]), region.parameters[::2]) for side in range(2))
        arguments = [x for pair in zip(*sides, strict=True) for x in pair]
    else:
        arguments = _paired(iter(parts), region.parameters)
    return builder.finish([x.value for x in _flat(_inline(builder, region, arguments))])


def _inline(builder: Builder, region: Region, arguments: Sequence[Value]) -> list[Value]:
    def split(_: int, node: Node, operands: tuple[Value, ...]) -> Value | list[Value]:
        if node.op == "callback":  # Python gets and gives interleaved arrays
            call = builder.copy(node, tuple(_packed(x).value for x in operands))
            return [_unpacked(Tensor(builder, value)) for value in builder.results(call)]
        is_complex = any(isinstance(x, Pair) for x in operands)
        if isinstance(node.type, TensorType) and (is_complex or node.type.dtype.is_complex):
            return _split_node(builder, node, list(operands))
        inner = (_split_region(each, node.op == "sort") for each in node.attrs.regions)
        flat = tuple(x.value for x in _flat(operands))
        whole = builder.append(node.op, flat, node.with_regions(inner).attrs)
        results = (Tensor(builder, value) for value in builder.results(whole))
        made = _paired(results, parts_of(node.type))
        return made[0] if isinstance(node.type, TensorType) else made

    return list(map_nodes(region, arguments, split))


def _split_node(builder: Builder, node: Node, operands: list[Value]) -> Value:
    attrs, real_type = dict(node.attrs), node.tensor.with_dtype(node.tensor.dtype.real)
    match node.op:
        case op if op in COMPLEX_ELEMENTWISE:
            return COMPLEX_ELEMENTWISE[op](*operands, **attrs)
        case "constant":
            halves = attrs["value"].data.real, attrs["value"].data.imag
            return Pair(*(Tensor(builder, builder.constant(Literal(real_type, x))) for x in halves))
        case "iota":
            real = Tensor(builder, builder.add("iota", **attrs | {"dtype": real_type.dtype}))
            return Pair(real, real.like(0))
        case "alias":
            return _unpacked(_packed(operands[0]).op("alias", **attrs))
        case "dot":
            lhs, rhs = (COMPLEX_ELEMENTWISE["convert"](x, node.tensor.dtype) for x in operands)
            attrs["dtype"] = None
            if isinstance(lhs, Pair) and isinstance(rhs, Pair):
                return lhs.product(rhs, lambda a, b: a.op("dot", b, **attrs))
            left, right = _flat([lhs, rhs])
            return left.op("dot", right, **attrs)
        case "reduce" if attrs["combiner"] != "add":
            body = _split_region(combiner_body(attrs["combiner"], node.tensor.dtype))
            first, *others = _flat(operands)
            return Pair(*first.results("reduce_with", *others, axes=attrs["axes"], regions=(body,)))
    # What is left moves or adds elements, and so treats the two parts alike.
    sides = ([_flat([x])[side].value for x in operands] for side in (0, -1))
    return Pair(*(Tensor(builder, builder.add(node.op, *side, **attrs)) for side in sides))
