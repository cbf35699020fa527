"""How tensor programs are stored in egglog.

An e-node with k operands is `(Nk op attrs operand...)`. The op is a column rather than a
constructor, so a rule over a family of forty ops is one egglog rule. Ops, attributes and types are
interned as integers: egglog's own f64 would merge 0.0 with -0.0.
"""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import Generic, NamedTuple, TypeVar

from eqsat.ir.graph import Attrs, Region
from eqsat.ir.ops import OPS
from eqsat.ir.snapshot import Snapshot
from eqsat.ir.types import Type
from eqsat.optimizer.egraph.engine import Engine, Row
from eqsat.optimizer.egraph.labelling import Unlabelled, label

OP_NAMES = tuple(OPS)
OP_IDS = {name: number for number, name in enumerate(OP_NAMES)}
_CONSTANT = OP_IDS["constant"]
# Not subsumed by a constant, since they show rules its structure: a repetition or a diagonal.
_NEVER_HIDDEN = ("constant", "broadcast", "iota", "compare", "select")
_NEAR = 64  # values of the input that are at most this far apart share a window

T = TypeVar("T", bound=Hashable)


class Interner(Generic[T]):
    def __init__(self) -> None:
        self.values: list[T] = []
        self._ids: dict[T, int] = {}

    def id(self, value: T) -> int:
        number = self._ids.setdefault(value, len(self.values))
        if number == len(self.values):
            self.values.append(value)
        return number


def words(*groups: Iterable[object]) -> str:
    return " ".join(str(item) for group in groups for item in group)


class ENode(NamedTuple):
    """An e-node in egglog's syntax. Each field is a variable or an integer literal."""

    op: str
    attrs: str
    operands: Sequence[str]

    def call(self, constructor: str) -> str:
        return f"({constructor} {self.op} {self.attrs} {words(self.operands)})"

    @staticmethod
    def any(arity: int) -> ENode:
        return ENode("op", "a", [f"x{i}" for i in range(arity)])


