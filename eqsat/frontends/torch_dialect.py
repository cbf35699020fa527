"""Reads the torch dialect, which the torch-mlir package lowers."""

from __future__ import annotations

import importlib.util
import re
import subprocess
from pathlib import Path

from eqsat.errors import Error, Location, Source
from eqsat.frontends.linalg import read_linalg
from eqsat.ir.building.constants import Folder
from eqsat.ir.module import Module
from eqsat.ir.signature.sizes import Sizes

_DECOMPOSE = "inline,symbol-dce,torchdynamo-export-to-torch-backend-pipeline"
_DIAGNOSTIC = re.compile(r"^(?:<stdin>:(\d+):(\d+): |.*?: )?error: (.*)", re.MULTILINE)
_LONGEST_MESSAGE = 300


def read_torch(source: Source, fold: Folder, sizes: Sizes) -> Module:
    """Each backend lowers ops that the other does not."""
    command = _command(source)
    # StableHLO comes first: the other has a coarser GELU, and makes unsigned integers signed.
    backends = ["stablehlo"] + ["linalg-on-tensors"] * ("ui8>" not in source.text)
    errors = []
    for backend in backends:
        try:
            return read_linalg(_lowered(command, source, backend), fold, sizes)
        except Error as error:
            errors.append(error)
    # One that eqsat found in lowered text is nearer to success than one of torch-mlir's.
    lowered = (error for error in errors if error.location and error.location.source != source)
    raise next(lowered, errors[-1])


def _command(source: Source) -> Path:
    """Not the Python bindings, which lack the dialect torch_c."""
    package = importlib.util.find_spec("torch_mlir")
    for folder in (package and package.submodule_search_locations) or ():
        if (command := Path(folder, "_mlir_libs", "torch-mlir-opt")).is_file():
            return command
    install = "pip install 'eqsat[torch]'"
    raise Error(f"{source.name} is in the torch dialect, which needs torch-mlir: {install}")


def _lowered(command: Path, source: Source, backend: str) -> Source:
    pipeline = f"builtin.module({_DECOMPOSE},torch-backend-to-{backend}-backend-pipeline)"
    try:
        done = subprocess.run(
            [command, f"--pass-pipeline={pipeline}", "--mlir-print-op-on-diagnostic=false"],
            input=source.text.encode(errors="replace"),
            capture_output=True,
        )
    except OSError as error:
        raise Error(f"cannot run {command}: {error.strerror}") from None
    if not done.returncode:
        return Source(f"{source.name} (as {backend})", done.stdout.decode(errors="replace"))
    report = done.stderr.decode(errors="replace").strip()
    if not (match := _DIAGNOSTIC.search(report)):
        reason = report.partition("\n")[0][:_LONGEST_MESSAGE] or f"status {done.returncode}"
        raise Error(f"torch-mlir-opt failed on {source.name}: {reason}")
    line, column = (max(1, int(number or 1)) for number in match.group(1, 2))
    raise Error(f"torch-mlir: {match[3][:_LONGEST_MESSAGE]}", Location(source, line, column))
