"""Loop distribution: only the recurrence stays in a loop, and the rest is batched.

    for t: h = tanh(x[t] @ W + h @ U); y[t] = h @ V

becomes

    p = x @ W;  for t: h = tanh(p[t] + h @ U); hs[t] = h;  y = hs @ V

Without a recurrence no loop is left. With one, a value that crosses the loop's edge is stored for
every trip, so only products move, with what they need before the loop or feed after it.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from eqsat.ir.ancestry import ancestors
from eqsat.ir.axes import other_axes
from eqsat.ir.building.slicing import row_of, with_row
from eqsat.ir.building.tensor import Tensor, repeat
from eqsat.ir.types import DType, TupleType
from eqsat.ir.work import PRODUCTS, step_count
from eqsat.optimizer.offers.loops.dependences import Dependences
from eqsat.optimizer.offers.loops.trips import Trips, counted
from eqsat.optimizer.offers.loops.vectorizing.lanes import Lanes

INDEPENDENT, BEFORE, AFTER = "batch_independent_trips", "batch_before_loop", "batch_after_loop"

_LEAST_PRODUCT = 256  # multiply-adds on each trip; a smaller one costs no more than storing it
_KEEP_ELEMENTS = "broadcast", "reshape", "transpose"


@dataclass(frozen=True)
class Plan:
    kept: list[int]  # the state that stays in a loop
    before: set[int]  # the products that are computed ahead of it
    stacked: list[int]  # the values that it stores for what follows it
    builtins: set[str]  # those that the plan uses


def without_loop(loop: Dependences) -> Plan | None:
    if loop.recurrent:
        return None
    used = {loop.builtin(state, found) or "" for state, found in loop.accumulators.items()}
    if loop.outputs or loop.overwritten or not used:
        used.add(INDEPENDENT)
    return Plan([], set(), [], used)


def around_recurrence(loop: Dependences, moves_before: bool, moves_after: bool) -> Plan | None:
    """None if no product can leave the loop."""
    nodes, results = loop.body.nodes, loop.body.results
    if not (products := batchable_products(loop)):
        return None
    kept = _kept_state(loop, products, moves_after)
    carried = loop.descendants(kept)
    leaving = [at for at in range(len(results)) if at not in kept and at not in loop.counters]
    spare = products - loop.needed_by(kept)
    before = products - carried - (spare & loop.only_accumulated) if moves_before else set()
    late = spare - before if moves_after else set()
    if not before and not late:
        return None
    # Views are not worth storing, so they are computed after the loop too.
    inside = carried - loop.descendants([*late, *leaving])
    inside -= {value for value in inside if nodes[value].op in _KEEP_ELEMENTS}
    outside = loop.needed_by(leaving, inside)
    stacked = {x for value in outside for x in nodes[value].operands if x in inside}
    if any(isinstance(nodes[value].type, TupleType) for value in stacked):
        return None
    used = {loop.builtin(at, x) or "" for at, x in loop.accumulators.items() if at not in kept}
    used |= {name for name, moved in ((BEFORE, before), (AFTER, late)) if moved}
    return Plan(sorted(kept), before, sorted(stacked), used)


def _kept_state(loop: Dependences, products: set[int], moves_after: bool) -> set[int]:
    kept = loop.recurrent | loop.overwritten
    spare = products - loop.needed_by(kept) if moves_after else set()
    kept |= {at for at in loop.accumulators if spare.isdisjoint(loop.needed_by([at]))}
    while True:
        # An output that the loop reads stays in it.
        needed = loop.needed_by(kept)
        if not (read := {at for at in loop.outputs if at in needed and at not in kept}):
            return kept
        kept |= read


def batchable_products(loop: Dependences) -> set[int]:
    return {value for value in loop.varying if _gains_from_batching(loop, value)}


def _gains_from_batching(loop: Dependences, value: int) -> bool:
    """A product with a matrix that all trips share, or one that a sum over trips contracts."""
    nodes = loop.body.nodes
    node = nodes[value]
    if node.op not in PRODUCTS and node.op != "multiply":
        return False
    if step_count(node, loop.body.operand_types(node)) < _LEAST_PRODUCT:
        return False
    if node.op != "multiply" and not loop.varying.issuperset(node.operands):
        return not isinstance(node.type, TupleType)
    if node.op == "multiply":
        is_outer = all(nodes[x].op == "broadcast" and x in loop.varying for x in node.operands)
    else:
        is_outer = node.op == "dot"
    return is_outer and value in loop.only_accumulated


def distributed(loop: Dependences, plan: Plan) -> list[Tensor]:
    """The loop's results."""
    return _after_trips(loop, plan, loop.operands, loop.count)


