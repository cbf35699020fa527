"""Gets the text of MLIR bytecode, of a portable artifact, or of a serialized `jax.export`."""

from __future__ import annotations

import importlib.util
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from subprocess import PIPE, Popen

from eqsat.errors import Error
from eqsat.text import joined, read_chunks

_MAGIC = b"ML\xefR"
_NEEDED = {"bytecode": ["jaxlib"], "export": ["jaxlib", "jax", "flatbuffers"]}


def may_be_binary(head: bytes) -> bool:
    """A FlatBuffer starts with a small offset."""
    return head.startswith(_MAGIC) or head[2:4] == b"\0\0"


def text_of_binary(name: str, chunks: Iterator[bytes]) -> tuple[str, Iterator[bytes]]:
    """The text, and what to call it. Data that is in none of these formats stays as it is."""
    data = joined(chunks)
    if _MAGIC not in data:  # an export holds bytecode too
        return name, iter([data])
    format = "bytecode" if data.startswith(_MAGIC) else "export"
    for package in _NEEDED[format]:
        if importlib.util.find_spec(package) is None:
            raise Error(f"{name} is MLIR bytecode, which needs {package}: pip install 'eqsat[jax]'")
    return f"{name} (as text)", _disassembled(name, format, memoryview(data))


def _disassembled(name: str, format: str, data: memoryview) -> Iterator[bytes]:
    # In a process of its own, since MLIR may abort on damaged bytecode.
    command = [sys.executable, "-P", str(Path(__file__).with_name("disassemble.py")), format]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
    with tempfile.TemporaryFile() as complaints:
        with Popen(command, stdin=PIPE, stdout=PIPE, stderr=complaints, env=environment) as child:
            assert child.stdin and child.stdout
            try:
                with suppress(BrokenPipeError), child.stdin, data:
                    child.stdin.write(data)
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
