"""MLIR as it was written, with pretty and generic forms brought to one shape."""

from __future__ import annotations

import bisect
import re
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from lark import Token

from eqsat.errors import Error, Location
from eqsat.mlir.syntax.abridged import Abridged


class _PlacedToken(Token):
    __slots__ = ()
    line = column = end_line = end_column = end_pos = None


def make_token(kind: str, text: str, start: int) -> Token:
    """In a third of the time that lark's constructor takes."""
    token = str.__new__(_PlacedToken, text)
    token.type, token.value, token.start_pos = kind, text, start
    return token


class TokenError(Error):
    """An error at a token, to which the reader adds the file."""

    def __init__(self, token: Token, message: str) -> None:
        super().__init__(message)
        self.token = token


@dataclass(frozen=True, slots=True)
class Signature:
    """Pretty forms may leave the operand types out: `operands` is then None."""

    operands: list[Token] | None
    results: list[Token]


@dataclass(frozen=True)
class Typed:
    value: Token
    type: Token


@dataclass
class Block:
    start: Token
    arguments: list[tuple[Token, Token]]  # names and types
    operations: list[Operation]
    # A region of several blocks, which can only pass through, has their ops in one list.
    later_arguments: list[Token] | None = None

    def walk(self) -> Iterator[Operation]:
        pending = self.operations[::-1]
        while pending:
            operation = pending.pop()
            yield operation
            for region in operation.regions[::-1]:
                pending += region.operations[::-1]

    def free_uses(self) -> Iterator[Token]:
        """The uses of values that are defined outside."""
        defined = {str(name) for name, _ in self.arguments}
        if self.later_arguments is not None:
            results = (name for operation in self.operations for name, _ in operation.results)
            defined.update(self.later_arguments, results)
        for operation in self.operations:
            yield from (use for use in operation.uses() if use.partition("#")[0] not in defined)
            defined.update(name for name, _ in operation.results)


@dataclass(slots=True)
class Operation:
    """An attribute is a token, a `Typed`, a `Signature`, None (unit), or a list or dict of such."""

    name: str
    token: Token
    operands: list[Token] = field(default_factory=list)
    signature: Signature = field(default_factory=lambda: Signature(None, []))
    attributes: dict[str, Any] = field(default_factory=dict)
    positional: list[Any] = field(default_factory=list)  # unnamed items of a pretty form
    regions: list[Block] = field(default_factory=list)
    results: list[tuple[Token, int]] = field(default_factory=list)  # names and group sizes
    end: int = 0  # where in the text whatever follows it starts
    form: Hashable = None  # if known, the same for ops that differ only in the names of values

    @property
    def start(self) -> int:
        return position(self.results[0][0] if self.results else self.token)

    def uses(self) -> Iterator[Token]:
        """Its operands, and what its regions capture."""
        yield from self.operands
        for region in self.regions:
            yield from region.free_uses()


@dataclass
class Definition:
    """An alias with its value, or a section of resources."""

    token: Token
    value: Any = None
    end: int = 0

    @property
    def start(self) -> int:
        return position(self.token)


@dataclass
class Lines:
    """Finds the line of a token, which knows only its position."""

    source: Abridged

    @cached_property
    def _starts(self) -> list[int]:
        return [0, *(match.end() for match in re.finditer("\n", self.source.text))]

    @cached_property
    def _gaps(self) -> list[tuple[int, int]]:
        """Positions, and how many characters the text leaves out before each."""
        gaps = [(-1, 0)]
        for at, size in self.source.gaps():
            gaps.append((at, gaps[-1][1] + size))
        return gaps

    def _skipped_before(self, at: int) -> int:
        return self._gaps[bisect.bisect(self._gaps, (at,)) - 1][1]

    def locate(self, token: Token) -> Location:
        line = bisect.bisect(self._starts, position(token))
        start = self._starts[line - 1]
        skipped = self._skipped_before(position(token)) - self._skipped_before(start)
        return Location(self.source, line, position(token) - start + skipped + 1, skipped)


def position(token: Token) -> int:
    return token.start_pos or 0
