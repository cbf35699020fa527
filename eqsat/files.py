"""Writes files atomically."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from eqsat.errors import Error


@contextmanager
def replacing(name: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A file that takes the place of `name` once it is whole. A device or a pipe is just opened."""
    if not isinstance(name, str | os.PathLike) or "\0" in str(name):
        raise Error(f"expected a path, got {name!r:.60}")
    try:
        if os.path.exists(name) and not os.path.isfile(name):
            with open(name, "wb") as file:
                yield file
            return
        path = Path(os.path.realpath(name))
        draft = path.with_name(f".eqsat-{os.urandom(8).hex()}")
        try:
            with draft.open("wb") as file:
                yield file
            if path.exists():
                shutil.copymode(path, draft)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise Error(f"cannot write {os.fspath(name)}: {error.strerror}") from None
