"""Strength reduction, for the regions that get no e-graph.

It takes the exact rules for one slow op with a constant second operand, so that `power(x, 2)`
becomes `x * x`. That would hide the op from other rules, so it does not run before an e-graph.
"""

from __future__ import annotations

from eqsat.dsl.rewrite import Apply, Constant, Number, Rewrite, Variable
from eqsat.dsl.rule import Rule
from eqsat.ir.graph import Region
from eqsat.optimizer.greedy.rewriter import GreedyRewriter

_SLOW = frozenset(["power", "divide", "remainder"])


def has_slow_op_with_constant(region: Region) -> bool:
    nodes = region.nodes
    return any(node.op in _SLOW and nodes[node.operands[1]].op == "constant" for node in nodes)


class StrengthReducer(GreedyRewriter):
    @staticmethod
    def may_take_rule(rule: Rule) -> bool:
        return not rule.requires_fast_math and any(rule._needed_ops == {op} for op in _SLOW)

    @staticmethod
    def takes(rewrite: Rewrite) -> bool:
        match rewrite.lhs:
            case [Apply(operands=[Variable(), Constant() | Number()])]:
                return True
        return False
