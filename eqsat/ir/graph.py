"""Nodes and regions.

A region is a flat list in which a value is the position of the node that makes it, so that
hashing, comparing, copying and freeing a program never recurse over its depth.
"""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from eqsat.ir.types import Ints, TensorType, Type, as_tensor

_EFFECTS = frozenset(["opaque", "callback"])


class Attrs(Mapping[str, Any]):
    """An op's attributes, in the order of its definition. `repr` is a stable sort key."""

    __slots__ = ("_hash", "_values", "regions")

    def __init__(self, values: dict[str, Any]) -> None:
        self._values = values
        self._hash = hash(tuple(values.values()))
        self.regions: tuple[Region, ...] = values.get("regions", ())

    def __getitem__(self, name: str) -> Any:
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Attrs) and self._values == other._values

    def __repr__(self) -> str:
        return repr(self._values)

    def __reduce__(self) -> tuple[Any, ...]:
        return Attrs, (self._values,)  # string hashes differ between processes


@dataclass(frozen=True, slots=True)
class Node:
    op: str
    operands: Ints
    attrs: Attrs
    type: Type

    @property
    def tensor(self) -> TensorType:
        return as_tensor(self.type)

    @property
    def has_effects(self) -> bool:
        """Whether the node must run exactly once and in order, even if nothing reads it."""
        regions = self.attrs.regions
        return self.op in _EFFECTS or (bool(regions) and any(each.has_effects for each in regions))

    def with_regions(self, regions: Iterable[Region]) -> Node:
        if not self.attrs.regions:
            return self
        attrs = Attrs({**self.attrs, "regions": tuple(regions)})
        return Node(self.op, self.operands, attrs, self.type)


@dataclass(frozen=True, repr=False, eq=False)
class Region:
    """A closed block: its first nodes are its parameters, and it sees no outer value."""

    parameters: tuple[TensorType, ...]
    nodes: tuple[Node, ...]
    results: Ints

    @property
    def result_types(self) -> tuple[TensorType, ...]:
        return tuple(self.nodes[value].tensor for value in self.results)

    def operand_types(self, node: Node) -> tuple[Type, ...]:
        return tuple(self.nodes[operand].type for operand in node.operands)

    def inner_regions(self) -> Iterable[Region]:
        return (region for node in self.nodes for region in node.attrs.regions)

    def last_uses(self) -> list[int]:
        """For each value, the last node that reads it; a result outlives every node."""
        last = list(range(len(self.nodes)))
        for position, node in enumerate(self.nodes):
            for operand in node.operands:
                last[operand] = position
        for value in self.results:
            last[value] = len(self.nodes)
        return last

    @cached_property
    def op_count(self) -> int:
        """The number of ops in the printed text, nested ones included."""
        own = sum(node.op not in ("parameter", "project") for node in self.nodes)
        return own + sum(region.op_count for region in self.inner_regions())

    @cached_property
    def has_effects(self) -> bool:
        return any(node.has_effects for node in self.nodes)

    @cached_property
    def depth(self) -> int:
        return 1 + max((region.depth for region in self.inner_regions()), default=0)

    @cached_property
    def digest(self) -> str:
        shared = {id(part): part for node in self.nodes for part in (node.attrs, node.type)}
        texts = {key: repr(part) for key, part in shared.items()}
        lines = (f"{n.op}{n.operands}{texts[id(n.attrs)]}{texts[id(n.type)]}" for n in self.nodes)
        return hashlib.blake2b("\n".join([*lines, repr(self.results)]).encode()).hexdigest()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Region) and self.digest == other.digest

    def __hash__(self) -> int:
        return hash(self.digest)

    def __repr__(self) -> str:
        return f"Region({self.digest})"
