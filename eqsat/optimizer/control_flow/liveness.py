"""Dead-code elimination across loops and branches: of loop state, results and captures."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from eqsat.ir.builder import Builder
from eqsat.ir.graph import Node, Region
from eqsat.optimizer.control_flow.control_op import CONTROL, split_operands

_Need = tuple["_Body", int]  # a value of that body


def without_unneeded(region: Region) -> Region:
    """Keeps the live values: those that reach a result, an effect or a condition on any trip."""
    outermost = _Body(region, None)
    pending = [*outermost.effects(), *((outermost, result) for result in region.results)]
    while pending:
        body, value = pending.pop()
        if value not in body.needed:
            body.needed.add(value)
            pending += body.sources(value)
    return outermost.rebuilt(range(len(region.parameters)), range(len(region.results)))


@dataclass
class _Body:
    region: Region
    owner: _Control | None
    needed: set[int] = field(default_factory=set)
    controls: dict[int, _Control] = field(default_factory=dict)

    def effects(self) -> Iterator[_Need]:
        return ((self, value) for value, node in enumerate(self.region.nodes) if node.has_effects)

    def sources(self, value: int) -> Iterator[_Need]:
        node = self.region.nodes[value]
        if node.op == "parameter" and self.owner:
            yield from self.owner.sources_of_argument(value)
        elif node.op in CONTROL:
            yield from self._control(value).essentials()
        else:
            yield from ((self, operand) for operand in node.operands)
        if node.op == "project" and self.region.nodes[node.operands[0]].op in CONTROL:
            yield from self._control(node.operands[0]).sources_of_result(node.attrs["index"])

    def _control(self, value: int) -> _Control:
        if value not in self.controls:
            self.controls[value] = _Control(self, self.region.nodes[value])
        return self.controls[value]

    @cached_property
    def is_whole(self) -> bool:
        """Whether all of it is needed, so that it can stay the object that it is."""
        computed = range(len(self.region.parameters), len(self.region.nodes))
        controls = self.controls.values()
        return self.needed.issuperset(computed) and all(each.is_whole for each in controls)

    def rebuilt(self, parameters: Sequence[int], results: Sequence[int]) -> Region:
        region = self.region
        if self.is_whole and (len(parameters), len(results)) == (
            len(region.parameters),
            len(region.results),
        ):
            return region
        builder = Builder(region.parameters[position] for position in parameters)
        values = {position: value for value, position in enumerate(parameters)}
        projections: dict[int, dict[int, int]] = {}
        for value in sorted(self.needed - values.keys()):
            node = region.nodes[value]
            if control := self.controls.get(value):
                projections[value] = control.rebuilt(builder, values)
            elif node.op == "project" and node.operands[0] in projections:
                values[value] = projections[node.operands[0]][node.attrs["index"]]
            else:
                values[value] = builder.copy_mapped(node, values)
        return builder.finish(values[region.results[position]] for position in results)


class _Control:
    """A loop or a branch, with the positions of the arguments and results that it must keep."""

    def __init__(self, outer: _Body, node: Node) -> None:
        self.outer, self.op = outer, node.op
        self.selector, self.arguments = split_operands(node.op, node.operands)
        self.bodies = [_Body(region, self) for region in node.attrs.regions]
        self.conditions = self.bodies[:1] if node.op == "while" else []
        self.makers = self.bodies[len(self.conditions) :]  # of its results
        self.kept_arguments: set[int] = set()
        self.kept_results: set[int] = set()

    @property
    def is_whole(self) -> bool:
        keeps_all = len(self.kept_arguments) == len(self.arguments)
        keeps_all &= len(self.kept_results) == len(self.makers[0].region.results)
        return keeps_all and all(body.is_whole for body in self.bodies)

    def essentials(self) -> Iterator[_Need]:
        yield from ((self.outer, value) for value in self.selector)
        yield from ((body, body.region.results[0]) for body in self.conditions)
        for body in self.bodies:
            yield from body.effects()

    def sources_of_argument(self, position: int) -> Iterator[_Need]:
        self.kept_arguments.add(position)
        yield self.outer, self.arguments[position]
        if self.conditions and position < len(self.makers[0].region.results):
            yield from self.sources_of_result(position)

    def sources_of_result(self, position: int) -> Iterator[_Need]:
        self.kept_results.add(position)
        yield from ((body, body.region.results[position]) for body in self.makers)
        # A loop that runs zero times returns its initial state.
        yield from ((body, position) for body in self.conditions)

    def rebuilt(self, builder: Builder, values: dict[int, int]) -> dict[int, int]:
        """Appends the pruned op to `builder`, and returns its results by their old positions."""
        arguments, results = sorted(self.kept_arguments), sorted(self.kept_results)
        regions = [body.rebuilt(arguments, [0]) for body in self.conditions]
        regions += [body.rebuilt(arguments, results) for body in self.makers]
        operands = (*self.selector, *(self.arguments[position] for position in arguments))
        made = builder.add_with_regions(self.op, [values[x] for x in operands], regions)
        return dict(zip(results, made, strict=True))
