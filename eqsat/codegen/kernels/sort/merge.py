"""One pass of a stable merge sort, which stays in bounds whatever the comparator answers."""

from __future__ import annotations

from collections.abc import Sequence

from eqsat.codegen.llvm.assembler import INDEX, Cell, Function
from eqsat.codegen.llvm.pointers import Pointer
from eqsat.codegen.llvm.values import Value
from eqsat.codegen.math.formats import convert
from eqsat.codegen.nests.body import apply_body
from eqsat.codegen.nests.loops import Bounds
from eqsat.ir.graph import Region


def merge_runs(
    function: Function,
    comparator: Region,
    level: Value,
    sources: Sequence[Pointer],
    targets: Sequence[Pointer],
    piece: Bounds,
) -> None:
    """Merges each two sorted runs of 2 ** level elements in `piece`, and reads nothing outside."""
    (first, stop), run = piece, level.like(1) << level
    with function.loop(0, (stop - first + run * 2 - 1) >> level + 1) as pair:
        start = first + pair * run * 2
        middle, end = ((start + run * runs).intrinsic("umin", stop) for runs in (1, 2))
        left, right = Cell(start), Cell(middle)
        with function.loop(start, end) as place:
            i, j = left.get(), right.get()
            heads = [
                [(x + at.intrinsic("umin", stop - 1)).load() for at in (j, i)] for x in sources
            ]
            (precedes,) = apply_body(function, comparator, [x for both in heads for x in both])
            takes_right = i.equals(middle) | (precedes & (j < end))
            for target, both in zip(targets, heads, strict=True):
                (target + place).store(takes_right.select(*both))
            left.set(i + convert(~takes_right, INDEX))
            right.set(j + convert(takes_right, INDEX))
