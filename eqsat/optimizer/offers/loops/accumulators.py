"""Loop state into which each trip only combines terms, such as `s + f(i)` or `h[k[i]] += w[i]`."""

from __future__ import annotations

from collections.abc import Sequence, Set
from dataclasses import dataclass
from typing import NamedTuple

from eqsat.ir.building.reductions import identity
from eqsat.ir.building.tensor import Tensor
from eqsat.ir.graph import Node
from eqsat.ir.ops.contraction import COMBINERS
from eqsat.optimizer.offers.loops.trips import Trips, window_of
from eqsat.optimizer.offers.loops.vectorizing.lanes import Lanes, behind_reshapes, only_reshapes
from eqsat.optimizer.offers.loops.vectorizing.totals import over_trips


class _Term(NamedTuple):
    value: int
    is_subtracted: bool


class _Guard(NamedTuple):
    predicate: int
    when: bool  # the predicate's value where the terms count


@dataclass(frozen=True)
class Accumulator:
    combiner: str
    terms: list[_Term]
    guards: list[_Guard]
    write: int | None  # the update, if a trip combines into a window of the state

    def final(self, trips: Trips, initial: Tensor) -> Tensor:
        """The state after the last trip."""
        count, combiner = trips.count, self.combiner
        trips.vectorizer.check_types(initial.type)
        windows = None if self.write is None else trips.windows(self.write)
        shape = windows.sizes if windows else initial.shape
        # The terms of a trip meet first, since they may cancel.
        first, *others = sorted(self.terms, key=lambda term: term.is_subtracted)
        terms = trips[first.value].spread(count).reshape(count, *shape)
        for value, is_subtracted in others:
            op = combiner if is_subtracted == first.is_subtracted else "subtract"
            terms = terms.op(op, trips[value].spread(count).reshape(count, *shape))
        is_scatter = bool(windows and windows.moving)
        terms = -terms if first.is_subtracted and is_scatter else terms
        guards = [(trips[predicate], when) for predicate, when in self.guards]
        for predicate, when in guards:
            if (predicate.varies or is_scatter) and trips.vectorizer.decided(predicate) != when:
                terms = _guarded(predicate.spread(count), when, terms, identity(combiner, terms))
        if windows and is_scatter:
            return windows.scattered(initial, terms, combiner)
        old = windows.read(Lanes(initial)).tensor if windows else initial
        new = old.op("subtract" if first.is_subtracted else combiner, over_trips(combiner, terms))
        for predicate, when in guards:
            new = new if predicate.varies else _guarded(predicate.tensor, when, new, old)
        return windows.with_block(initial, new) if windows else new


def _guarded(predicate: Tensor, when: bool, x: Tensor, otherwise: Tensor) -> Tensor:
    branches = x, x.like(otherwise)
    return predicate.reshape(*x.shape).select(*(branches if when else branches[::-1]))


def accumulator(
    nodes: Sequence[Node], state: int, result: int, derived: Set[int]
) -> Accumulator | None:
    """`derived` has the values computed from the state, which must all serve the result alone."""
    base, value, write = state, result, None
    path, terms, guards, combiners = {state}, list[_Term](), list[_Guard](), set[str]()
    if nodes[result].op == "dynamic_update_slice":
        window = window_of(nodes, result)
        reads = [x for x in derived if nodes[x].op == "dynamic_slice"]
        if len(reads) != 1 or window != window_of(nodes, reads[0]) or window[0] != state:
            return None
        if not derived.isdisjoint(window[1]):
            return None
        base, value, write = reads[0], nodes[result].operands[1], result
        path |= {base, result}
    while value != base:
        node = nodes[value]
        path.add(value)
        sides = [side for side, operand in enumerate(node.operands) if operand in derived]
        if only_reshapes(nodes, node):
            side = 0
        elif node.op == "select" and sides == [1, 2] and not terms:
            side = 1 if behind_reshapes(nodes, node.operands[2]) == base else 2
            if behind_reshapes(nodes, node.operands[3 - side]) != base:
                return None
            guards.append(_Guard(node.operands[0], side == 1))
        elif (node.op in COMBINERS and len(sides) == 1) or (node.op, sides) == ("subtract", [0]):
            (side,) = sides
            terms.append(_Term(node.operands[1 - side], node.op == "subtract"))
            combiners.add("add" if node.op == "subtract" else node.op)
        else:
            return None
        value = node.operands[side]
    if len(combiners) != 1 or path != derived:
        return None
    return Accumulator(combiners.pop(), terms[::-1], guards, write)
