"""Applies the rules that only simplify, in one pass over a region and without an e-graph.

These are the rewrites that lose no form that another rule could want: those to a variable or a
constant, and those that compose two views of one kind. So `transpose(transpose(x, p), q)` becomes
one transpose, and then `x` if that moves nothing. Of several that apply, the first by phase and
name is taken, whatever the order of the rules.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from eqsat.dsl.application import Answer
from eqsat.dsl.bindings import Operation
from eqsat.dsl.direction import Direction
from eqsat.dsl.rewrite import Apply, Rewrite, Term, Variable, bound_name, operands_of
from eqsat.dsl.rule import Rule
from eqsat.dsl.syntax.tree import Form
from eqsat.dsl.terms import NAMEABLE
from eqsat.ir.builder import Builder
from eqsat.ir.graph import Node, Region
from eqsat.ir.ops import VIEWS
from eqsat.ir.redundancy import expression_key, without_redundancy
from eqsat.ir.rewriter import map_nodes
from eqsat.ir.types import Ints, TensorType
from eqsat.optimizer.answers import Answers
from eqsat.optimizer.phase import Phase

# As constants, these would take more memory, and hide from other rules how they are laid out.
_GENERATORS = ("broadcast", "iota")


class _Shape(NamedTuple):
    """The ops of a node and of its operands, which rule out most rewrites."""

    op: str
    operands: tuple[str, ...]


class Simplifier:
    def __init__(self, rules: Iterable[Rule], answers: Answers) -> None:
        self.applied = Counter[str]()
        candidates = (rule for rule in rules if rule._may_simplify and not rule._concluded)
        self._rules = sorted(candidates, key=lambda rule: rule.name)
        self._answers = answers
        self._arities: dict[str, set[int]] = {"constant": {0}}
        self._by_root: dict[tuple[str, int], list[tuple[Rule, Rewrite]]] = {}
        self._by_shape: dict[_Shape, list[tuple[Rule, Rewrite]]] = {}

    def simplified(self, region: Region) -> Region:
        """Also by CSE and dead-code elimination. Nested regions stay as they are."""
        self._collect_rewrites(region)
        builder, numbered = Builder(region.parameters), dict[Node, int]()

        def add(node: Node) -> int:
            if node.has_effects:
                return builder.copy(node, node.operands)
            if (value := numbered.get(key := expression_key(node))) is None:
                better = self._rewritten(builder.nodes, node)
                if better is None:
                    value = builder.copy(node, node.operands)
                else:
                    value = better if isinstance(better, int) else add(better)
                numbered[key] = value
            return value

        def moved(_: int, node: Node, operands: Ints) -> int:
            return add(Node(node.op, operands, node.attrs, node.type))

        results = map_nodes(region, range(len(region.parameters)), moved)
        return without_redundancy(builder.finish(results))

    def _rewritten(self, nodes: Sequence[Node], node: Node) -> Node | int | None:
        """A simpler node, or an earlier value, that equals `node`."""
        if node.op == "constant":
            return None
        shape = _Shape(node.op, tuple([nodes[operand].op for operand in node.operands]))
        for rule, rewrite in self._candidates(shape):
            entries: list[TensorType | Operation] = []
            named: dict[str, int] = {}
            if not _matches(rewrite, rewrite.lhs[0], nodes, node, -1, entries, named):
                continue
            answer = self._answers.get(rule, rewrite, tuple(entries))
            better = None if answer is None else _built(rewrite.rhs[0], answer, named, node)
            if better is not None:
                self.applied[rule.name] += 1
                return better
        return None

    def _candidates(self, shape: _Shape) -> list[tuple[Rule, Rewrite]]:
        if (found := self._by_shape.get(shape)) is None:
            found = self._by_shape[shape] = [
                (rule, rewrite)
                for rule, rewrite in self._by_root.get((shape.op, len(shape.operands)), ())
                if all(
                    isinstance(term, Variable) or op in rewrite.ops(term)
                    for term, op in zip(operands_of(rewrite.lhs[0]), shape.operands, strict=True)
                )
            ]
        return found

    def _collect_rewrites(self, region: Region) -> None:
        """Those for the ops seen so far, in the order in which they are tried."""
        forms = {(node.op, len(node.operands)) for node in region.nodes if node.op in NAMEABLE}
        if all(arity in self._arities.get(op, ()) for op, arity in forms):
            return
        for op, arity in forms:
            self._arities.setdefault(op, set()).add(arity)
        rewrites = [
            (rule, rewrite)
            for rule in self._rules
            if rule._needed_ops <= self._arities.keys()
            for direction in filter(_may_simplify, rule.directions)
            for rewrite in direction.rewrites(self._arities)
            if _only_simplifies(rewrite)
        ]
        self._by_root, self._by_shape = {}, {}
        for rule, rewrite in sorted(rewrites, key=lambda each: Phase.of(each[1]) is not Phase.FOLD):
            (root,) = rewrite.lhs
            for op in rewrite.ops(root) & self._arities.keys():
                self._by_root.setdefault((op, len(operands_of(root))), []).append((rule, rewrite))


def _may_simplify(direction: Direction) -> bool:
    """Judged from its text, which spares expanding most rules."""
    left, right = direction.lhs.parts[0], direction.rhs.parts[0]
    is_leaf = right.form in (Form.NAME, Form.VALUE) or right.head == "const"
    return len(direction.lhs.parts) == 1 and (is_leaf or right.head == left.head in VIEWS)


def _only_simplifies(rewrite: Rewrite) -> bool:
    if rewrite.premises:
        return False
    if (phase := Phase.of(rewrite)) is not Phase.ENRICH:
        return phase is not Phase.EXPLORE
    heads = [term.head for term in (*rewrite.matched, *rewrite.built) if isinstance(term, Apply)]
    return len(heads) > 2 and len(set(heads)) == 1 and heads[0] in VIEWS


def _matches(
    rewrite: Rewrite,
    term: Term,
    nodes: Sequence[Node],
    node: Node,
    value: int,
    entries: list[TensorType | Operation],
    named: dict[str, int],
) -> bool:
    """Adds to `entries` what `term` matches at `node`, in the order of `Rewrite.matched`."""
    if (name := bound_name(term)) and named.setdefault(name, value) != value:
        return False
    if isinstance(term, Variable):
        entries.append(node.tensor)
        return True
    parts = operands_of(term)
    if node.op not in rewrite.ops(term) or len(parts) != len(node.operands):
        return False
    for part, operand in zip(parts, node.operands, strict=True):
        if not _matches(rewrite, part, nodes, nodes[operand], operand, entries, named):
            return False
    entries.append(Operation(node.op, node.attrs))
    return True


def _built(term: Term, answer: Answer, named: dict[str, int], old: Node) -> Node | int | None:
    if isinstance(term, Variable):
        return named[term.name]
    (((op, attrs), type),) = answer
    if op == "constant" and old.op in _GENERATORS and not attrs["value"].is_splat:
        return None
    operands = (named[x.name] for x in operands_of(term) if isinstance(x, Variable))
    return Node(op, tuple(operands), attrs, type)
