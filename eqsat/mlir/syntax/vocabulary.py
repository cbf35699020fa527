"""What the parser asks about the names of ops, of which it knows none itself."""

from __future__ import annotations

from typing import Protocol

from lark import Token


class Vocabulary(Protocol):
    """It is pickled with the parser, under a key that includes its `repr`."""

    def is_known(self, name: str) -> bool:
        """Whether the op needs no check of its spelling."""

    def check_spelling(self, name: str, token: Token) -> None:
        """Raises an error if no op can have this name."""

    def blame(self, name: Token) -> None:
        """Raises an error if this op, in which parsing failed, may have a syntax of its own."""
