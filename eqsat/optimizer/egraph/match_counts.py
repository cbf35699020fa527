"""An upper bound on a pattern's matches, without e-matching.

A deep pattern has millions of matches in a dense e-graph of a thousand e-nodes, and egglog cannot
be stopped within a search. The bound is a dynamic program over the pattern: in each e-class, sum
over the e-nodes with the right op the product of their operands' counts. Repeated variables, types
and attributes are ignored.

For `add(multiply(a, b), multiply(c, d))`, an `add` whose operand e-classes hold 3 and 4 `multiply`
e-nodes counts 12.
"""

from __future__ import annotations

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from eqsat.dsl.rewrite import Rewrite, Term, Variable, operands_of
from eqsat.ir.types import Array, DType
from eqsat.optimizer.egraph.encoding import OP_NAMES, EGraph, Interner

_MOST_COUNTED = 2.0**30  # keeps every sum exact, and so the same in any order


class Outline(NamedTuple):
    """The ops of a pattern. An operand that may be anything is None."""

    ops: frozenset[str]
    operands: tuple[Outline | None, ...]
    dtypes: tuple[frozenset[DType] | None, ...]  # that it asks of each operand, and of the result

    @staticmethod
    def of(rewrite: Rewrite, term: Term) -> Outline | None:
        if isinstance(term, Variable):
            return None
        operands = tuple(Outline.of(rewrite, x) for x in operands_of(term))
        dtypes = tuple(x.dtypes for x in (*operands_of(term), term))
        return Outline(rewrite.ops(term), operands, dtypes)


class MatchCounts:
    def __init__(self, egraph: EGraph) -> None:
        eclasses: Interner[int] = Interner()
        rows: defaultdict[tuple[str, int], list[list[int]]] = defaultdict(list)
        for (op, _, operands), eclass in egraph.visible():
            rows[OP_NAMES[op], len(operands)].append([*map(eclasses.id, (eclass, *operands))])
        self._tables = {form: np.array(table) for form, table in rows.items()}
        self._eclass_count = len(eclasses.values)
        self._counts: dict[Outline, Array] = {}

    def matches(self, outline: Outline) -> float:
        return float(self._by_eclass(outline).sum())

    def _by_eclass(self, outline: Outline) -> Array:
        if outline not in self._counts:
            counts = np.zeros(self._eclass_count)
            for op in outline.ops:
                if (table := self._tables.get((op, len(outline.operands)))) is not None:
                    ways = np.ones(len(table))
                    for column, operand in enumerate(outline.operands, 1):
                        if operand:
                            ways *= self._by_eclass(operand)[table[:, column]]
                            np.minimum(ways, _MOST_COUNTED, out=ways)
                    counts += np.bincount(table[:, 0], ways, self._eclass_count)
            self._counts[outline] = counts
        return self._counts[outline]
