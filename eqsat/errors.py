"""Errors that input can cause, and the places in source text that they point at."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

_EXCERPT_WIDTH = 160


@dataclass(frozen=True, slots=True)
class Source:
    name: str
    text: str = field(repr=False)


@dataclass(frozen=True, slots=True)
class Location:
    """Lines and columns count from 1."""

    source: Source
    line: int
    column: int
    skipped: int = 0  # of the columns before this one, those that the source's text leaves out

    def __reduce__(self) -> tuple[type[Location], tuple[Source, int, int, int]]:
        # A dataclass with slots pickles ten times as slowly by itself.
        return Location, (self.source, self.line, self.column, self.skipped)

    def __str__(self) -> str:
        return f"{self.source.name}:{self.line}:{self.column}"

    def excerpt(self) -> str:
        """The source line, cut to a readable width, above a caret."""
        lines = self.source.text.split("\n", self.line)
        line = lines[self.line - 1].rstrip() if self.line <= len(lines) else ""
        column = self.column - self.skipped
        start = 0 if column <= _EXCERPT_WIDTH else column - _EXCERPT_WIDTH // 2
        shown = "".join(c if c.isprintable() else " " for c in line[start : start + _EXCERPT_WIDTH])
        before = "..." if start else ""
        after = "..." if len(line) > start + _EXCERPT_WIDTH else ""
        return f"{before}{shown}{after}\n{' ' * (len(before) + column - 1 - start)}^"


class Error(Exception):
    """Base of every error that input can cause."""

    def __init__(self, message: str, location: Location | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.location = location

    def __str__(self) -> str:
        if self.location is None:
            return self.message
        # The message may quote text that spans lines.
        message = " ".join(line.strip() for line in self.message.splitlines())
        return f"{self.location}: error: {message}\n{self.location.excerpt()}"


class TooLarge(Error):
    """Beyond one of eqsat's limits."""


class IndexOutOfRange(Error, IndexError):
    """Raised by a program that checks its bounds."""


def suggest(name: str, known: Iterable[str]) -> str:
    """A clause that offers the nearest known name, or nothing. A mapping says what to offer."""
    close = difflib.get_close_matches(name[:100], sorted(known), cutoff=0.75)
    if not close:
        return ""
    best = next((each for each in close if each.startswith(name)), close[0])
    return f"; did you mean '{known[best] if isinstance(known, Mapping) else best}'?"


def count(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def shorten(text: str) -> str:
    return text if len(text) <= 60 else f"{text[:57]}..."
