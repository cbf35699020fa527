"""The container of a saved program: a header, aligned blobs, and a JSON manifest at the end."""

from __future__ import annotations

import json
import mmap
import os
import stat
import struct
import zlib
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from eqsat.errors import Error
from eqsat.ir.types import Array
from eqsat.runtime.memory import aligned_bytes

MAGIC = b"\x89EQSAT\r\n"  # a transfer as text would change it
VERSION = 1
_HEADER = struct.Struct("<8sI")  # the magic number and the version, in every version
_TRAILER = struct.Struct("<Q8s")  # the manifest's offset, and the magic number again
_CHECKSUM = struct.Struct("<I")  # the CRC-32 of all that precedes it
_TAIL_BYTES = _TRAILER.size + _CHECKSUM.size
_ALIGNMENT = 64


class ArchiveWriter:
    """Lays out blobs in turn. It streams, so that no two derived weights are in memory together."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._size = 0
        self._checksum = 0
        self._write(_HEADER.pack(MAGIC, VERSION))

    def add(self, blob: bytes | memoryview) -> list[int]:
        """Gives the blob's offset and length."""
        self._write(bytes(-self._size % _ALIGNMENT))
        span = [self._size, len(blob)]
        self._write(blob)
        return span

    def finish(self, manifest: object) -> None:
        offset, _ = self.add(json.dumps(manifest, separators=(",", ":")).encode())
        self._write(_TRAILER.pack(offset, MAGIC))
        self._write(_CHECKSUM.pack(self._checksum))

    def _write(self, data: bytes | memoryview) -> None:
        self._file.write(data)
        self._size += len(data)
        self._checksum = zlib.crc32(data, self._checksum)


class Archive(NamedTuple):
    """A container whose checksum is right."""

    name: str
    manifest: Any
    content: Array  # read-only bytes, aligned as in the file

    def blob(self, span: list[int]) -> Array:
        offset, length = span
        return self.content[offset : offset + length]


def map_archive(path: str | os.PathLike[str]) -> Archive:
    if not isinstance(path, str | os.PathLike) or "\0" in str(path):
        raise Error(f"expected a path, got {path!r:.60}")
    name = os.fspath(path)
    try:
        with open(path, "rb") as file:
            status = os.fstat(file.fileno())
            if not (stat.S_ISREG(status.st_mode) and status.st_size):  # a pipe cannot be mapped
                return copy_archive(name, file.read())
            mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            archive = _checked(name, np.frombuffer(mapping, np.uint8))
            mapping.madvise(mmap.MADV_DONTNEED)  # the process keeps only the pages that it uses
            return archive
    except OSError as error:
        raise Error(f"cannot read {name}: {error.strerror}") from None


def copy_archive(name: str, data: bytes) -> Archive:
    content = aligned_bytes(len(data))
    content.data[:] = data
    content.flags.writeable = False
    return _checked(name, content)


def _checked(name: str, content: Array) -> Archive:
    if not MAGIC.startswith(content[: len(MAGIC)].tobytes()):
        raise Error(f"{name} is not a saved program; program.save and eqsat compile write those")
    if len(content) < _HEADER.size + _TAIL_BYTES:
        raise Error(f"{name} is cut off")
    if (version := _HEADER.unpack_from(content.data)[1]) != VERSION:
        raise Error(
            f"{name} has format version {version}, and this eqsat reads {VERSION}: "
            "it is from a later release, or damaged"
        )
    offset, magic = _TRAILER.unpack_from(content.data, len(content) - _TAIL_BYTES)
    if magic != MAGIC:
        raise Error(f"{name} is cut off or damaged: it does not end as a saved program does")
    checksum = zlib.crc32(content[: -_CHECKSUM.size].data)
    if _CHECKSUM.pack(checksum) != content[-_CHECKSUM.size :].tobytes():
        raise Error(f"{name} is damaged: its checksum is wrong")
    try:
        return Archive(name, json.loads(content[offset:-_TAIL_BYTES].tobytes()), content)
    except ValueError:
        raise Error(f"{name} is damaged: its manifest is not JSON") from None
