"""The ONNX front end: the bytes of a model and its input sizes in, a `Module` out.

Start at `model.py`, which parses the model; `legacy.py` and `upgrade.py` convert an old opset.
`scope.py` walks a graph and folds its shape arithmetic, `nodes.py` checks a node's schema, and
`ops/` builds its IR.
Only this module and `wire.py`, which takes the weights out first, can be imported without `onnx`.
"""

from __future__ import annotations

import importlib.util
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from eqsat.errors import Error
from eqsat.frontends.onnx.wire import split_weights
from eqsat.ir.building.constants import Folder
from eqsat.ir.literal import Literal
from eqsat.ir.module import Module
from eqsat.ir.signature.sizes import Sizes

_MOST_BYTES_OF_NODES = 1 << 20  # a larger model likely has weights left in it


def is_onnx(data: bytes) -> bool:
    """A model starts with its IR version, which is protobuf field 1 and is not 0."""
    return data.startswith(b"\x08") and not data.startswith(b"\x08\0")


def has_external_data(content: bytes) -> bool:
    """Whether a tensor of the model may name another file. The test errs on the side of yes."""
    return b"\x0a\x08location" in content  # field 1, the key, of an entry of `external_data`


def split_onnx(
    name: str, chunks: Iterable[bytes], path: Path | None
) -> tuple[bytes, dict[str, Literal]]:
    """A model without its weights, and those. External data is looked for beside `path`."""
    with _reading(name):
        content, weights = split_weights(chunks)
    if len(content) <= _MOST_BYTES_OF_NODES and not has_external_data(content):
        return content, weights
    _require_onnx(name)
    with _reading(name):
        from eqsat.frontends.onnx.model import split_other_weights

        return split_other_weights(content, weights, path)


def read_onnx(
    name: str,
    content: bytes,
    weights: Mapping[str, Literal],
    path: Path | None,
    fold: Folder,
    sizes: Sizes,
) -> Module:
    """Reads what `split_onnx` gave."""
    _require_onnx(name)
    with _reading(name):
        from eqsat.frontends.onnx.model import read_model

        return read_model(content, weights, path, fold, sizes)


def _require_onnx(name: str) -> None:
    if importlib.util.find_spec("onnx") is None:
        raise Error(f"{name} is an ONNX model, which needs onnx: pip install 'eqsat[onnx]'")


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except Error as error:
        raise Error(f"cannot read {name}: {error.message}") from None
    except MemoryError:
        raise Error(f"cannot read {name}: not enough memory") from None
