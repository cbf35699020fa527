"""MLIR as it was written, with pretty and generic forms brought to one shape."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from lark import Token

from eqsat.errors import Error


class TokenError(Error):
    """An error at a token, to which the reader adds the file."""

    def __init__(self, token: Token, message: str) -> None:
        super().__init__(message)
        self.token = token


@dataclass(frozen=True)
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


@dataclass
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
