"""What the reader of an op may ask of the block and the module around it.

Reading is recursive: a block has ops, and an op has blocks or calls a function. The readers of ops
know only these protocols, which `blocks.py` and `functions.py` implement.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Protocol

from lark import Token

from eqsat.ir.builder import Builder
from eqsat.ir.building.constants import Constants, Folder
from eqsat.ir.graph import Node, Region
from eqsat.ir.literal import Literal
from eqsat.ir.signature.nests import Nest
from eqsat.ir.types import TensorType
from eqsat.mlir.read.units import Unit
from eqsat.mlir.syntax.tree import Block
from eqsat.mlir.syntax.types import Written


class ReaderTable(Protocol):
    @property
    def readers(self) -> Mapping[str, Callable[..., int | Sequence[int]]]: ...


class ModuleFunctions(Protocol):
    unit: Unit
    fold: Folder
    calls: dict[str, dict[str, list[Token]]]  # for each function, where it calls which others
    dynamic: set[str]  # the functions that have `?` sizes, or call one that has
    precedents: dict[object, Node]  # by an op's form and its operands' types

    @property
    def dialects(self) -> ReaderTable: ...

    def count_op(self) -> None: ...

    def has_body(self, name: str) -> bool: ...

    def signature(self, name: str) -> tuple[tuple[Written, ...], tuple[Written, ...]]: ...

    def body(
        self, name: str, types: Sequence[TensorType], known: Mapping[int, Literal]
    ) -> Region: ...


class EnclosingBlock(Protocol):
    functions: ModuleFunctions
    unit: Unit
    builder: Builder
    constants: Constants
    values: dict[str, Nest[int]]  # by their names in the text

    def resolve(self, use: Token) -> Nest[int]: ...

    def type_of(self, value: Nest[int]) -> Nest[TensorType]: ...

    def read_in_place(self, block: Block) -> list[Nest[int]]: ...

    def read_regions(
        self,
        blocks: Sequence[Block],
        arguments: Sequence[Sequence[TensorType]],
        copied: Callable[[int], Literal | None],
        known: Mapping[int, Literal] | None = None,
    ) -> tuple[list[Region], list[int]]: ...
