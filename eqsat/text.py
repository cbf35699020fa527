"""Opens files and turns their bytes into text, a chunk at a time."""

from __future__ import annotations

import io
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import IO, BinaryIO

import webencodings

from eqsat.errors import Error, Source

MAX_FILE_BYTES = 4 << 30
_CHUNK_SIZE = 1 << 18


def read_source(path: str | os.PathLike[str]) -> Source:
    with opened(path) as file:
        return decode(os.fspath(path), read_stream(os.fspath(path), file))


@contextmanager
def opened(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    if not isinstance(path, str | os.PathLike) or "\0" in str(path):
        raise Error(f"expected a path, got {path!r:.60}")
    try:
        with open(path, "rb") as file:
            _check_size(os.fspath(path), os.fstat(file.fileno()).st_size)
            yield file
    except OSError as error:
        raise Error(f"cannot read {os.fspath(path)}: {error.strerror}") from None


def read_stream(name: str, stream: BinaryIO) -> bytes:
    return joined(read_chunks(name, stream))


def read_chunks(name: str, stream: IO[bytes]) -> Iterator[bytes]:
    """A pipe or a device does not tell its size, so that is checked on the way."""
    size = 0
    while chunk := stream.read(_CHUNK_SIZE):
        size += len(chunk)
        _check_size(name, size)
        yield chunk


def joined(chunks: Iterable[bytes]) -> bytes:
    """Without holding them all beside the result."""
    data = io.BytesIO()
    data.writelines(chunks)
    return data.getvalue()


def _check_size(name: str, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise Error(f"{name} is beyond the limit of {MAX_FILE_BYTES >> 30} GiB")


def decode(name: str, data: bytes) -> Source:
    return Source(name, "".join(decode_chunks(name, [data])))


def decode_chunks(name: str, chunks: Iterable[bytes]) -> Iterator[str]:
    """UTF-8, or UTF-16 with a byte order mark, as a PowerShell redirect writes it."""
    return _with_plain_newlines(_decoded(name, chunks))


def text_chunks(text: str) -> Iterator[str]:
    starts = range(int(text.startswith("\ufeff")), len(text), _CHUNK_SIZE)
    return _with_plain_newlines(text[at : at + _CHUNK_SIZE] for at in starts)


def _decoded(name: str, chunks: Iterable[bytes]) -> Iterator[str]:
    line = 1
    try:
        for text in webencodings.iter_decode(chunks, "utf-8", errors="strict")[0]:
            yield text
            line += text.count("\n") if "\n" in text else 0  # which is far quicker to tell
    except UnicodeDecodeError as error:
        line += error.object[: error.start].decode(error.encoding).count("\n")
        raise Error(f"{name} is not UTF-8 or UTF-16 text: see line {line}") from None


def _with_plain_newlines(chunks: Iterable[str]) -> Iterator[str]:
    decoder = io.IncrementalNewlineDecoder(None, translate=True)
    yield from map(decoder.decode, chunks)
    yield decoder.decode("", final=True)
