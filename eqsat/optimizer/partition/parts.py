"""Optimizes a large region in overlapping parts, from its first step to its last.

Each part begins with the tail of the optimized part before it. So rules also match across a cut,
and a constant or a layout that one part arrives at is known to the next. With far smaller parts
than the real ones:

    input:    a = exp(x); b = negate(a) | c = negate(b); d = add(c, y)
    part 1:   a = exp(x); b = negate(a)                   `a` is final; `b` is the overlap
    part 2:   b = negate(a); c = negate(b); d = add(c, y) becomes d = add(a, y)

Values from earlier parts are parameters, so a model's equal layers give equal parts.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypeVar

from eqsat.ir.builder import Builder
from eqsat.ir.graph import Node, Region
from eqsat.ir.redundancy import without_redundancy
from eqsat.ir.rewriter import map_nodes
from eqsat.ir.types import Ints
from eqsat.optimizer.partition.skeleton import Skeleton
from eqsat.progress import report_progress, step_of

_LARGEST_WHOLE, _LARGEST_FRUGAL_WHOLE = 700, 400  # nodes

# These sizes count steps, as `Skeleton` defines them.
_LEAST_PART, _LEAST_UNIQUE_PART = 32, 256
_CHOICE_OF_CUTS = 128
_LEAST_OVERLAP, _MOST_OVERLAP = 8, 24

_PARTS_BEFORE_A_REPEAT = 3

Known = TypeVar("Known", bound=Hashable)


def is_large(region: Region, is_frugal: bool = False) -> bool:
    largest = _LARGEST_FRUGAL_WHOLE if is_frugal else _LARGEST_WHOLE
    return len(region.nodes) - len(region.parameters) > largest


def improved_in_parts(
    region: Region,
    improve: Callable[[Region, Known], Region],
    known_about: Callable[[Sequence[int]], Known],
) -> Region:
    """The region with `improve` applied to each part, and called once for each distinct one.

    `known_about` is given a part's inputs, among which a parameter of the region has its position.
    """
    source = Skeleton(region, pinned=set(region.results))
    stitcher = _Stitcher(region, source)
    solved: dict[tuple[Region, Known], tuple[Region, Skeleton]] = {}
    start = 0
    while start < len(source.steps):
        stop = _next_cut(source, start, len(solved))
        part, inputs = stitcher.take(start, stop)
        if (key := (part, known_about(inputs))) not in solved:
            with step_of("optimizing", start, len(source.steps)):
                solved[key] = (better := improve(*key)), Skeleton(better)
        report_progress("optimizing", stop / len(source.steps))
        stitcher.put(*solved[key], inputs)
        start = stop
    return stitcher.finish()


def _next_cut(source: Skeleton, start: int, distinct_parts: int) -> int:
    """Where the part that begins at `start` ends.

    Small parts repeat sooner, but each e-graph has a fixed overhead. So the size doubles while
    parts fail to repeat.
    """
    doublings = max(0, distinct_parts - _PARTS_BEFORE_A_REPEAT)
    first = start + min(_LEAST_PART << doublings, _LEAST_UNIQUE_PART)
    if first + _CHOICE_OF_CUTS >= len(source.steps):
        return len(source.steps)
    return source.best_cut(first, first + _CHOICE_OF_CUTS)


class _Stitcher:
    """Cuts parts out of a region, and joins their optimized versions.

    A value is an index into the region's nodes, followed by the nodes of the optimized parts.
    """

    def __init__(self, region: Region, source: Skeleton) -> None:
        self._region = region
        self._source = source
        self._nodes = list(region.nodes)
        self._floating = set(source.floating)
        self._replacements: dict[int, int] = {}  # for the region's values
        self._finished: list[int] = []
        self._overlap: list[int] = []
        self._live_out: list[int] = []  # the region's values that the current part returns

    def take(self, start: int, stop: int) -> tuple[Region, list[int]]:
        """The next part, and the values of its parameters."""
        values, last_reads = self._source.values(start, stop), self._source.last_reads
        self._live_out = [v for v in self._live_out + values if last_reads.get(v, 0) >= stop]
        return self._gather([], self._overlap + values, self._live_out)

    def put(self, part: Region, skeleton: Skeleton, inputs: Sequence[int]) -> None:
        """Puts `part` in place of the one that `take` last returned."""
        values = list(inputs)

        def append(_: int, node: Node, operands: Ints) -> int:
            values.append(len(self._nodes))
            self._nodes.append(Node(node.op, operands, node.attrs, node.type))
            return values[-1]

        map_nodes(part, inputs, append)
        self._floating.update(values[value] for value in skeleton.floating)
        steps = len(skeleton.steps)
        cut = skeleton.best_cut(max(0, steps - _MOST_OVERLAP), max(0, steps - _LEAST_OVERLAP))
        overlap = skeleton.values(cut)
        self._finished += (values[value] for value in skeleton.values(0, cut))
        self._overlap = [values[value] for value in overlap]
        results = dict(zip(self._live_out, part.results, strict=True))
        self._replacements.update((old, values[new]) for old, new in results.items())
        unfinished = set(overlap)
        self._live_out = [
            old for old, new in results.items() if skeleton.anchors[new] in unfinished
        ]

    def finish(self) -> Region:
        parameters = range(len(self._region.parameters))
        whole, _ = self._gather(parameters, self._finished + self._overlap, self._region.results)
        return without_redundancy(whole)

    def _current(self, values: Iterable[int]) -> list[int]:
        return [self._replacements.get(value, value) for value in values]

    def _gather(
        self, parameters: Iterable[int], members: Iterable[int], results: Iterable[int]
    ) -> tuple[Region, list[int]]:
        """A region of `members`, and its inputs. Floating operands are copied into it."""
        inputs = dict.fromkeys(parameters)
        operands_of: dict[int, list[int]] = {}

        def reached(values: Iterable[int]) -> list[int]:
            current = self._current(values)
            for value in current:
                if value in operands_of:
                    continue
                if value in self._floating:
                    operands_of[value] = reached(self._nodes[value].operands)
                else:
                    inputs[value] = None
            return current

        for member in members:
            operands_of[member] = reached(self._nodes[member].operands)
        results = reached(results)
        builder = Builder(self._nodes[value].tensor for value in inputs)
        places = {value: place for place, value in enumerate(inputs)}
        for value, operands in operands_of.items():
            places[value] = builder.copy(self._nodes[value], tuple([places[x] for x in operands]))
        return builder.finish(places[result] for result in results), list(inputs)