class EGraph:
    def __init__(self, engine: Engine, region: Region) -> None:
        self.engine = engine
        self.attrs: Interner[Attrs] = Interner()
        self.types: Interner[Type] = Interner()
        self.arities: defaultdict[str, set[int]] = defaultdict(
            set
        )  # of the ops that may be present
        self._region = region
        self._constructors: set[int] = set()
        self._names: set[int] = set()
        self._numbers = itertools.count()
        self._has_windows = False
        self._families: dict[frozenset[str], str] = {}
        engine.run(
            """(sort T) (constructor Input (i64) T) (function type (T) i64 :no-merge)
            (sort Name) (relation superseded (Name Name)) (relation conflict ())
            (ruleset load) (ruleset upkeep)"""
        )
        self.constructor(0)
        engine.run(
            f"""(rule ((= e (N0 {_CONSTANT} a)) (= e (N0 {_CONSTANT} b)) (!= a b))
                      ((conflict)) :ruleset upkeep)"""
        )
        self._load()

    def constructor(self, arity: int) -> str:
        name = f"N{arity}"
        if arity not in self._constructors:
            self._constructors.add(arity)
            self.engine.run(f"(constructor {name} (i64 i64 {words(['T'] * arity)}) T)")
            # An e-class with a constant needs no more rewriting, so subsume its other e-nodes.
            node = ENode.any(arity).call(name)
            facts = [f"(= e (N0 {_CONSTANT} c))", f"(= e {node})"]
            facts += (f"(!= op {OP_IDS[op]})" for op in _NEVER_HIDDEN)
            self.rule(facts, [f"(subsume {node})"], "upkeep")
        return name

    def node(self, node: ENode) -> str:
        return node.call(self.constructor(len(node.operands)))

    def supersede(self, old: ENode, new: ENode | None) -> str:
        """An action that subsumes `old`, hiding it from rules, unless it is congruent to `new`."""
        return f"(superseded {self._name(old)} {self._name(new or ENode('-1', '-1', []))})"

    def _name(self, node: ENode) -> str:
        """A term that identifies the e-node itself, where egglog only identifies its e-class."""
        if (arity := len(node.operands)) not in self._names:
            self._names.add(arity)
            self.engine.run(f"(constructor Name{arity} (i64 i64 {words(['T'] * arity)}) Name)")
            some = ENode.any(arity)
            facts = ["(superseded old new)", "(!= old new)", f"(= old {some.call(f'Name{arity}')})"]
            self.rule(facts, [f"(subsume {self.node(some)})"], "upkeep")
        return node.call(f"Name{arity}")

    def family(self, ops: frozenset[str]) -> str:
        """The name of a relation that holds these ops."""
        if ops not in self._families:
            name = self._families[ops] = f"family{len(self._families)}"
            self.engine.run(f"(relation {name} (i64))")
            self.engine.insert(name, ([OP_IDS[op]] for op in sorted(ops)))
        return self._families[ops]

    def windows(self) -> str:
        """The name of a relation of overlapping windows of the input: (window, value, e-class)."""
        if not self._has_windows:
            self._has_windows = True
            self.engine.run("(relation window (i64 i64 T))")
            place = self.ruleset()
            rows = [f"(window (+ (/ v {_NEAR}) {shift}) v e)" for shift in (0, 1)]
            self.rule(["(= e (Input v))"], rows, place)
            self.engine.step(place)
        return "window"

    def fresh(self, prefix: str) -> str:
        return f"{prefix}{next(self._numbers)}"

    def ruleset(self) -> str:
        self.engine.run(f"(ruleset {(name := self.fresh('rules'))})")
        return name

    def relation(self, name: str, integers: Sequence[str], eclasses: Sequence[str] = ()) -> str:
        """Declares a relation, and gives its fact over these variables."""
        sorts = words(["i64"] * len(integers), ["T"] * len(eclasses))
        self.engine.run(f"(relation {name} ({sorts}))")
        return f"({name} {words(integers, eclasses)})"

    def rule(self, facts: Iterable[str], actions: Iterable[str], ruleset: str) -> None:
        self.engine.run(f"(rule ({words(facts)}) ({words(actions)}) :ruleset {ruleset})")

    def _load(self) -> None:
        rows: defaultdict[int, list[tuple[int, ...]]] = defaultdict(list)
        for value, node in enumerate(self._region.nodes):
            ids = OP_IDS[node.op], self.attrs.id(node.attrs), self.types.id(node.type)
            rows[len(node.operands)].append((value, *ids, *node.operands))
            self.arities[node.op].add(len(node.operands))
        for arity, table in rows.items():
            operands = [f"x{i}" for i in range(arity)]
            built = f"({self.constructor(arity)} op a {words(f'(Input {x})' for x in operands)})"
            self.engine.run(f"(relation input{arity} ({words(['i64'] * (4 + arity))}))")
            self.engine.run(
                f"""(rule ((input{arity} v op a t {words(operands)}))
                          ((union (Input v) {built}) (set (type (Input v)) t)) :ruleset load)"""
            )
            self.engine.insert(f"input{arity}", table)
        self.engine.step("load")

    def size(self) -> tuple[int, int]:
        """The numbers of e-nodes and of e-classes."""
        size = self.engine.size
        return sum(size(f"N{arity}") for arity in self._constructors), size("type")

    def read(self, relations: Sequence[str]) -> tuple[list[Unlabelled], list[list[Row]]]:
        """Every e-node, and the rows of these relations."""
        tables = list(self.engine.tables([*relations, *(f"N{n}" for n in self._constructors)]))
        nodes = [
            Unlabelled(OP_NAMES[op], self.attrs.values[attrs], operands, eclass, is_hidden)
            for table in tables[len(relations) :]
            for (op, attrs), operands, eclass, is_hidden in table
        ]
        return nodes, tables[: len(relations)]

    def snapshot(self) -> Snapshot:
        nodes, (inputs,) = self.read(["Input"])
        return label(nodes, self._region, {row.integers[0]: row.eclass for row in inputs})
