"""The extra result of a program that checks its bounds, and the error that it stands for."""

from __future__ import annotations

from enum import IntEnum
from typing import NamedTuple

from eqsat.errors import IndexOutOfRange
from eqsat.ir.types import Array


class Direction(IntEnum):
    NONE = 0
    READ = 1
    WRITE = 2


class Site(NamedTuple):
    """What is known of an access before it runs. Saved programs fix the order of these fields."""

    direction: int = Direction.NONE
    axis: int = 0
    extent: int = 0
    window: int = 1  # how many elements from the index on are accessed
    counts_from_end: bool = False  # whether the program added the extent to a negative index
    is_unsigned: bool = False

    @property
    def last(self) -> int:
        return self.extent - self.window


def raise_fault(fault: Array) -> None:
    """`fault` holds the fields of a site and then its index. Returns if no index was bad."""
    *fields, index = fault.tolist()
    if (site := Site(*fields)).direction == Direction.NONE:
        return
    first = -site.extent if site.counts_from_end else 0
    if site.is_unsigned:
        index %= 1 << 64
    elif index < 0:
        index += first
    verb = "read" if site.direction == Direction.READ else "write"
    window = f" of {site.window} elements" if site.window > 1 else ""
    valid = f" [{first}, {site.last}]" if site.extent else ""
    raise IndexOutOfRange(
        f"index {index} is out of range{valid} for a {verb}{window} "
        f"along axis {site.axis} of size {site.extent}"
    )
