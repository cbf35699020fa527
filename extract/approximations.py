"""Keeps an elementary function from standing in for exact arithmetic.

A rule may replace `power(x, 2)` by `x * x`, since the last ulp of `power` are free. But the two
then share an e-class, and the `x * x` that the program wrote itself must not become a `power`.
"""

from __future__ import annotations

from dataclasses import replace

from eqsat.extract.solvers.greedy import settle
from eqsat.extract.solvers.problem import Option, Problem
from eqsat.ir.graph import Node
from eqsat.ir.ops import VIEWS
from eqsat.ir.snapshot import Snapshot
from eqsat.ir.types import Kind

_ELEMENTARY = {
    *("power", "rsqrt", "cbrt", "exp", "exp2", "expm1", "log", "log2", "log1p", "logistic"),
    *("sin", "cos", "tan", "asin", "acos", "atan", "atan2"),
    *("sinh", "cosh", "tanh", "asinh", "acosh", "atanh"),
    *("erf", "erfc", "erf_inv", "lgamma", "digamma", "polygamma", "zeta", "bessel_i1e"),
}


def _is_approximate(node: Node) -> bool:
    return node.op in _ELEMENTARY and node.tensor.dtype.kind in Kind.INEXACT


def keep_exact(snapshot: Snapshot) -> Snapshot:
    """The snapshot without the approximate e-nodes that could displace exact arithmetic.

    An e-node is needless if its e-class can be computed through a shorter chain of elementary
    functions. Needless e-nodes are dropped for each function that the input itself uses needlessly.
    A function that only a rule brings in is left to that rule.
    """
    suspects = [
        (eclass, node)
        for eclass, node in snapshot.origin
        if _is_approximate(node)
        and any(other.op != node.op and other.op not in VIEWS for other in snapshot.classes[eclass])
    ]
    if not suspects:
        return snapshot
    depths = [0.0] * len(snapshot.classes)

    def option(node: Node) -> Option:
        return Option(_is_approximate(node), tuple(dict.fromkeys(node.operands)))

    def depth(_: int, option: Option) -> float:
        return option.cost + max((depths[child] for child in option.children), default=0)

    problem = Problem([list(map(option, nodes)) for nodes in snapshot.classes], snapshot.roots)
    for eclass, _, least in settle(problem, depth):
        depths[eclass] = least

    def is_needless(eclass: int, node: Node) -> bool:
        return _is_approximate(node) and depth(eclass, option(node)) > depths[eclass]

    ops = {node.op for eclass, node in suspects if is_needless(eclass, node)}
    classes = tuple(
        tuple(node for node in nodes if not (node.op in ops and is_needless(eclass, node)))
        for eclass, nodes in enumerate(snapshot.classes)
    )
    return replace(snapshot, classes=classes)
