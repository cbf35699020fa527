"""Turns a file or a text into a module, whatever its format."""

from __future__ import annotations

import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import AnyStr, BinaryIO, TypeVar

from eqsat.cache import cached_stage
from eqsat.errors import Error
from eqsat.frontends.onnx import has_external_data, is_onnx, read_onnx, split_onnx
from eqsat.ir.literal import Literal
from eqsat.ir.module import Module
from eqsat.ir.signature.ports import Interface
from eqsat.ir.signature.sizes import Dims, Shapes, Sizes
from eqsat.progress import SCANNING
from eqsat.runtime.saved.archive import MAGIC
from eqsat.text import decode_chunks, opened, read_chunks, text_chunks

T = TypeVar("T")


@dataclass(frozen=True)
class Document:
    """A program's file, read once and its weights decoded, which gives a module for any sizes."""

    format: str  # "onnx" or "mlir"
    name: str
    content: bytes  # the model or the abridged text, without the weights
    weights: Mapping[str, Literal]  # by initializer, or by the mark of their stand-in
    path: Path | None = None

    def module(self, sizes: Sizes) -> Module:
        return self._cached("module", self._read, sizes)

    def module_or_interface(self, sizes: Sizes) -> Module | Interface:
        """The interface, if `sizes` leave some of its inputs open."""
        return self._cached("module or interface", self._read_unless_open, sizes)

    def _cached(self, stage: str, read: Callable[[Sizes], T], sizes: Sizes) -> T:
        """Only ONNX is cached, since importing its package takes longer than the reading."""
        if self.format != "onnx" or has_external_data(self.content):
            return read(sizes)
        key = [repr((stage, self.weights, sizes.dims, sizes.shapes)).encode(), self.content]
        return cached_stage(key, self.weights.values(), partial(read, sizes))

    def _read_unless_open(self, sizes: Sizes) -> Module | Interface:
        try:
            return self._read(sizes)
        except Error:
            if not (sizes.declared and (interface := sizes.applied_to(sizes.declared)).is_open):
                raise
        sizes.check_used()
        return interface

    def _read(self, sizes: Sizes) -> Module:
        from eqsat.reference.folding import fold

        if self.format == "onnx":
            return read_onnx(self.name, self.content, self.weights, self.path, fold, sizes)
        from eqsat.frontends.mlir_text import read_mlir
        from eqsat.mlir.syntax.abridged import Abridged

        return read_mlir(Abridged(self.name, self.content.decode(), self.weights), sizes)


def load_file(path: str | os.PathLike[str], dims: Dims | None, shapes: Shapes | None) -> Module:
    sizes = Sizes(dims, shapes)
    return open_file(path).module(sizes)


def load_text(text: str, dims: Dims | None, shapes: Shapes | None) -> Module:
    from eqsat.frontends.mlir_text import read_mlir
    from eqsat.mlir.syntax.abridged import abridge

    sizes = Sizes(dims, shapes)
    return read_mlir(abridge("<string>", _reported(text_chunks(text), len(text))), sizes)


def open_file(path: str | os.PathLike[str]) -> Document:
    with opened(path) as file:
        return open_stream(os.fspath(path), file, Path(os.fsdecode(path)))


def open_stream(name: str, stream: BinaryIO, path: Path | None = None) -> Document:
    chunks = _reported(read_chunks(name, stream), path.stat().st_size if path else 0)
    head = next(chunks, b"")
    chunks = itertools.chain([head], chunks)
    if head.startswith(MAGIC):
        raise Error(
            f"{name} is a compiled program; if you trust it, open it with eqsat.load_compiled "
            "or eqsat run --compiled"
        )
    if _is_torch_archive(name, head):
        raise Error(
            f"{name} is a PyTorch archive; if you trust it, read it in Python with "
            f"eqsat.from_torch(torch.export.load({name!r}))"
        )
    if is_onnx(head):
        return Document("onnx", name, *split_onnx(name, chunks, path), path)
    from eqsat.mlir.bytecode.formats import may_be_binary, text_of_binary
    from eqsat.mlir.syntax.abridged import abridge

    if may_be_binary(head):
        name, chunks = text_of_binary(name, chunks)
    source = abridge(name, decode_chunks(name, chunks))
    return Document("mlir", name, source.text.encode(), source.omitted)


def _is_torch_archive(name: str, head: bytes) -> bool:
    """A zip file of `torch.export.save`. Loading one may run code, so eqsat does not."""
    is_named = name.endswith(".pt2") or b"/data/weights/" in head or b"/archive_format" in head
    return is_named and head.startswith(b"PK\x03\x04")


def _reported(chunks: Iterable[AnyStr], total: int) -> Iterator[AnyStr]:
    done = 0
    for chunk in chunks:
        SCANNING.report(done / total if total else 0)
        done += len(chunk)
        yield chunk
