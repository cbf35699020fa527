"""Nested tuples. Signatures may have them, and the IR sees only their flattened leaves."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, TypeAlias, TypeVar

T = TypeVar("T")
Nest: TypeAlias = "T | tuple[Nest[T], ...]"


def leaves(nests: Iterable[Nest[T]]) -> list[T]:
    found: list[T] = []
    for nest in nests:
        if isinstance(nest, tuple):
            found += leaves(nest)
        else:
            found.append(nest)
    return found


def nested_like(patterns: Iterable[object], items: Iterable[T]) -> tuple[Nest[T], ...]:
    """The inverse of `leaves`."""

    def fill(pattern: object, rest: Iterator[T]) -> Any:
        if isinstance(pattern, tuple):
            return tuple([fill(part, rest) for part in pattern])
        return next(rest)

    nests: tuple[Nest[T], ...] = fill(tuple(patterns), iter(items))
    return nests


def has_tuples(nests: Iterable[object]) -> bool:
    return any(isinstance(nest, tuple) for nest in nests)


def spell(nest: object) -> str:
    """A nest of types as MLIR writes it."""
    return f"tuple<{', '.join(map(spell, nest))}>" if isinstance(nest, tuple) else str(nest)
