"""Rewrites each node of a region, operands first, until none of the chosen rules applies to it.

Of several that apply, the first by phase and name is taken, whatever the order of the rules. Only
default rules are given to it, and those chosen must not undo one another.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from eqsat.dsl.application import Answer
from eqsat.dsl.bindings import Operation
from eqsat.dsl.direction import Direction
from eqsat.dsl.rewrite import Apply, Rewrite, Term, Variable, bound_name, operands_of
from eqsat.dsl.rule import Rule
from eqsat.dsl.terms import NAMEABLE
from eqsat.ir.builder import Builder
from eqsat.ir.graph import Node, Region
from eqsat.ir.redundancy import expression_key, without_redundancy
from eqsat.ir.rewriter import map_nodes
from eqsat.ir.types import Ints, TensorType, Type
from eqsat.optimizer.answers import Answers
from eqsat.optimizer.phase import Phase

# As constants, these would take more memory, and hide from other rules how they are laid out.
_GENERATORS = ("broadcast", "iota")


class _Shape(NamedTuple):
    """The ops of a node and of its operands, which rule out most rewrites."""

    op: str
    operands: tuple[str, ...]


class _Match(NamedTuple):
    rule: Rule
    rhs: Term
    answer: Answer
    named: dict[str, int]  # the values that the pattern's names stand for


class GreedyRewriter(ABC):
    """A subclass chooses rewrites in three steps, which spares parsing and expanding most rules."""

    def __init__(self, rules: Iterable[Rule], answers: Answers) -> None:
        candidates = (rule for rule in rules if self.may_take_rule(rule) and not rule._concluded)
        self._rules = sorted(candidates, key=lambda rule: rule.name)
        self._answers = answers
        self._arities: dict[str, set[int]] = {"constant": {0}}
        self._by_root: dict[tuple[str, int], list[tuple[Rule, Rewrite]]] = {}
        self._by_shape: dict[_Shape, list[tuple[Rule, Rewrite]]] = {}

    @staticmethod
    @abstractmethod
    def may_take_rule(rule: Rule) -> bool:
        """Judged without parsing it."""

    @staticmethod
    def may_take_direction(direction: Direction) -> bool:
        """Judged from its syntax tree."""
        return True

    @staticmethod
    @abstractmethod
    def takes(rewrite: Rewrite) -> bool: ...

    def rewritten(self, region: Region) -> tuple[Region, Counter[str]]:
        """Also by CSE and dead-code elimination, and with how often each rule applied.

        Nested regions stay as they are.
        """
        self._collect_rewrites(region)
        builder, numbered, used = Builder(region.parameters), dict[Node, int](), Counter[str]()

        def add(node: Node) -> int:
            if node.has_effects:
                return builder.copy(node, node.operands)
            if (value := numbered.get(key := expression_key(node))) is None:
                if found := self._first_match(builder.nodes, node):
                    used[found.rule.name] += 1
                    value = _built(found.rhs, iter(found.answer), found.named, add)
                else:
                    value = builder.copy(node, node.operands)
                numbered[key] = value
            return value

        def moved(_: int, node: Node, operands: Ints) -> int:
            return add(Node(node.op, operands, node.attrs, node.type))

        results = map_nodes(region, range(len(region.parameters)), moved)
        return without_redundancy(builder.finish(results)), used

    def _first_match(self, nodes: Sequence[Node], node: Node) -> _Match | None:
        if node.op == "constant":
            return None
        shape = _Shape(node.op, tuple([nodes[operand].op for operand in node.operands]))
        for rule, rewrite in self._candidates(shape):
            entries: list[TensorType | Operation] = []
            named: dict[str, int] = {}
            if not _matches(rewrite, rewrite.lhs[0], nodes, node, -1, entries, named):
                continue
            answer = self._answers.get(rule, rewrite, tuple(entries))
            if answer is not None and not _is_expanded_generator(answer, node):
                return _Match(rule, rewrite.rhs[0], answer, named)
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
            for direction in rule.directions
            if len(direction.lhs.parts) == 1 and self.may_take_direction(direction)
            for rewrite in direction.rewrites(self._arities)
            if not rewrite.premises and self.takes(rewrite)
        ]
        self._by_root, self._by_shape = {}, {}
        for rule, rewrite in sorted(rewrites, key=lambda each: Phase.of(each[1]) is not Phase.FOLD):
            (root,) = rewrite.lhs
            for op in rewrite.ops(root) & self._arities.keys():
                self._by_root.setdefault((op, len(operands_of(root))), []).append((rule, rewrite))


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


def _is_expanded_generator(answer: Answer, old: Node) -> bool:
    if old.op not in _GENERATORS or not answer:
        return False
    (op, attrs), _ = answer[-1]
    return op == "constant" and not attrs["value"].is_splat


def _built(
    term: Term,
    answer: Iterator[tuple[Operation, Type]],
    named: dict[str, int],
    add: Callable[[Node], int],
) -> int:
    """Adds the nodes of a right side, which `answer` lists in post-order."""
    if isinstance(term, Variable):
        return named[term.name]
    operands = tuple([_built(part, answer, named, add) for part in operands_of(term)])
    (op, attrs), type = next(answer)
    value = add(Node(op, operands, attrs, type))
    if isinstance(term, Apply) and term.name:
        named[term.name] = value
    return value
