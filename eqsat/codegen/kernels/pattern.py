"""A kernel's canonical form, independent of its program: the key for sharing code and estimates."""

from __future__ import annotations

from typing import NamedTuple

from eqsat.codegen.schedule.fusion import Kernel
from eqsat.ir.builder import Builder
from eqsat.ir.graph import Attrs, Node, Region
from eqsat.ir.types import Ints, TensorType, Type


class Pattern(NamedTuple):
    inputs: tuple[TensorType, ...]
    nodes: tuple[tuple[str, Ints, Attrs, Type], ...]  # numbered after the inputs; the last is root
    anchor: int | None

    def alone(self) -> tuple[Region, Kernel]:
        """The pattern as a region and kernel of its own, so that nothing else affects its code."""
        builder = Builder(self.inputs)
        fused = [builder.copy(Node(*node), node[1]) for node in self.nodes]
        kernel = Kernel(fused[-1], self.anchor, fused[::-1], list(range(len(self.inputs))))
        return builder.finish(builder.results(kernel.root)), kernel


def pattern_of(region: Region, kernel: Kernel) -> tuple[Pattern, list[int]]:
    """The kernel's pattern, and the region's values that are its inputs, in order of first use."""
    fused = [region.nodes[value] for value in reversed(kernel.fused)]
    numbers = {value: n for n, value in enumerate(reversed(kernel.fused), len(kernel.inputs))}
    inputs = [*dict.fromkeys(x for node in fused for x in node.operands if x not in numbers)]
    numbers.update(zip(inputs, range(len(kernel.inputs)), strict=True))
    number = numbers.__getitem__
    pattern = Pattern(
        tuple([region.nodes[value].tensor for value in inputs]),
        tuple([(x.op, tuple(map(number, x.operands)), x.attrs, x.type) for x in fused]),
        None if kernel.anchor is None else number(kernel.anchor),
    )
    return pattern, inputs
