"""The linalg front end: MLIR text with linalg on tensors in, a `Module` out.

It extends the reader of `eqsat/mlir/`. `grammar.lark` and `syntax.py` parse the pretty forms,
`scalars/` reads arith and math, `nests/` turns a loop nest into ops on whole tensors, and `ops/`
reads the linalg and tensor ops. Start at `nests/structured.py`.
"""

from __future__ import annotations

from dataclasses import replace

from eqsat.errors import Source
from eqsat.frontends.linalg.nests import affine
from eqsat.frontends.linalg.ops import named, slices, tensors, windows
from eqsat.frontends.linalg.scalars import arith, functions
from eqsat.frontends.linalg.syntax import LinalgBuilder
from eqsat.ir.building.constants import Folder
from eqsat.ir.module import Module
from eqsat.ir.redundancy import without_redundancy
from eqsat.ir.signature.sizes import Sizes
from eqsat.mlir.read.dialects import Dialects
from eqsat.mlir.read.ops import READERS
from eqsat.mlir.read.reader import read_module

_FAMILIES = affine, arith, functions, named, slices, tensors, windows
DIALECTS = Dialects(
    READERS | {name: reader for family in _FAMILIES for name, reader in family.READERS.items()},
    (__name__,),
    LinalgBuilder,
    scalars_are_tensors=True,
)


def read_linalg(source: Source, fold: Folder, sizes: Sizes) -> Module:
    module = read_module(source, fold, sizes, DIALECTS)
    # What computed the sizes is dead now, and so is a product that became a dot.
    return Module(tuple(replace(f, body=without_redundancy(f.body)) for f in module.functions))
