"""Picks the reader for MLIR text by the dialects that it uses."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from eqsat.errors import Error, Source
from eqsat.ir.module import Module
from eqsat.ir.signature.sizes import Sizes
from eqsat.mlir.read.dialects import STABLEHLO, Dialects
from eqsat.mlir.read.op_context import NotModelled, OpContext, Reader
from eqsat.mlir.read.reader import read_module
from eqsat.mlir.syntax.abridged import Abridged, restored
from eqsat.mlir.syntax.patterns import COMMENT, STRING
from eqsat.mlir.syntax.types import Loose
from eqsat.reference.folding import fold

_FROM_ONNX = "give eqsat the .onnx file that it was made from"
_OTHER_COMPILERS = {
    "krnl": f"in onnx-mlir's krnl dialect; {_FROM_ONNX}",
    "onnx": f"in onnx-mlir's onnx dialect; {_FROM_ONNX}",
    **dict.fromkeys(
        ["flow", "hal", "stream", "iree_tensor_ext"],
        "IREE's internal form; give eqsat the StableHLO or the linalg on tensors that IREE read",
    ),
}


def read_mlir(source: Abridged, sizes: Sizes) -> Module:
    def uses(*dialects: str) -> bool:
        return any(_uses_dialect(source.text, dialect) for dialect in dialects)

    is_stablehlo = uses("stablehlo", "chlo")
    if not is_stablehlo and uses("!torch"):
        from eqsat.frontends.torch_dialect import read_torch

        return read_torch(
            Source(source.name, "".join(restored(source.text, source.omitted))), fold, sizes
        )
    if not is_stablehlo:
        _refuse_other_compilers(source)
    if uses("linalg") or (not is_stablehlo and uses("tensor", "arith", "math")):
        from eqsat.frontends.linalg import read_linalg

        return read_linalg(source, fold, sizes)
    return read_module(
        source, fold, sizes, _with_arithmetic() if uses("arith", "math") else STABLEHLO
    )


def _refuse_other_compilers(source: Source) -> None:
    for dialect, advice in _OTHER_COMPILERS.items():
        if _uses_dialect(source.text, dialect):
            raise Error(f"{source.name} is {advice}")


@cache
def _with_arithmetic() -> Dialects:
    """StableHLO, with arith and math on tensors. On scalars they compute sizes or pass through."""
    from eqsat.frontends.linalg import DIALECTS

    added = {
        name: _on_tensors(reader, STABLEHLO.readers.get(name))
        for name, reader in DIALECTS.readers.items()
        if name.startswith(("arith.", "math.")) and name != "arith.constant"
    }
    return replace(DIALECTS, readers={**STABLEHLO.readers, **added}, scalars_are_tensors=False)


def _on_tensors(reader: Reader, on_scalars: Reader | None) -> Reader:
    def read_op(site: OpContext) -> int | Sequence[int]:
        if any(isinstance(type, Loose) and type.static for type in site.result_types):
            if on_scalars is None:
                raise NotModelled
            return on_scalars(site)
        try:
            results = reader(site)
            site.check_consumed()
        except Error as error:  # `optimize` can still carry it
            raise NotModelled(error.message) from None
        return results

    return read_op


def _uses_dialect(text: str, dialect: str) -> bool:
    """Comments and strings do not count, unless a string names an op in generic form."""
    if f"{dialect}." not in text:
        return False
    name = rf"{dialect}\.(?!EntryPoint)[\w.]++"  # which onnx-mlir leaves beside any dialect
    found = re.finditer(rf'("{name}"\s*+\(|(?<![\w.%@#]){name}(?!\s*+=))|{STRING}|{COMMENT}', text)
    return any(match[1] for match in found)
