"""The disk cache. Any failure to read or write it is a miss, and costs only time.

A file holds a digest of its key and content, and then the content. The key covers everything that
the content depends on, so there is no format to migrate.
"""

from __future__ import annotations

import hashlib
import io
import os
import pickle
import tempfile
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")

_BOUNDED = "built"  # the one folder with LRU eviction
MOST_BYTES = 256 << 20
_MOST_FILES = 1024
_DIGEST_BYTES = 32


def cache_folder() -> Path:
    shared = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(os.environ.get("EQSAT_CACHE_DIR") or Path(shared, "eqsat"))


def cached_bytes(key: Iterable[bytes], make: Callable[[], bytes], folder: str = _BOUNDED) -> bytes:
    """The bytes cached under `key`, made and stored on a miss."""
    name = hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in key)).hexdigest()
    path = cache_folder() / folder / name
    with suppress(OSError):
        if (content := _read(path)) is not None:
            return content
    content = make()
    with suppress(OSError):
        _write(path, content)
        if folder == _BOUNDED:
            _trim(path.parent)
    return content


def cached_value(
    key: Iterable[bytes],
    classes: Collection[type],
    compute: Callable[[], T],
    folder: str = _BOUNDED,
) -> T:
    """The object cached under `key`, computed on a miss. Only `classes` may be unpickled."""
    content = cached_bytes(key, lambda: pickle.dumps(compute(), protocol=5), folder)
    try:
        value: T = _RestrictedUnpickler(content, classes).load()
    except pickle.UnpicklingError:
        return compute()
    return value


def _digest(path: Path, content: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + content).digest()


def _read(path: Path) -> bytes | None:
    # The content may be machine code, so another user's file is not trusted.
    if path.stat().st_uid != os.geteuid():
        return None
    content = path.read_bytes()
    if content[:_DIGEST_BYTES] != _digest(path, content[_DIGEST_BYTES:]):
        return None
    with suppress(OSError):
        os.utime(path)
    return content[_DIGEST_BYTES:]


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    descriptor, draft = tempfile.mkstemp(dir=path.parent)
    try:
        with open(descriptor, "wb") as file:
            file.write(_digest(path, content) + content)
        os.replace(draft, path)
    finally:
        Path(draft).unlink(missing_ok=True)


def _trim(folder: Path) -> None:
    """Evicts the least recently used files, until the folder is within its limits."""
    total = 0
    for entry in sorted(os.scandir(folder), key=lambda entry: -entry.stat().st_mtime):
        total += max(entry.stat().st_size, MOST_BYTES // _MOST_FILES)
        if total > MOST_BYTES:
            Path(entry.path).unlink(missing_ok=True)


class _RestrictedUnpickler(pickle.Unpickler):
    """An unpickler that builds the given classes and calls nothing else."""

    def __init__(self, payload: bytes, classes: Collection[type]) -> None:
        super().__init__(io.BytesIO(payload))
        self._classes = {(each.__module__, each.__qualname__): each for each in classes}

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) not in self._classes:
            raise pickle.UnpicklingError(name)
        return self._classes[module, name]
