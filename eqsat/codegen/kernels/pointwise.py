"""Loop nests in which each element of the result is a formula of its own."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from eqsat.codegen.nests.formula import Compute, Formula, Position
from eqsat.codegen.nests.frame import Frame, Job, Launch, Point
from eqsat.codegen.nests.index import Index, flatten
from eqsat.codegen.nests.loops import (
    EXPONENTIALS,
    Partition,
    block_axes,
    merge_axes,
    points,
    vectorize,
)
from eqsat.codegen.nests.transposition import row_points, tiled_loops
from eqsat.ir.types import Ints, parts_of
from eqsat.runtime.target import Target


def _unroll_factor(formula: Formula, target: Target) -> int:
    """The unroll factor: how many vectors are interleaved to hide instruction latency."""
    # An exponential is one long chain with few live values, so that four still fit the registers.
    is_long = any(isinstance(step, Compute) and step.op in EXPONENTIALS for step in formula.steps)
    return 4 if is_long and target.vector_bytes < 64 else 2


def emit_whole(job: Job, value: int, part: int = 0) -> list[Launch]:
    """Fills result number `part` from a value of its shape, or from a scalar."""
    rank, shape = job.region.nodes[value].tensor.rank, parts_of(job.root.type)[part].shape
    return emit_box(job, value, shape, lambda at, _: at, lambda at: at[:rank], part=part)


def emit_box(
    job: Job,
    value: int,
    shape: Ints,
    target: Callable[[Position, Formula], Sequence[Index]],
    source: Callable[[Position], Sequence[Index]] = lambda at: at,
    also_reads: Sequence[int] = (),
    part: int = 0,
    partner: int | None = None,
) -> list[Launch]:
    """For each position in `shape`, the element of `value` at its source goes to its target.

    That of `partner`, if there is one, goes to the next place in memory.
    """
    if 0 in shape:
        return []
    whole = parts_of(job.root.type)[part]
    values = [value] if partner is None else [value, partner]
    job = replace(job, kernel=job.kernel.part(job.region, [*values, *also_reads]))
    (axes, position), formula = block_axes(shape, job.blocks), Formula(job.region, job.kernel)
    for each in values:
        formula.add_result(each, tuple(source(position)))
    output = flatten(target(position, formula), whole.shape)
    corner = output.smallest  # left to the caller, so that equal boxes share their code
    axes, renaming = merge_axes(axes, [output, *formula.indices])
    formula.rename(renaming)
    output = (output + -corner).substitute(renaming)

    frame = Frame(job, streams=True)
    loops = tiled_loops(axes, formula, frame.target) or vectorize(
        axes, formula, [output // len(values)], frame.target, _unroll_factor(formula, frame.target)
    )
    partition = Partition(loops, job.tasks * len(values) * math.prod(shape) // whole.size)
    for tile in points(frame, loops, Point(), partition.bounds(frame.task)):
        for point in row_points(frame, formula, tile):
            store = frame.store if partner is None else frame.store_pair
            store(frame.outputs[part], output, point, *frame.evaluate(formula, point))
    return [frame.launch("pointwise", partition.pieces * job.blocks)._replace(offset=corner)]