def in_blocks(loop: Dependences, plan: Plan, size: int) -> list[Tensor]:
    """Strip mining: the results of a loop without a recurrence, batched `size` trips at a time."""
    blocks, rest = divmod(loop.count, size)
    captures = loop.operands[len(loop.body.results) :]

    def block(_: Tensor, *operands: Tensor) -> list[Tensor]:
        return _after_trips(loop, plan, operands, size)

    state = repeat(blocks, block, loop.operands[: len(loop.body.results)], *captures)
    return _after_trips(loop, plan, [*state, *captures], rest) if rest else state


def _after_trips(
    loop: Dependences, plan: Plan, operands: Sequence[Tensor], count: int
) -> list[Tensor]:
    trips = Trips(loop.body, operands, loop.counters, count, loop.direction < 0)
    trips.versions = {x for at, each in loop.outputs.items() if at not in plan.kept for x in each}
    finals = _recurrence(loop, plan, trips) if plan.kept else {}

    def final(state: int, result: int) -> Tensor:
        initial = operands[state]
        if state in finals:
            return finals[state]
        if state in loop.counters:
            return counted(initial, loop.counters[state], initial.full(count, dtype=DType.i64))
        if state in loop.accumulators:
            return loop.accumulators[state].final(trips, initial)
        x, varies = trips[result]
        return x.at(0, 0 if trips.is_backward else count - 1) if varies else x

    return [final(*each) for each in enumerate(loop.body.results)]


def _recurrence(loop: Dependences, plan: Plan, trips: Trips) -> dict[int, Tensor]:
    """Builds the loop that is left, gives its state, and tells `trips` what it has stored."""
    body, operands = loop.body, loop.operands
    nodes, state = body.nodes, [*plan.kept, *loop.counters]
    wanted = [*(body.results[at] for at in state), *plan.stacked]
    inside = ancestors(nodes, wanted, plan.before)
    read = {*wanted, *(x for value in inside for x in nodes[value].operands)}
    ahead = {value: trips[value] for value in sorted(read & plan.before)}
    given = other_axes(len(operands), state)
    trips.vectorizer.check_types(*(nodes[value].tensor for value in plan.stacked))

    def step(trip: Tensor, *tensors: Tensor) -> list[Tensor]:
        rest, row = iter(tensors), trips.row(trip)
        values = {at: next(rest).value for at in state}
        stacks = [next(rest) for _ in plan.stacked]
        values |= {at: next(rest).value for at in given}
        for (value, lanes), x in zip(ahead.items(), rest, strict=True):
            values[value] = (row_of(x, row) if lanes.varies else x).value
        for value in inside:
            if value not in values:
                values[value] = trip.builder.copy_mapped(nodes[value], values)
        made = trip.siblings(values[value] for value in wanted)
        rows = zip(stacks, made[len(state) :], strict=True)
        return [*made[: len(state)], *(with_row(stack, row, x) for stack, x in rows)]

    types = (nodes[value].tensor for value in plan.stacked)
    blanks = [operands[0].full(0, (loop.count, *type.shape), type.dtype) for type in types]
    captures = [*(operands[at] for at in given), *(lanes.tensor for lanes in ahead.values())]
    results = repeat(loop.count, step, [*(operands[at] for at in state), *blanks], *captures)
    for value, stack in zip(plan.stacked, results[len(state) :], strict=True):
        trips.values[value] = Lanes(stack, True)
    return dict(zip(plan.kept, results, strict=False))
