"""Turns a file or a text into a module, whatever its format."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import AnyStr, BinaryIO

from eqsat.frontends.onnx import is_onnx, read_onnx
from eqsat.ir.module import Module
from eqsat.ir.sizes import Dims, Shapes, Sizes
from eqsat.progress import SCANNING
from eqsat.reference.folding import fold
from eqsat.text import decode_chunks, opened, read_chunks, text_chunks


def load_file(path: str | os.PathLike[str], dims: Dims | None, shapes: Shapes | None) -> Module:
    with opened(path) as file:
        return load_stream(os.fspath(path), file, dims, shapes, Path(os.fsdecode(path)))


def load_stream(
    name: str, stream: BinaryIO, dims: Dims | None, shapes: Shapes | None, path: Path | None = None
) -> Module:
    sizes = Sizes(dims, shapes)
    chunks = _reported(read_chunks(name, stream), path.stat().st_size if path else 0)
    head = next(chunks, b"")
    chunks = itertools.chain([head], chunks)
    if is_onnx(head):
        return read_onnx(name, chunks, path, fold, sizes)
    from eqsat.frontends.mlir_text import read_mlir
    from eqsat.mlir.bytecode.formats import may_be_binary, text_of_binary

    if may_be_binary(head):
        name, chunks = text_of_binary(name, chunks)
    return read_mlir(name, decode_chunks(name, chunks), sizes)


def load_text(text: str, dims: Dims | None, shapes: Shapes | None) -> Module:
    from eqsat.frontends.mlir_text import read_mlir

    chunks = _reported(text_chunks(text), len(text))
    return read_mlir("<string>", chunks, Sizes(dims, shapes))


def _reported(chunks: Iterable[AnyStr], total: int) -> Iterator[AnyStr]:
    done = 0
    for chunk in chunks:
        SCANNING.report(done / total if total else 0)
        done += len(chunk)
        yield chunk
