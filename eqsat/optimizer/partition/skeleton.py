"""The places where a region can be cut, and how good each is."""

from __future__ import annotations

import zlib
from collections.abc import Collection, Iterable
from functools import cache, cached_property
from itertools import accumulate

from eqsat.ir.graph import Node, Region
from eqsat.ir.ops import VIEWS
from eqsat.ir.types import TensorType, parts_of
from eqsat.optimizer.partition.locality import NEAR, StepSummary, local_order

_MOST_FLOATING = 32  # nodes behind one floating value
_CONTEXT = 8  # steps before a cut, whose hash breaks ties


class Skeleton:
    """A region as a list of steps: nodes with their projections. A cut lies between two steps.

    Views and small constant expressions are not steps. They float: each part that reads one
    rematerializes it, so that no cut hides them from the rules.
    """

    def __init__(self, region: Region, pinned: Collection[int] = ()) -> None:
        self.steps: list[list[int]] = []
        self.floating: dict[int, int] = {}  # each with the number of nodes behind it
        self.anchors: list[int | None] = []  # what a value is a view of; None for constants
        self._region = region
        self._places: dict[int, int] = {}  # the step that makes each value
        for value, node in enumerate(region.nodes):
            if value not in pinned and (size := self._floating_size(node)):
                self.floating[value] = size
                self.anchors.append(self.anchors[node.operands[0]] if node.operands else None)
                continue
            self.anchors.append(value)
            if node.op == "project":
                self._places[value] = self._places[node.operands[0]]
                self.steps[self._places[value]].append(value)
            elif node.op != "parameter":
                self._places[value] = len(self.steps)
                self.steps.append([value])
        self.steps = [self.steps[step] for step in local_order(list(map(self._step, self.steps)))]
        self._places = {value: step for step, values in enumerate(self.steps) for value in values}
        read = [*(region.nodes[value].operands for value, *_ in self.steps), region.results]
        self._reads = [(step, x) for step, values in enumerate(read) for x in self._made(values)]
        self.last_reads = {anchor: step for step, anchor in self._reads}

    def _made(self, values: Iterable[int]) -> list[int]:
        """The results of steps that `values` are, or are views of."""
        anchors = (self.anchors[value] for value in values)
        return [anchor for anchor in anchors if anchor is not None and anchor in self._places]

    def _step(self, values: list[int]) -> StepSummary:
        node = self._region.nodes[values[0]]
        sources = {self._places[value] for value in self._made(node.operands)}
        return StepSummary(
            sources, sum(part.bytes for part in parts_of(node.type)), node.has_effects
        )

    def _floating_size(self, node: Node) -> int:
        """The size of the expression that is copied with `node`, or 0 if it does not float."""
        if node.op not in VIEWS:
            if any(self.anchors[operand] is not None for operand in node.operands):
                return 0
            if node.op == "parameter" or not isinstance(node.type, TensorType) or node.has_effects:
                return 0
        size = 1 + sum(self.floating.get(operand, 0) for operand in node.operands)
        return size if size <= _MOST_FLOATING else 0

    def values(self, start: int, stop: int | None = None) -> list[int]:
        return [value for step in self.steps[start:stop] for value in step]

    def best_cut(self, first: int, last: int) -> int:
        """The cut with the fewest live values. Ties go by content, so equal layers cut alike."""
        return min(range(first, last + 1), key=self._ranks.__getitem__)

    @cached_property
    def _ranks(self) -> list[tuple[int, int]]:
        """For the cut before each step: the values that cross it, and a hash of what precedes."""
        # A value that is read from far away crosses all the cuts to choose from alike.
        ends = {value: step for step, value in self._reads if step - self._places[value] <= NEAR}
        changes = [0] * (len(self.steps) + 2)
        for value, end in ends.items():
            changes[self._places[value] + 1] += 1
            changes[end + 1] -= 1
        spell = cache(lambda op, type: f"{op}{type}")
        nodes = (self._region.nodes[value] for value, *_ in self.steps)
        words = [spell(node.op, node.type) for node in nodes]
        return [
            (width, zlib.crc32("".join(words[max(0, cut - _CONTEXT) : cut]).encode()))
            for cut, width in enumerate(accumulate(changes))
        ]
