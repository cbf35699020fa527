"""Offers one other form of each `while`, made by all the builtins in force together."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from eqsat.ir.axes import pick
from eqsat.ir.builder import Builder
from eqsat.ir.building.tensor import Tensor
from eqsat.ir.graph import Node, Region
from eqsat.ir.redundancy import without_redundancy
from eqsat.ir.rewriter import map_nodes
from eqsat.ir.types import Ints
from eqsat.optimizer.control_flow.simplify import simplified
from eqsat.optimizer.infinities import multiplies_sum_by_infinity
from eqsat.optimizer.offers.loops import distribution
from eqsat.optimizer.offers.loops.accesses import with_plain_accesses
from eqsat.optimizer.offers.loops.dependences import Dependences
from eqsat.optimizer.offers.loops.distribution import AFTER, BEFORE, INDEPENDENT, Plan
from eqsat.optimizer.offers.loops.exposing import with_inputs_apart, with_invariant_factors
from eqsat.optimizer.offers.loops.memory import block_size, fits_in_memory
from eqsat.optimizer.offers.loops.trips import counters_of, detached, results_of_loops, trip_count
from eqsat.optimizer.offers.loops.vectorizing.lanes import Unbatchable
from eqsat.optimizer.offers.loops.vectorizing.totals import EXACT_ACCUMULATION, FLOAT_ACCUMULATION
from eqsat.optimizer.offers.offer import Offers

_SPLIT, _FACTORIZE = "split_product_of_input_and_state", "factorize_before_loop"
LOOP_BUILTINS = (
    INDEPENDENT,
    EXACT_ACCUMULATION,
    FLOAT_ACCUMULATION,
    BEFORE,
    AFTER,
    _SPLIT,
    _FACTORIZE,
)


class _Form(NamedTuple):
    region: Region  # from the loop's operands to its results
    builtins: set[str]


def offer_batched_loops(offers: Offers) -> None:
    nodes = offers.region.nodes
    for value, results in results_of_loops(offers.region).items():
        loop = nodes[value]
        operands = [offers.tensor(operand) for operand in loop.operands]
        form = _distributed(loop, operands, offers.builtins, may_stay=True)
        if _FACTORIZE in offers.builtins:
            form = _factorized(form or _Form(_alone(loop), set()))
        if form and form.builtins:
            wanted = pick(form.region.results, (nodes[x].attrs["index"] for x in results))
            made = offers.builder.inline(
                simplified(replace(form.region, results=wanted)), loop.operands
            )
            for result, equal in zip(results, made, strict=True):
                offers.offer(result, offers.tensor(equal), form.builtins)


def _alone(loop: Node) -> Region:
    builder = Builder(loop.attrs.regions[0].parameters)
    return builder.finish(builder.results(builder.copy(loop, tuple(range(len(loop.operands))))))


def _factorized(form: _Form) -> _Form:
    """Loop-invariant code motion then takes the factorizations out."""
    nodes = tuple(with_invariant_factors(n) if n.op == "while" else n for n in form.region.nodes)
    if all(new is old for new, old in zip(nodes, form.region.nodes, strict=True)):
        return form
    return _Form(replace(form.region, nodes=nodes), form.builtins | {_FACTORIZE})


def _distributed(
    loop: Node, operands: Sequence[Tensor], builtins: Collection[str], may_stay: bool
) -> _Form | None:
    """The first form that can be built and fits in memory. Unless it `may_stay`, it has no loop."""
    body = loop.attrs.regions[1]
    counters = counters_of(body)
    if loop.has_effects or not counters or (count := trip_count(loop, operands, counters) or 0) < 2:
        return None
    # Fast math leaves such a body alone, which it would not once that is part of another region.
    if multiplies_sum_by_infinity(body):
        return None
    arguments = detached(operands, counters)
    flat, used = _without_inner_loops(body, builtins)

    def analysed(body: Region) -> Dependences:
        return Dependences(body, arguments, counters, count, builtins)

    def candidates() -> Iterator[tuple[Dependences, Plan | None, set[str]]]:
        whole = analysed(with_plain_accesses(flat))
        yield whole, distribution.without_loop(whole), used
        if not may_stay or not whole.recurrent:
            return
        plain = with_plain_accesses(body, whole.recurrent)
        rest, apart = whole if plain is whole.body else analysed(plain), set[str]()
        if _SPLIT in builtins and BEFORE in builtins:
            split = with_inputs_apart(plain, rest.varying, rest.descendants(rest.recurrent))
            rest, apart = (rest, apart) if split is plain else (analysed(split), {_SPLIT})
        for moves in ({BEFORE, AFTER}, {BEFORE}, {AFTER}) if rest.recurrent else ():
            if moves.issubset(builtins):
                yield (
                    rest,
                    distribution.around_recurrence(rest, BEFORE in moves, AFTER in moves),
                    apart,
                )

    with suppress(Unbatchable):
        for dependences, plan, also in candidates():
            is_allowed = plan and plan.builtins.issubset(builtins)
            if plan and is_allowed and (form := _built(loop, dependences, plan, may_stay)):
                return _Form(form, plan.builtins | also)
    return None


def _built(loop: Node, dependences: Dependences, plan: Plan, may_stay: bool) -> Region | None:
    """The plan's form if it fits in memory, in blocks of trips if only that does."""

    def finished(results: list[Tensor]) -> Region:
        return without_redundancy(results[0].builder.finish(x.value for x in results))

    try:
        form = finished(distribution.distributed(dependences, plan))
        if not fits_in_memory(form.nodes, [loop]) and may_stay and not plan.kept:
            size = block_size(form.nodes, dependences.count)
            if size > 1 and distribution.batchable_products(dependences):
                form = finished(distribution.in_blocks(dependences, plan, size))
    except Unbatchable:
        return None
    return form if fits_in_memory(form.nodes, [loop]) else None


def _without_inner_loops(body: Region, builtins: Collection[str]) -> _Form:
    """The body with those of its own loops batched whose trips are independent."""
    if not any(node.op == "while" for node in body.nodes):
        return _Form(body, set())
    builder, used = Builder(body.parameters), set[str]()

    def batched(_: int, node: Node, operands: Ints) -> int | list[int]:
        tensors = [Tensor(builder, operand) for operand in operands]
        if node.op == "while" and (form := _distributed(node, tensors, builtins, may_stay=False)):
            used.update(form.builtins)
            return list(builder.inline(form.region, operands))
        return builder.copy(node, operands)

    results = map_nodes(body, range(len(body.parameters)), batched)
    return _Form(without_redundancy(builder.finish(results)) if used else body, used)
