"""Gets the text of MLIR bytecode, of a portable artifact, or of a serialized `jax.export`."""

from __future__ import annotations

import importlib.util
import os
import struct
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from subprocess import PIPE, Popen

from eqsat.errors import Error
from eqsat.text import joined, read_chunks

_MAGIC = b"ML\xefR"
_MODULE_FIELD = 13  # mlir_module_serialized, in the table Exported of JAX's serialization.fbs


def may_be_binary(head: bytes) -> bool:
    """A FlatBuffer starts with a small offset."""
    return head.startswith(_MAGIC) or head[2:4] == b"\0\0"


def text_of_binary(name: str, chunks: Iterator[bytes]) -> tuple[str, Iterator[bytes]]:
    """The text, and what to call it. Data that is in none of these formats stays as it is."""
    data = joined(chunks)
    bytecode = memoryview(data) if data.startswith(_MAGIC) else _exported_module(data)
    if bytecode is None:
        return name, iter([data])
    if importlib.util.find_spec("jaxlib") is None:
        raise Error(f"{name} is MLIR bytecode, which needs jaxlib: pip install 'eqsat[jax]'")
    return f"{name} (as text)", _disassembled(name, bytecode)


def _disassembled(name: str, bytecode: memoryview) -> Iterator[bytes]:
    # In a process of its own, since MLIR may abort on damaged bytecode.
    command = [sys.executable, "-P", str(Path(__file__).with_name("disassemble.py"))]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
    with tempfile.TemporaryFile() as complaints:
        with Popen(command, stdin=PIPE, stdout=PIPE, stderr=complaints, env=environment) as child:
            assert child.stdin and child.stdout
            try:
                with suppress(BrokenPipeError), child.stdin, bytecode:
                    child.stdin.write(bytecode)
                yield from read_chunks(f"{name} (as text)", child.stdout)
                child.wait()
            finally:
                child.kill()
        complaints.seek(0)
        lines = complaints.read().decode(errors="replace").strip().splitlines()
    if child.returncode:
        reason = f" ({lines[-1][:200]})" if lines and child.returncode == 1 else ""
        raise Error(
            f"cannot read {name}: it is damaged, or newer than the installed jaxlib{reason}"
        )


def _exported_module(data: bytes) -> memoryview | None:
    """Follows the offsets of a FlatBuffer from its root table to one vector of bytes."""

    def number(format: str, at: int) -> int:
        return int(struct.unpack_from(format, data, at)[0])

    try:
        table = number("<I", 0)
        field = table + number("<H", table - number("<i", table) + 4 + 2 * _MODULE_FIELD)
        vector = field + number("<I", field)
        start, length = vector + 4, number("<I", vector)
    except struct.error:
        return None
    return memoryview(data)[start : start + length] if data.startswith(_MAGIC, start) else None
