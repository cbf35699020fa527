"""Which ops the reader knows, so that a front end can add those of other dialects."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from eqsat.mlir.read.names import KnownOps
from eqsat.mlir.read.op_context import Reader
from eqsat.mlir.read.ops import READERS
from eqsat.mlir.syntax.parser import Syntax
from eqsat.mlir.syntax.tree_builder import TreeBuilder


@dataclass(frozen=True, eq=False)
class Dialects:
    readers: Mapping[str, Reader]
    grammars: tuple[str, ...] = ()  # packages whose grammar.lark extends the reader's own
    builder: type[TreeBuilder] = TreeBuilder
    scalars_are_tensors: bool = False  # a function's `f32` is a `tensor<f32>`, not only carried

    @property
    def syntax(self) -> Syntax:
        added = tuple(sorted(self.readers.keys() - READERS.keys()))
        return Syntax(KnownOps(added), self.grammars, self.builder)


STABLEHLO = Dialects(READERS)
