"""The right operand of a product as it is best stored: narrow, and computed before any call.

Example: a quantized layer's weights are convert(w, f32) * broadcast(scale), for constants w: i8
and scale. They become one constant, so they can be packed. Without the scale, the dot reads w.
Weights that a model normalizes or standardizes become a constant too.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from functools import partial

from eqsat.ir.ancestry import ancestors
from eqsat.ir.builder import Builder
from eqsat.ir.building.tensor import Tensor
from eqsat.ir.graph import Node, Region
from eqsat.ir.literal import Literal
from eqsat.ir.ops import VIEWS
from eqsat.ir.types import Array, DType
from eqsat.reference.interpreter import run_region

_NORMALIZING = frozenset(["reduce", "divide", "sqrt", "rsqrt", "power", "abs", "maximum"])
_ARITHMETIC = _NORMALIZING | {"convert", "add", "subtract", "multiply"}
_FOLDED = _ARITHMETIC | VIEWS
_MOST_OPS = 48
_MOST_WIDENED = 1 << 22  # elements of a result that takes more memory than its operands


def viewed(x: Tensor) -> tuple[list[Node], Tensor]:
    """The views that make `x`, in order, and the value that they start from."""
    views = []
    while (node := x.builder.nodes[x.value]).op in VIEWS:
        views.append(node)
        x = Tensor(x.builder, node.operands[0])
    return views[::-1], x


def with_views(x: Tensor, views: Iterable[Node]) -> Tensor:
    for view in views:
        x = x.op(view.op, **view.attrs)
    return x


def unwidened(x: Tensor) -> Tensor | None:
    """`x` without its conversion from 8 or 16 bits to f32, if it is a view of one."""
    views, source = viewed(x)
    if x.dtype is not DType.f32 or (node := x.builder.nodes[source.value]).op != "convert":
        return None
    narrow = Tensor(x.builder, node.operands[0])
    return with_views(narrow, views) if narrow.dtype.bits in (8, 16) else None


def folded(x: Tensor) -> Tensor | None:
    """`x` as a constant that is computed when it is packed, if it is arithmetic on constants."""
    nodes = x.builder.nodes
    steps = itertools.count()
    found = ancestors(nodes, [x.value], (), lambda n: n.op in _FOLDED and next(steps) <= _MOST_OPS)
    ops = [nodes[value] for value in found]
    if len(ops) > _MOST_OPS or not all(node.op == "constant" or node.op in _FOLDED for node in ops):
        return None
    stored = [node.tensor for node in ops if node.op == "constant"]
    largest = max(stored, key=lambda type: (type.size, -type.bytes))
    is_spread = largest.size < max(node.tensor.size for node in ops)  # it would expand a broadcast
    is_wasteful = largest.size > _MOST_WIDENED and largest.bytes < x.type.bytes
    if is_spread or is_wasteful or not any(node.op in _ARITHMETIC for node in ops):
        return None
    return as_constant(x)


def as_constant(x: Tensor) -> Tensor:
    """`x`, which is made of constants alone, as one that is computed when it is packed."""
    nodes, builder, values = x.builder.nodes, Builder(()), dict[int, int]()
    for value in ancestors(nodes, [x.value]):
        values[value] = builder.copy_mapped(nodes[value], values)
    recipe = builder.finish([values[x.value]])
    literal = Literal.deferred(x.type, partial(_evaluated, recipe), recipe)
    return Tensor(x.builder, x.builder.constant(literal))


def _evaluated(recipe: Region) -> Array:
    return run_region(recipe, [])[0]
