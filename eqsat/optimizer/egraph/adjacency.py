"""Which ops read which in an e-graph. A rewrite is compiled only once its pattern could match."""

from __future__ import annotations

from collections import defaultdict
from functools import cache

from eqsat.ir.types import DType, TensorType
from eqsat.optimizer.egraph.encoding import OP_IDS, OP_NAMES, EGraph
from eqsat.optimizer.egraph.match_counts import Outline

_DTYPE_BITS = {dtype: 1 << len(OP_NAMES) + number for number, dtype in enumerate(DType)}
_ANY_DTYPE = sum(_DTYPE_BITS.values())


class Adjacency:
    """`transpose(dot(x, y))` needs a transpose whose operand's e-class has a dot.

    Element types count too: `(x: integer) + y` needs an add of integers.
    """

    def __init__(self, egraph: EGraph) -> None:
        nodes = list(egraph.visible())
        ops_of: defaultdict[int, int] = defaultdict(int)
        for (op, _, _), eclass in nodes:
            ops_of[eclass] |= 1 << op
        for eclass in egraph.handles.values():
            if isinstance(type := egraph.type_of(eclass), TensorType):
                ops_of[eclass] |= _DTYPE_BITS[type.dtype]
        # By arity and op, as bit masks: the ops and element types that each operand can have, and
        # then the element types of the result.
        self.edges: defaultdict[int, dict[int, list[int]]] = defaultdict(dict)
        for (op, _, operands), eclass in nodes:
            masks = self.edges[len(operands)].setdefault(op, [0] * (len(operands) + 1))
            masks[-1] |= ops_of[eclass] & _ANY_DTYPE
            for position, operand in enumerate(operands):
                masks[position] |= ops_of[operand]
        self._roots: dict[Outline, int] = {}

    @property
    def arities(self) -> dict[str, set[int]]:
        found: dict[str, set[int]] = {}
        for arity, ops in self.edges.items():
            for op in ops:
                found.setdefault(OP_NAMES[op], set()).add(arity)
        return found

    def roots(self, outline: Outline) -> int:
        """The ops at which `outline` may match, as a bit mask."""
        if (found := self._roots.get(outline)) is None:
            wanted = [(at, self.roots(x)) for at, x in enumerate(outline.operands) if x]
            wanted += ((at, _dtype_mask(each)) for at, each in enumerate(outline.dtypes) if each)
            allowed = _mask(outline.ops)
            found = self._roots[outline] = sum(
                1 << op
                for op, masks in self.edges.get(len(outline.operands), {}).items()
                if allowed >> op & 1 and all(masks[at] & ops for at, ops in wanted)
            )
        return found


@cache
def _mask(ops: frozenset[str]) -> int:
    return sum(1 << OP_IDS[op] for op in ops)


@cache
def _dtype_mask(dtypes: frozenset[DType]) -> int:
    return sum(_DTYPE_BITS[dtype] for dtype in dtypes)
