"""A Aᵀ in half the work: a GEMM skips the tiles above the diagonal, and mirrors those below it.

C is cut into squares whose side is a multiple of both sides of a register tile. The squares on and
below the diagonal are computed, and those below it are also stored transposed. So each element is
written once, and has the bits that the full product gives it.
"""

from __future__ import annotations

import math
from copy import copy
from dataclasses import dataclass

from eqsat.codegen.kernels.gemm.blocking import Blocking
from eqsat.codegen.llvm.values import Value
from eqsat.codegen.machine import GRAM_DEPTH
from eqsat.codegen.nests.formula import Formula
from eqsat.codegen.nests.index import Index, Var
from eqsat.codegen.nests.loops import Bounds

_FEWEST_SQUARES = 3  # along one side


def is_gram(a: Formula, b: Formula, m: Var, n: Var) -> bool:
    """Whether column i of B is row i of A."""
    if m.extent != n.extent:
        return False
    turned = copy(b)
    turned.rename({n: Index.of(m)})
    return turned.steps == a.steps and turned.results == a.results


@dataclass(frozen=True)
class Squares:
    strips: int  # in one square
    panels: int

    @staticmethod
    def of(plan: Blocking) -> Squares | None:
        """None where too little would be saved."""
        side = math.lcm(plan.strips.width, plan.panels.width)
        is_short = plan.slabs.axis.extent < GRAM_DEPTH
        if is_short or plan.strips.axis.extent < _FEWEST_SQUARES * side:
            return None
        return Squares(side // plan.strips.width, side // plan.panels.width)

    def computed_strips(self, rows: Bounds, columns: Bounds) -> Bounds:
        """Those of a block's strips that have a tile to compute."""
        return rows[0].intrinsic("umax", columns[0] // self.panels * self.strips), rows[1]

    def computed_panels(self, strip: Value, columns: Bounds) -> Bounds:
        return columns[0], columns[1].intrinsic("umin", (strip // self.strips + 1) * self.panels)

    def mirrored_panels(self, strip: Value, columns: Bounds) -> Bounds:
        return columns[0], columns[1].intrinsic("umin", strip // self.strips * self.panels)
