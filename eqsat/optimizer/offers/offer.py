"""What a builtin works with."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import cached_property

from eqsat.ir.ancestry import ancestors
from eqsat.ir.builder import Builder
from eqsat.ir.building.tensor import Tensor
from eqsat.ir.graph import Node, Region
from eqsat.ir.redundancy import without_redundancy


class Offers:
    """A builder that continues `region`, so that the region's values keep their positions."""

    def __init__(self, region: Region, builtins: Collection[str]) -> None:
        self.region = region
        self.builtins = builtins  # those in force
        self.builder = Builder(region.parameters)
        self.builder.nodes[:] = region.nodes
        self.equal: list[tuple[str, int, int]] = []  # a builtin, a value and its form

    @cached_property
    def uses(self) -> Counter[int]:
        """How often each value of the region is read, or returned."""
        operands = (operand for node in self.region.nodes for operand in node.operands)
        return Counter([*operands, *self.region.results])

    def tensor(self, value: int) -> Tensor:
        return Tensor(self.builder, value)

    def offer(self, value: int, form: Tensor, builtins: Iterable[str]) -> None:
        """States that `form` equals this value of the region, by these builtins."""
        assert form.type == self.builder.type(value)
        self.equal += ((name, value, form.value) for name in sorted(builtins))

    def finish(self) -> tuple[tuple[Node, ...], tuple[tuple[str, int, int], ...]]:
        """The new nodes that some form needs, and the equalities, renumbered for those."""
        nodes, size = self.builder.nodes, len(self.region.nodes)
        needed = ancestors(nodes, (form for *_, form in self.equal), range(size))
        places = {value: place for place, value in enumerate(needed, size)}
        kept = (
            replace(nodes[value], operands=tuple(places.get(x, x) for x in nodes[value].operands))
            for value in needed
        )
        return tuple(kept), tuple((name, x, places.get(y, y)) for name, x, y in self.equal)

    def taken(self) -> Region:
        """The region with each value replaced by its form, which must read only earlier values."""
        if not (forms := {value: form for _, value, form in self.equal}):
            return self.region
        nodes, builder = self.builder.nodes, Builder(self.region.parameters)
        values = {value: value for value in range(len(builder.nodes))}
        for value in range(len(values), len(self.region.nodes)):
            for each in ancestors(nodes, [form := forms.get(value, value)], values):
                values[each] = builder.copy_mapped(nodes[each], values)
            values[value] = values[form]
        return without_redundancy(builder.finish(values[x] for x in self.region.results))
