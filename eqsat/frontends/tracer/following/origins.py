"""Tells the user's code from that of libraries, by the file that it is in."""

from __future__ import annotations

import sysconfig
from enum import Enum, auto
from functools import cache
from pathlib import Path

_EQSAT = Path(__file__).parents[3]
_INSTALL_FOLDERS = {"site-packages", "dist-packages"}


class Origin(Enum):
    USER = auto()
    INSTALLED = auto()  # some other package, which may be the user's own
    NUMERICAL = auto()  # NumPy or SciPy
    SYSTEM = auto()  # the standard library or eqsat


@cache
def origin_of(filename: str) -> Origin:
    path = Path(filename)
    if path.is_relative_to(_EQSAT) or filename.startswith("<frozen "):
        return Origin.SYSTEM
    for folder, package in zip(path.parts, path.parts[1:], strict=False):
        if folder in _INSTALL_FOLDERS:
            return Origin.NUMERICAL if package in ("numpy", "scipy") else Origin.INSTALLED
    return Origin.SYSTEM if path.is_relative_to(sysconfig.get_path("stdlib")) else Origin.USER
