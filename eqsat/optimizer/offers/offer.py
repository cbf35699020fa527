"""What a builtin works with."""

from __future__ import annotations

from collections import Counter
from functools import cached_property

from eqsat.ir.builder import Builder
from eqsat.ir.building.tensor import Tensor
from eqsat.ir.graph import Region


class Offers:
    """A builder that continues `region`, so that the region's values keep their positions."""

    def __init__(self, region: Region) -> None:
        self.region = region
        self.builder = Builder(region.parameters)
        self.builder.nodes[:] = region.nodes
        self.equal: list[tuple[int, int]] = []

    @cached_property
    def uses(self) -> Counter[int]:
        """How often each value of the region is read, or returned."""
        operands = (operand for node in self.region.nodes for operand in node.operands)
        return Counter([*operands, *self.region.results])

    def tensor(self, value: int) -> Tensor:
        return Tensor(self.builder, value)

    def offer(self, value: int, form: Tensor) -> None:
        """States that `form` equals this value of the region."""
        assert form.type == self.builder.type(value)
        self.equal.append((value, form.value))
