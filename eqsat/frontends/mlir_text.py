"""Picks the reader for MLIR text by the dialects that it uses."""

from __future__ import annotations

import re
from collections.abc import Iterable

from eqsat.errors import Source
from eqsat.ir.module import Module
from eqsat.ir.sizes import Sizes
from eqsat.mlir.read.reader import read_module
from eqsat.mlir.syntax.abridged import abridge, restored
from eqsat.mlir.syntax.patterns import COMMENT, STRING
from eqsat.reference.folding import fold


def read_mlir(name: str, chunks: Iterable[str], sizes: Sizes) -> Module:
    source = abridge(name, chunks)

    def uses(*dialects: str) -> bool:
        return any(_uses_dialect(source.text, dialect) for dialect in dialects)

    is_stablehlo = uses("stablehlo", "chlo")
    if not is_stablehlo and uses("!torch"):
        from eqsat.frontends.torch import read_torch

        return read_torch(
            Source(source.name, "".join(restored(source.text, source.omitted))), fold, sizes
        )
    # Among StableHLO, the ops of these other dialects pass through.
    if uses("linalg") or (not is_stablehlo and uses("tensor", "arith", "math")):
        from eqsat.frontends.linalg import read_linalg

        return read_linalg(source, fold, sizes)
    return read_module(source, fold, sizes)


def _uses_dialect(text: str, dialect: str) -> bool:
    """Comments and strings do not count, unless a string names an op in generic form."""
    if f"{dialect}." not in text:
        return False
    name = rf"{dialect}\.[\w.]++"
    found = re.finditer(rf'("{name}"\s*+\(|(?<![\w.%@#]){name}(?!\s*+=))|{STRING}|{COMMENT}', text)
    return any(match[1] for match in found)
