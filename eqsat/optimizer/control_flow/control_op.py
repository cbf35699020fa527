"""A loop or a branch in the middle of being rewritten, and the ways to rebuild its regions."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from eqsat.ir.axes import pick
from eqsat.ir.builder import Builder
from eqsat.ir.graph import Region
from eqsat.ir.literal import Literal
from eqsat.ir.redundancy import without_redundancy
from eqsat.ir.types import Ints
from eqsat.optimizer.control_flow.constants import Constants

CONTROL = frozenset(["while", "if", "case"])


def split_operands(op: str, operands: Ints) -> tuple[Ints, Ints]:
    """A branch's predicate or index, and the arguments of the regions."""
    return ((), operands) if op == "while" else (operands[:1], operands[1:])


@dataclass(frozen=True)
class ControlOp:
    """A `while`, `if` or `case`. Its regions take `arguments`: loop state, then captures."""

    builder: Builder
    constants: Constants
    op: str
    selector: Ints
    arguments: Ints
    regions: tuple[Region, ...]
    known: tuple[int | None, ...]  # the original op's results; None if this op still makes one

    @property
    def state_size(self) -> int:
        return len(self.regions[1].results) if self.op == "while" else 0

    @property
    def captures(self) -> range:
        return range(self.state_size, len(self.arguments))

    def results(self, made: Iterable[int]) -> Ints:
        """The results of the original op, given the results `made` by this one."""
        rest = iter(made)
        return tuple(next(rest) if value is None else value for value in self.known)

    def without_results(self, values: Mapping[int, int]) -> ControlOp:
        """This op without the results at these positions, which are known to be `values`."""
        positions = range(len(self.regions[-1].results))
        kept = [position for position in positions if position not in values]
        first = 1 if self.op == "while" else 0
        regions = *self.regions[:first], *(_returning(r, kept) for r in self.regions[first:])
        found = map(values.get, positions)
        known = tuple(next(found) if value is None else value for value in self.known)
        return replace(self, regions=regions, known=known)

    def with_arguments(
        self, kept: Sequence[int], substitutes: Mapping[int, int | Literal]
    ) -> ControlOp:
        """This op with only the arguments at the positions `kept`.

        Any other that a region reads needs a substitute: a kept position, or a constant.
        """
        regions = tuple(_with_parameters(region, kept, substitutes) for region in self.regions)
        return replace(self, arguments=pick(self.arguments, kept), regions=regions)


def _returning(region: Region, positions: Iterable[int]) -> Region:
    return without_redundancy(replace(region, results=pick(region.results, positions)))


def _with_parameters(
    region: Region, kept: Sequence[int], substitutes: Mapping[int, int | Literal]
) -> Region:
    builder = Builder(region.parameters[position] for position in kept)
    values = {position: value for value, position in enumerate(kept)}
    for position, other in substitutes.items():
        values[position] = builder.constant(other) if isinstance(other, Literal) else values[other]
    unread = -1
    arguments = [values.get(position, unread) for position in range(len(region.parameters))]
    return without_redundancy(builder.finish(builder.inline(region, arguments)))
