"""The lexical patterns that all scans of MLIR text share."""

from __future__ import annotations

import re

STRING = r'"(?:[^"\\\n]++|\\.)*+"'
COMMENT = r"//[^\n]*+"
VALUE = r"%[\w$.\-]++(?:#\d++)?"
# Up to its parenthesis, and with the alias that it may define.
LOCATION = r"(?:#[\w$.]++\s*+=\s*+)?loc\s*+(?=\()"

_RELATION = r"(?<= )[<>]="  # in an affine set
_BRACKETS = {
    pair[0]: re.compile(
        rf'(?:[^{re.escape(pair)}"\-]++|->?+|{_RELATION}|{STRING})*+([{re.escape(pair)}])'
    )
    for pair in ("()", "<>", "[]", "{}")
}


def end_of_brackets(text: str, start: int) -> int | None:
    """Where the bracket at `start` is closed, if it is."""
    opening, depth, at = text[start], 0, start
    while match := _BRACKETS[opening].match(text, at):
        depth += 1 if match[1] == opening else -1
        at = match.end()
        if not depth:
            return at
    return None
