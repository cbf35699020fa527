"""The ONNX front end: the bytes of a model and its input sizes in, a `Module` out.

Start at `model.py`, which parses the model; `upgrade.py` converts an old opset. `scope.py` walks a
graph and folds its shape arithmetic, `nodes.py` checks a node's schema, and `ops/` builds its IR.
This module alone can be imported without the `onnx` package.
"""

from __future__ import annotations

import importlib.util
from collections.abc import Iterable
from pathlib import Path

from eqsat.errors import Error
from eqsat.ir.building.constants import Folder
from eqsat.ir.module import Module
from eqsat.ir.sizes import Sizes


def is_onnx(data: bytes) -> bool:
    """A model starts with its IR version, which is protobuf field 1 and is not 0."""
    return data.startswith(b"\x08") and not data.startswith(b"\x08\0")


def read_onnx(
    name: str, chunks: Iterable[bytes], path: Path | None, fold: Folder, sizes: Sizes
) -> Module:
    """External data is looked for beside `path`, if the model came from a file."""
    if importlib.util.find_spec("onnx") is None:
        raise Error(f"{name} is an ONNX model, which needs onnx: pip install 'eqsat[onnx]'")
    from eqsat.frontends.onnx.model import read_model

    try:
        return read_model(chunks, path, fold, sizes)
    except Error as error:
        raise Error(f"cannot read {name}: {error.message}") from None
    except MemoryError:
        raise Error(f"cannot read {name}: not enough memory") from None
