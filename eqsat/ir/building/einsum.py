"""Einstein summation, as sums, dots from left to right, and a transpose."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np

from eqsat.errors import Error, count
from eqsat.ir.building.reductions import total
from eqsat.ir.building.tensor import Tensor
from eqsat.ir.types import DType

_TERM = re.compile(r"[A-Za-z]*(?:\.\.\.[A-Za-z]*)?")
Labels = list[str | int]  # the axes under an ellipsis are numbered from its end


def einsum(equation: str, operands: Sequence[Tensor]) -> Tensor:
    """An axis of extent 1 is broadcast against a longer one of the same label."""
    terms, wanted = parse_equation(equation, [len(x.shape) for x in operands])
    pairs = [list(zip(term, x.shape, strict=True)) for term, x in zip(terms, operands, strict=True)]
    long = {label for axes in pairs for label, extent in axes if extent != 1}
    kept = [[(label, n) for label, n in axes if n != 1 or label not in long] for axes in pairs]
    xs = [x.reshape(*(n for _, n in axes)) for x, axes in zip(operands, kept, strict=True)]
    return contract(xs, [[label for label, _ in axes] for axes in kept], wanted)


def matmul(a: Tensor, b: Tensor) -> Tensor:
    """As NumPy's."""
    if not (a.shape and b.shape) or a.shape[-1] != b.shape[-min(len(b.shape), 2)]:
        raise Error(f"cannot multiply matrices of shapes {a.shape} and {b.shape}")
    rows, columns = "i" * (len(a.shape) > 1), "k" * (len(b.shape) > 1)
    return einsum(f"...{rows}j,...j{columns}->...{rows}{columns}", [a, b])


def diagonal(x: Tensor, first: int, second: int) -> Tensor:
    """Of two equally long axes, in the place of the earlier, as the gather that rules know."""
    shape, length = x.shape[:second] + x.shape[second + 1 :], x.shape[first]
    if length <= 1:
        return x.reshape(*shape)
    return x.op(
        "gather",
        x.full(np.arange(length).repeat(2).reshape(length, 2), (length, 2), DType.i32),
        window=tuple(axis for axis in range(len(shape)) if axis != first),
        collapsed=(first, second),
        batch=((), ()),
        index_map=(first, second),
        index_axis=1,
        sizes=tuple(1 if axis in (first, second) else n for axis, n in enumerate(x.shape)),
    )


def contract(operands: Sequence[Tensor], terms: Sequence[Labels], wanted: Labels) -> Tensor:
    parts = []
    for index, (x, labels) in enumerate(zip(operands, terms, strict=True)):
        elsewhere = [label for other in (*terms[:index], *terms[index + 1 :]) for label in other]
        parts.append(_summed(x, labels, [*wanted, *elsewhere]))
    x, labels = parts[0]
    for index, (y, theirs) in enumerate(parts[1:], 2):
        needed = [*wanted, *(label for term in terms[index:] for label in term)]
        shared = [label for label in labels if label in theirs]
        batch = [label for label in shared if label in needed]
        contracted = [label for label in shared if label not in needed]
        pairs = [
            (tuple(map(labels.index, group)), tuple(map(theirs.index, group)))
            for group in (batch, contracted)
        ]
        x = x.op("dot", y, batch=pairs[0], contract=pairs[1])
        labels = batch + [label for label in labels + theirs if label not in shared]
    return x.transpose(map(labels.index, wanted))


def parse_equation(equation: str, ranks: Sequence[int]) -> tuple[list[Labels], Labels]:
    inputs, arrow, output = "".join(equation.split()).partition("->")
    texts = inputs.split(",")
    if len(texts) != len(ranks) or not all(map(_TERM.fullmatch, [*texts, output])):
        raise Error(f"'{equation:.60}' is not an equation for {count(len(ranks), 'operand')}")
    terms = [_labels(text, rank - len(text) + 3) for text, rank in zip(texts, ranks, strict=True)]
    if list(map(len, terms)) != list(ranks):
        raise Error(f"'{equation:.60}' does not fit operands of rank {list(ranks)}")
    used = [label for term in terms for label in term]
    if not arrow:
        output = "..." + "".join(
            sorted(c for c in used if isinstance(c, str) and used.count(c) == 1)
        )
    wanted = _labels(output, len({label for label in used if isinstance(label, int)}))
    if len(set(wanted)) != len(wanted) or not set(wanted) <= set(used):
        raise Error(f"each label of the result of '{equation:.60}' must name one input axis")
    return terms, wanted


def _labels(term: str, hidden: int) -> Labels:
    before, ellipsis, after = term.partition("...")
    return [*before, *range(-hidden if ellipsis else 0, 0), *after]


def _summed(x: Tensor, labels: Labels, needed: Labels) -> tuple[Tensor, Labels]:
    """With one axis for each of its labels that is `needed`; a repeated one takes the diagonal."""
    for axis in reversed(range(len(labels))):
        if (first := labels.index(labels[axis])) != axis:
            if x.shape[axis] != x.shape[first]:
                raise Error(f"the axes labelled {labels[axis]} differ in {x.type}")
            x = diagonal(x, first, axis)
    labels = list(dict.fromkeys(labels))
    axes = tuple(axis for axis, label in enumerate(labels) if label not in needed)
    return total(x, axes), [label for label in labels if label in needed]
