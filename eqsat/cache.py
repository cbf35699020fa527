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
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any, TypeVar

from eqsat.fingerprint import installation_fingerprint

T = TypeVar("T")

_PARTS = "built"  # object code, parser tables and parsed rules
PROGRAMS = "programs"  # whole stages of a build
_BOUNDED = (_PARTS, PROGRAMS)  # these folders share the limits, with LRU eviction
MOST_BYTES = 256 << 20
_MOST_FILES = 1024
_MOST_STAGE_BYTES = 32 << 20  # so that one program neither fills the cache nor doubles its memory
_DIGEST_BYTES = 32

_is_enabled = ContextVar("is_enabled", default=True)


@contextmanager
def caching(is_enabled: bool) -> Iterator[None]:
    """With False, nothing in the block reads or writes the cache, whatever inner blocks ask."""
    token = _is_enabled.set(bool(is_enabled) and _is_enabled.get())
    try:
        yield
    finally:
        _is_enabled.reset(token)


def cache_folder() -> Path:
    shared = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(os.environ.get("EQSAT_CACHE_DIR") or Path(shared, "eqsat"))


def cached_bytes(key: Iterable[bytes], make: Callable[[], bytes], folder: str = _PARTS) -> bytes:
    """The bytes cached under `key`, made and stored on a miss."""
    if not _is_enabled.get():
        return make()
    path = _path(key, folder)
    if (content := _fetch(path)) is None:
        _store(path, content := make())
    return content


def cached_value(
    key: Iterable[bytes],
    classes: Collection[type],
    compute: Callable[[], T],
    folder: str = _PARTS,
) -> T:
    """The object cached under `key`, computed on a miss. Only `classes` may be unpickled."""
    content = cached_bytes(key, lambda: pickle.dumps(compute(), protocol=5), folder)
    try:
        value: T = _RestrictedUnpickler(content, classes).load()
    except pickle.UnpicklingError:
        return compute()
    return value


def stored_value(key: Iterable[bytes], classes: Collection[type]) -> Any:
    """What `store_value` last stored under `key`, or None. Only `classes` may be unpickled."""
    if _is_enabled.get() and (content := _fetch(_path(key, _PARTS))) is not None:
        with suppress(pickle.UnpicklingError):
            return _RestrictedUnpickler(content, classes).load()
    return None


def store_value(key: Iterable[bytes], value: object) -> None:
    if _is_enabled.get():
        _store(_path(key, _PARTS), pickle.dumps(value, protocol=5))


def cached_stage(key: Iterable[bytes], inputs: Iterable[object], compute: Callable[[], T]) -> T:
    """The result of a stage of a build, for this installation of eqsat and its libraries.

    `inputs` are the weights and the like that the caller has in any case. The entry refers to each
    by its `repr`, which must identify it. A result that is large or cannot be pickled is not kept.
    """
    if not _is_enabled.get():
        return compute()
    path = _path([installation_fingerprint(), *key], PROGRAMS)
    by_repr = {repr(each): each for each in inputs}
    if (content := _fetch(path)) is not None:
        with suppress(pickle.UnpicklingError):
            cached: T = _StageUnpickler(content, by_repr).load()
            return cached
    value = compute()
    with suppress(pickle.PicklingError, AttributeError, TypeError, RecursionError):
        _StagePickler(buffer := _BoundedBuffer(), by_repr).dump(value)
        _store(path, buffer.getvalue())
    return value


def _path(key: Iterable[bytes], folder: str) -> Path:
    name = hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in key)).hexdigest()
    return cache_folder() / folder / name


def _fetch(path: Path) -> bytes | None:
    try:
        return _read(path)
    except OSError:
        return None


def _store(path: Path, content: bytes) -> None:
    with suppress(OSError):
        _write(path, content)
        if path.parent.name in _BOUNDED:
            _trim(path.parent.parent)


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


def _trim(root: Path) -> None:
    """Evicts the least recently used files, until the bounded folders are within their limits."""
    folders = [root / name for name in _BOUNDED if (root / name).is_dir()]
    entries = [entry for folder in folders for entry in os.scandir(folder)]
    total = 0
    for entry in sorted(entries, key=lambda entry: -entry.stat().st_mtime):
        total += max(entry.stat().st_size, MOST_BYTES // _MOST_FILES)
        if total > MOST_BYTES:
            Path(entry.path).unlink(missing_ok=True)


class _BoundedBuffer(io.BytesIO):
    def write(self, data: Any) -> int:
        if self.tell() + memoryview(data).nbytes > _MOST_STAGE_BYTES:
            raise pickle.PicklingError("too large to cache")
        return super().write(data)


class _StagePickler(pickle.Pickler):
    """Writes references in place of the stage's inputs."""

    def __init__(self, file: io.BytesIO, inputs: Mapping[str, object]) -> None:
        super().__init__(file, protocol=5)
        self._inputs = inputs
        self._classes = set(map(type, inputs.values()))

    def persistent_id(self, value: object) -> str | None:
        return repr(value) if type(value) in self._classes and repr(value) in self._inputs else None


class _StageUnpickler(pickle.Unpickler):
    """Not restricted: a stage is trusted as the machine code that it holds or leads to."""

    def __init__(self, payload: bytes, inputs: Mapping[str, object]) -> None:
        super().__init__(io.BytesIO(payload))
        self._inputs = inputs

    def persistent_load(self, reference: str) -> object:
        if reference not in self._inputs:
            raise pickle.UnpicklingError(reference)
        return self._inputs[reference]


class _RestrictedUnpickler(pickle.Unpickler):
    """An unpickler that builds the given classes and calls nothing else."""

    def __init__(self, payload: bytes, classes: Collection[type]) -> None:
        super().__init__(io.BytesIO(payload))
        self._classes = {(each.__module__, each.__qualname__): each for each in classes}

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) not in self._classes:
            raise pickle.UnpicklingError(name)
        return self._classes[module, name]
