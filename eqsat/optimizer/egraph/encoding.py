"""How tensor programs are stored in egglog.

An e-node with k operands is `(Nk op attrs operand...)`. The op is a column rather than a
constructor, so a rule over a family of forty ops is one egglog rule. Ops, attributes and types are
interned as integers: egglog's own f64 would merge 0.0 with -0.0.

Python names an e-class by a *handle*, the number in an `(Id n)` that the e-class contains. The
values of the input are the first handles. Changes are queued as rows of integers, and `commit` has
egglog apply them and restore congruence, and then reads the e-nodes back.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Generic, TypeAlias, TypeVar

from eqsat.dsl.terms import NAMEABLE
from eqsat.ir.graph import Attrs, Node, Region
from eqsat.ir.ops import COMMUTATIVE, OPS
from eqsat.ir.snapshot import Snapshot
from eqsat.ir.types import Ints, Type
from eqsat.optimizer.egraph.engine import Engine
from eqsat.optimizer.egraph.labelling import Unlabelled, label

OP_NAMES = tuple(OPS)
OP_IDS = {name: number for number, name in enumerate(OP_NAMES)}
_CONSTANT = OP_IDS["constant"]
# An e-class with a known value is finished, so its other e-nodes are hidden from rules. These stay,
# since they tell how the constant is laid out: that it repeats, or is a diagonal.
NEVER_HIDDEN = ("constant", "broadcast", "iota", "compare", "select")
# A node with more operands than any pattern has is stored as a leaf with this op, and its position
# in the input as attributes. As one row, it would take memory quadratic in its width.
_WIDE = -1
_WIDEST_ROW, _WIDEST_UNNAMEABLE_ROW = 64, 3
_NARROW_ROW = 3  # the changes to e-nodes of up to this many operands share one relation
_ADD, _HIDE, _UNION = range(3)

T = TypeVar("T", bound=Hashable)
ENode: TypeAlias = tuple[int, int, Ints]  # the ids of its op and attributes, and its operands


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


class EGraph:
    """`enodes`, `hidden` and `find` are those of the last commit, with the e-nodes added since."""

    def __init__(self, engine: Engine, region: Region, offered: Sequence[Node] = ()) -> None:
        """The `offered` nodes continue the region, but are no part of the input."""
        self.engine = engine
        self._nodes = (*region.nodes, *offered)
        self.region = region
        self.attrs: Interner[Attrs] = Interner()
        self.types: Interner[Type] = Interner()
        self.enodes: dict[ENode, int] = {}  # each with its e-class
        self.hidden: set[ENode] = set()  # subsumed, so that no rule matches them
        self.handles: dict[Hashable, int] = {}  # by egglog's own id of an e-class
        self._canonical = list(range(len(self._nodes)))
        self._type_ids = [self.types.id(node.type) for node in self._nodes]  # by handle
        self._changes: defaultdict[int, list[Ints]] = defaultdict(list)  # by relation
        self._arities: set[int] = set()
        self._relations: set[int] = set()
        self._has_hiding: set[int] = set()
        engine.run(
            """(sort T) (constructor Id (i64) T) (function type (T) i64 :no-merge)
            (ruleset change) (ruleset upkeep)"""
        )
        self._on_change(_UNION, 1, "(union (Id e) (Id x0))")
        for value, node in enumerate(self._nodes):
            self.add(self._encoded(value, node), self._type_ids[value], value)
        self.commit()

    def _encoded(self, value: int, node: Node) -> ENode:
        if len(node.operands) > (_WIDEST_ROW if node.op in NAMEABLE else _WIDEST_UNNAMEABLE_ROW):
            return _WIDE, value, ()
        return OP_IDS[node.op], self.attrs.id(node.attrs), node.operands

    def find(self, handle: int) -> int:
        """The least handle of its e-class."""
        return self._canonical[handle]

    def type_of(self, handle: int) -> Type:
        return self.types.values[self._type_ids[handle]]

    def canonical(self, node: ENode) -> ENode:
        return node[0], node[1], tuple([self._canonical[operand] for operand in node[2]])

    def add(self, node: ENode, type: int, eclass: int | None = None) -> int:
        """Adds an e-node to `eclass`, or else to a new e-class, and gives that."""
        if eclass is None:
            self._canonical.append(eclass := len(self._canonical))
            self._type_ids.append(type)
        self.enodes[node] = eclass
        self.constructor(len(node[2]))
        self._queue(_ADD, eclass, node, type)
        return eclass

    def union(self, first: int, second: int) -> None:
        self._queue(_UNION, first, (0, 0, (second,)))

    def hide(self, node: ENode) -> None:
        if (arity := len(node[2])) not in self._has_hiding:
            self._has_hiding.add(arity)
            self._on_change(_HIDE, arity, f"(subsume {self._changed_node(arity)})")
        self._queue(_HIDE, 0, node)

    def constructor(self, arity: int) -> str:
        name = f"N{arity}"
        if arity not in self._arities:
            self._arities.add(arity)
            self.engine.run(f"(constructor {name} (i64 i64 {words(['T'] * arity)}) T)")
            added = f"(union (Id e) {self._changed_node(arity)}) (set (type (Id e)) t)"
            self._on_change(_ADD, arity, added)
            node = f"({name} op a {words(f'x{i}' for i in range(arity))})"
            facts = [f"(= e ({self.constructor(0)} {_CONSTANT} c))", f"(= e {node})"]
            facts += (f"(!= op {OP_IDS[op]})" for op in NEVER_HIDDEN)
            self.rule(facts, [f"(subsume {node})"], "upkeep")
            if arity == 2:
                self._merge_commuted()
        return name

    def _merge_commuted(self) -> None:
        """`x * y` and `y * x` are congruent. Where only one of them exists, nothing is added."""
        rows = (f"(commutes {OP_IDS[op]})" for op in sorted(COMMUTATIVE))
        self.engine.run(f"(relation commutes (i64)) {words(rows)}")
        facts = "(commutes op)", "(= e (N2 op a x y))", "(= f (N2 op a y x))", "(!= e f)"
        self.rule(facts, ["(union e f)"], "upkeep")

    def rule(self, facts: Iterable[str], actions: Iterable[str], ruleset: str) -> None:
        self.engine.run(f"(rule ({words(facts)}) ({words(actions)}) :ruleset {ruleset})")

    @staticmethod
    def _changed_node(arity: int) -> str:
        return f"(N{arity} op a {words(f'(Id x{i})' for i in range(arity))})"

    def _on_change(self, kind: int, arity: int, actions: str) -> None:
        width = max(arity, _NARROW_ROW)
        if width not in self._relations:
            self._relations.add(width)
            self.engine.run(f"(relation change{width} ({words(['i64'] * (6 + width))}))")
        row = f"(change{width} {kind} {arity} e op a t {words(f'x{i}' for i in range(width))})"
        self.rule([row], [actions, f"(delete {row})"], "change")

    def _queue(self, kind: int, eclass: int, node: ENode, type: int = 0) -> None:
        op, attrs, operands = node
        padding = (0,) * (_NARROW_ROW - len(operands))
        row = kind, len(operands), eclass, op, attrs, type, *operands, *padding
        self._changes[len(operands) + len(padding)].append(row)

    def commit(self) -> None:
        if not self._changes:
            return
        for width, rows in self._changes.items():
            self.engine.insert(f"change{width}", rows)
        self._changes.clear()
        self.engine.run("(run change 1) (run-schedule (saturate upkeep))")
        self._read_back()

    def _read_back(self) -> None:
        tables, integer = self.engine.tables(), self.engine.integer
        ids = {integer(row.inputs[0]): row.output for row in tables["Id"].rows}
        handles = self.handles = {}
        self._canonical = [handles.setdefault(ids[handle], handle) for handle in range(len(ids))]
        self.enodes, self.hidden = {}, set()
        for arity in self._arities:
            for row in tables[f"N{arity}"].rows:
                op, attrs, *operands = row.inputs
                node = integer(op), integer(attrs), tuple([handles[x] for x in operands])
                self.enodes[node] = handles[row.output]
                if row.subsumed:
                    self.hidden.add(node)

    @property
    def has_conflict(self) -> bool:
        """Whether some e-class holds two different constants."""
        eclasses = [eclass for node, eclass in self.enodes.items() if node[0] == _CONSTANT]
        return len(set(eclasses)) < len(eclasses)

    def visible(self) -> Iterator[tuple[ENode, int]]:
        """The e-nodes that rules can match, with their e-classes."""
        for node, eclass in self.enodes.items():
            if node[0] != _WIDE and node not in self.hidden and eclass not in node[2]:
                yield node, eclass

    def decoded(self) -> list[Unlabelled]:
        nodes = []
        for (op, attrs, operands), eclass in self.enodes.items():
            if op == _WIDE:
                wide = self._nodes[attrs]
                operands = tuple(map(self.find, wide.operands))
                nodes.append(Unlabelled(wide.op, wide.attrs, operands, eclass))
            else:
                nodes.append(Unlabelled(OP_NAMES[op], self.attrs.values[attrs], operands, eclass))
        return nodes

    def snapshot(self) -> Snapshot:
        return label(self.decoded(), self.region, self._canonical)
