"""Digests of the code that builds programs. Cached and saved builds are tied to them."""

from __future__ import annotations

import hashlib
import importlib.util
import os
import sys
import time
from collections.abc import Iterator
from functools import cache
from importlib.machinery import PathFinder

_PACKAGES = ("eqsat", "eqsat.extract", "eqsat.rules")  # an editable install keeps them apart
_SUFFIXES = (".py", ".ll", ".lark", ".rules")
_LIBRARIES = ("egglog", "highspy", "llvmlite", "ml_dtypes", "numpy", "onnx", "opt_einsum", "scipy")
_IMPORTED_AT = time.time()


@cache
def source_fingerprint() -> bytes:
    """A digest of eqsat's source and rule files, the same wherever they are installed.

    It is random, and so matches nothing, if the files need not be what this process runs: when one
    was edited after the import, or when eqsat is installed without them.
    """
    digest, files = hashlib.sha256(), dict(_source_files())
    for name, path in sorted(files.items()):
        with open(path, "rb", buffering=0) as file:
            content = file.readall()
            if _IMPORTED_AT < os.fstat(file.fileno()).st_mtime <= time.time():
                return os.urandom(digest.digest_size)
        digest.update(f"{name} {len(content)} ".encode() + content)
    return digest.digest() if "eqsat/__init__.py" in files else os.urandom(digest.digest_size)


@cache
def installation_fingerprint() -> bytes:
    """`source_fingerprint`, and the versions of Python and of the libraries, none imported."""
    return source_fingerprint() + repr((sys.version, *map(_stamp, _LIBRARIES))).encode()


def _source_files() -> Iterator[tuple[str, str]]:
    for package in _PACKAGES:
        spec = importlib.util.find_spec(package)
        for root in (spec and spec.submodule_search_locations) or ():
            for folder, _, names in os.walk(root):
                prefix = package.replace(".", "/") + folder[len(root) :]
                sources = (name for name in names if name.endswith(_SUFFIXES) and name[0] != ".")
                yield from ((f"{prefix}/{name}", os.path.join(folder, name)) for name in sources)


def _stamp(library: str) -> object:
    """Changes whenever the library is installed anew. Its metadata takes far longer to find."""
    spec = PathFinder.find_spec(library)  # whatever `sys.modules` has under that name
    if not (spec and spec.origin and os.path.isfile(spec.origin)):
        return None
    status = os.stat(spec.origin)
    return spec.origin, status.st_size, status.st_mtime_ns, status.st_ctime_ns
