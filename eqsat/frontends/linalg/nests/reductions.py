"""The outputs of a body that accumulate, each as the simplest ops that give the loops' answer."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

from eqsat.errors import Error
from eqsat.frontends.linalg.nests.accumulators import accumulated, is_neutral, unrounded
from eqsat.frontends.linalg.nests.affine import Linear
from eqsat.frontends.linalg.nests.bodies import evaluate
from eqsat.frontends.linalg.nests.loops import Loops, Value, Varying
from eqsat.ir.axes import pick
from eqsat.ir.building.reductions import identity
from eqsat.ir.building.slicing import row_of
from eqsat.ir.building.tensor import Tensor, repeat
from eqsat.ir.graph import Region
from eqsat.ir.ops.contraction import COMBINERS
from eqsat.ir.types import Ints

# A variable, or an op (a comparison goes by its direction) with patterns for its operands.
Pattern: TypeAlias = str | tuple[Any, ...]
_IMPROVES = {"maximum": "GT", "minimum": "LT"}


@dataclass(frozen=True)
class Output:
    parameter: int  # what the body calls its value so far
    result: int
    initial: Varying
    kept: Ints  # the loops that index it
    reduced: Ints  # the others, if they have several trips


@dataclass(frozen=True)
class Reductions:
    loops: Loops
    body: Region
    values: Mapping[int, Value]  # those that depend on no accumulator
    outputs: Sequence[Output]

    def results(self) -> list[Value]:
        found = [self._at_once(output) for output in self.outputs]
        if all(found):
            return list(filter(None, found))
        return [quick or slow for quick, slow in zip(found, self._in_order(), strict=True)]

    def _at_once(self, output: Output) -> Value | None:
        if not output.reduced:
            return self.values.get(output.result)
        for combiner in COMBINERS:
            for x in self._steps(output, (combiner, "a", "b")):
                product = self._dot(x, output) if combiner == "add" else None
                return product or self._reduce(self.values[x], output, combiner, output.initial)
        for combiner in _IMPROVES:
            inner = ("select", ("EQ", "b", "b"), (combiner, "a", "b"), "a")
            for x in self._steps(output, ("select", ("EQ", "a", "a"), inner, "b")):
                return self._ignoring_nan(self.values[x], output, combiner)
            if position := self._position_of_best(output, combiner):
                return position
        return None

    def _steps(self, output: Output, pattern: Pattern) -> Iterator[int]:
        """The value that it takes in, if one of `a` and `b` is that and the other is itself."""
        for own, other in ("ab", "ba"):
            bound = {own: output.parameter}
            if self._match(output.result, pattern, bound) and bound[other] in self.values:
                yield bound[other]

    def _match(self, value: int, pattern: Pattern, bound: dict[str, int]) -> bool:
        if isinstance(pattern, str):
            return bound.setdefault(pattern, value) == value
        node = self.body.nodes[value]
        pairs = zip(node.operands, pattern[1:], strict=False)
        is_op = node.attrs.get("direction", node.op) == pattern[0]
        return is_op and all(self._match(operand, part, bound) for operand, part in pairs)

    def _reduce(
        self, value: Value, output: Output, combiner: str, initial: Varying | None = None
    ) -> Varying:
        loops = tuple(dict.fromkeys(value.loops + output.reduced))
        x = self.loops.over(value, loops)
        axes = tuple(axis for axis, loop in enumerate(loops) if loop not in output.kept)
        kept = tuple(loop for loop in loops if loop in output.kept)
        if not initial or is_neutral(combiner, initial.tensor):
            start = initial.tensor if initial else identity(combiner, x)
            return Varying(x.op("reduce", start, axes=axes, combiner=combiner), kept)
        x = unrounded(combiner, x)
        reduced = x.op("reduce", identity(combiner, x), axes=axes, combiner=combiner)
        return self.loops.map(partial(accumulated, combiner), initial, Varying(reduced, kept))

    def _dot(self, product: int, output: Output) -> Varying | None:
        node = self.body.nodes[product]
        if node.op != "multiply" or len(set(node.operands)) == 1:
            return None
        x, y = (self.loops.varying(self.values[operand]) for operand in node.operands)
        shared = [loop for loop in x.loops if loop in y.loops]
        if not set(shared) >= set(output.reduced):
            return None
        batch = [loop for loop in shared if loop in output.kept]
        contracted = [loop for loop in shared if loop not in batch]
        pairs = [
            tuple(tuple(map(side.loops.index, group)) for side in (x, y))
            for group in (batch, contracted)
        ]
        free = [loop for loop in x.loops + y.loops if loop not in shared]
        dot = x.tensor.op("dot", y.tensor, batch=pairs[0], contract=pairs[1])
        result = Varying(dot, (*batch, *free))
        if is_neutral("add", output.initial.tensor):
            return result
        return self.loops.map(Tensor.__add__, output.initial, result)

    def _ignoring_nan(self, value: Value, output: Output, combiner: str) -> Varying:
        def combine(initial: Tensor, best: Tensor, any_number: Tensor) -> Tensor:
            from_nan = any_number.select(best, initial)
            return initial.equals(initial).select(initial.op(combiner, best), from_nan)

        is_number = self.loops.map(lambda x: x.equals(x), value)
        best = self._reduce(self._only(is_number, value, combiner), output, combiner)
        return self.loops.map(combine, output.initial, best, self._reduce(is_number, output, "or"))

    def _only(self, condition: Value, value: Value, combiner: str) -> Varying:
        return self.loops.map(lambda c, x: c.select(x, identity(combiner, x)), condition, value)

    def _position_of_best(self, output: Output, combiner: str) -> Varying | None:
        """An argmax: the last index at which `x` exceeds the maximum so far, which a NaN ends."""
        bound, direction = {"own": output.parameter}, _IMPROVES[combiner]
        if not self._match(output.result, ("select", (direction, "x", "best"), "i", "own"), bound):
            return None
        self._match(bound["i"], ("convert", "index"), bound)
        index = self.values.get(bound.get("index", bound["i"]))
        best = next((each for each in self.outputs if each.parameter == bound["best"]), None)
        if not (best and bound["x"] in self._steps(best, (combiner, "a", "b"))):
            return None
        if (index, best.reduced) != (Linear.of(output.reduced[0]), output.reduced[:1]):
            return None
        if best.reduced != output.reduced or not index:
            return None

        def first(condition: Value) -> Varying:
            return self._reduce(self._only(condition, index, "minimum"), output, "minimum")

        def choose(peak: Tensor, start: Tensor, found: Tensor, initial: Tensor) -> Tensor:
            improved = peak.op("compare", start, direction=direction)
            return improved.select(found.convert(initial.dtype), initial)

        x, each = self.values[bound["x"]], self.loops.map
        if best.initial.tensor.dtype.is_float:
            first_nan = first(each(Tensor.is_nan, x))
            x = self._only(each(Tensor.__lt__, index, first_nan), x, combiner)
        peak = self._reduce(x, output, combiner)
        return each(choose, peak, best.initial, first(each(Tensor.equals, x, peak)), output.initial)

    def _in_order(self) -> list[Varying]:
        """Any body at all: one trip at a time along the reduced loops, the others at once."""
        carried = [output for output in self.outputs if output.reduced]
        reduced = carried[0].reduced
        pending = [output for output in self.outputs if output.result not in self.values]
        if any(output.reduced != reduced for output in carried + pending):
            raise Error("outputs that reduce different loops must each be a plain reduction")
        trips = math.prod(pick(self.loops.extents, reduced))
        late = (node for at, node in enumerate(self.body.nodes) if at not in self.values)
        used = {*(x for node in late for x in node.operands), *(each.result for each in carried)}
        inputs = {at: self.loops.varying(self.values[at]) for at in sorted(used & {*self.values})}
        rest = {at: tuple(x for x in v.loops if x not in reduced) for at, v in inputs.items()}

        def by_trip(at: int) -> Tensor:
            if rest[at] == inputs[at].loops:
                return inputs[at].tensor
            x = self.loops.over(inputs[at], reduced + rest[at])
            return x.reshape(trips, *x.shape[len(reduced) :])

        def step(trip: Tensor, *tensors: Tensor) -> list[Tensor]:
            loops = Loops(trip.builder, self.loops.extents)
            given = {
                o.parameter: Varying(x, o.kept) for o, x in zip(carried, tensors, strict=False)
            }
            for at, x in zip(inputs, tensors[len(carried) :], strict=True):
                if rest[at] != inputs[at].loops:
                    x = row_of(x, trip)
                given[at] = Varying(x, rest[at])
            values = evaluate(loops, self.body, given)
            return [loops.over(values[output.result], output.kept) for output in carried]

        initial = [self.loops.over(output.initial, output.kept) for output in carried]
        final = iter(repeat(trips, step, initial, *map(by_trip, inputs)))
        return [Varying(next(final), o.kept) if o.reduced else o.initial for o in self.outputs]
