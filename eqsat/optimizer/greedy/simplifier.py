"""The rules that only simplify, which run before any e-graph.

These are the rewrites that lose no form that another rule could want: those to a variable or a
constant, and those that compose two views of one kind. So `transpose(transpose(x, p), q)` becomes
one transpose, and then `x` if that moves nothing.
"""

from __future__ import annotations

from eqsat.dsl.direction import Direction
from eqsat.dsl.rewrite import Apply, Rewrite
from eqsat.dsl.rule import Rule
from eqsat.dsl.syntax.tree import Form
from eqsat.ir.ops import VIEWS
from eqsat.optimizer.greedy.rewriter import GreedyRewriter
from eqsat.optimizer.phase import Phase


class Simplifier(GreedyRewriter):
    @staticmethod
    def may_take_rule(rule: Rule) -> bool:
        return rule._may_simplify

    @staticmethod
    def may_take_direction(direction: Direction) -> bool:
        left, right = direction.lhs.parts[0], direction.rhs.parts[0]
        is_leaf = right.form in (Form.NAME, Form.VALUE) or right.head == "const"
        return is_leaf or right.head == left.head in VIEWS

    @staticmethod
    def takes(rewrite: Rewrite) -> bool:
        if (phase := Phase.of(rewrite)) is not Phase.ENRICH:
            return phase is not Phase.EXPLORE
        terms = (*rewrite.matched, *rewrite.built)
        heads = [term.head for term in terms if isinstance(term, Apply)]
        return len(heads) > 2 and len(set(heads)) == 1 and heads[0] in VIEWS
