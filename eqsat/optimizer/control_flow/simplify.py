"""Simplifies loops and branches to a fixed point, innermost first.

Liveness flows backward and constants flow forward. One pass propagates either through the whole
program, so the number of passes does not grow with a chain of loops.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from eqsat.ir.builder import Builder
from eqsat.ir.graph import Node, Region
from eqsat.ir.redundancy import without_redundancy
from eqsat.ir.rewriter import map_nodes
from eqsat.ir.types import Ints, parts_of
from eqsat.optimizer.control_flow import branches, loops
from eqsat.optimizer.control_flow.captures import drop_needless_captures
from eqsat.optimizer.control_flow.constants import Constants
from eqsat.optimizer.control_flow.control_op import CONTROL, ControlOp, split_operands
from eqsat.optimizer.control_flow.hoisting import hoist_invariants
from eqsat.optimizer.control_flow.liveness import without_unneeded
from eqsat.progress import report_progress

# Pairs: a function that finds a region to inline in place of the op, and rewrites that keep it.
_OF_LOOPS = (
    loops.no_trips,
    (loops.capture_unchanging_state, drop_needless_captures, hoist_invariants),
)
_OF_BRANCHES = branches.known_branch, (branches.forward_captures, drop_needless_captures)


def simplified(region: Region, done: dict[Region, Region] | None = None) -> Region:
    """The region with simplified control flow, after CSE and dead-code elimination.

    `done` memoizes the results, nested bodies included, from one call to the next.
    """
    return _fixed_point(region, {} if done is None else done, is_outermost=True)


def _fixed_point(region: Region, done: dict[Region, Region], is_outermost: bool = False) -> Region:
    if region in done:
        return done[region]
    result = without_redundancy(region)
    while any(node.op in CONTROL for node in result.nodes):
        sweep, arguments = _Sweep(result, done), range(len(result.parameters))
        results = sweep.inline(without_unneeded(result), arguments, reports=is_outermost)
        swept = without_redundancy(sweep.builder.finish(results))
        if (swept.nodes, swept.results) == (result.nodes, result.results):
            break
        result = swept
    done[region] = done[result] = result
    return result


class _Sweep:
    """One forward pass: copies a region, and takes each loop and branch to a fixed point."""

    def __init__(self, region: Region, done: dict[Region, Region]) -> None:
        self.builder = Builder(region.parameters)
        self._constants = Constants(self.builder.nodes)
        self._done = done

    def inline(self, region: Region, arguments: Sequence[int], reports: bool = False) -> Ints:
        def simplify(value: int, node: Node, operands: Ints) -> int | list[int]:
            if node.op not in CONTROL:
                return self.builder.copy(node, operands)
            if reports:
                report_progress("simplifying loops", value / len(region.nodes))
            return list(self._rewrite(node, operands))

        return map_nodes(region, arguments, simplify)

    def _rewrite(self, node: Node, operands: Ints) -> Ints:
        op, unknown = node.op, (None,) * len(parts_of(node.type))
        selector, arguments = split_operands(op, operands)
        control = ControlOp(
            self.builder, self._constants, op, selector, arguments, node.attrs.regions, unknown
        )
        whole, rewrites = _OF_LOOPS if op == "while" else _OF_BRANCHES
        while True:
            regions = tuple(_fixed_point(each, self._done) for each in control.regions)
            control = replace(control, regions=regions)
            if region := whole(control):
                return control.results(self.inline(region, control.arguments))
            if not (better := next(filter(None, (rewrite(control) for rewrite in rewrites)), None)):
                operands = selector + control.arguments
                return control.results(self.builder.add_with_regions(op, operands, regions))
            control = better
