"""Cuts MLIR text into tokens, as few as can be: a whole tensor type or dense literal is one.

Lark's own lexer is several times slower, and cannot match brackets.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Container, Iterator, Mapping

from lark import Token

from eqsat.mlir.syntax.one_line import ONE_LINE
from eqsat.mlir.syntax.patterns import COMMENT, LOCATION, STRING, VALUE, end_of_brackets
from eqsat.mlir.syntax.tree import TokenError, make_token

_SYMBOL = rf"@(?:[\w$.\-]++|{STRING})"
_PATTERNS = {
    "VALUE": VALUE,
    "punctuation": r"[=,:()\]}>]|->|\{(?!-#)",
    "ANGLED": r'tensor<[^<>"]*+>',  # the common case of `angled`
    "location": LOCATION,
    "TRUTH": r"(?:arith\.constant|shape\.const_witness)\s++(?:true|false)\b",
    "COMPUTATION": rf"sdy\.(?:manual_computation(?=\s*+\()|named_computation<{STRING}>)",
    "angled": r"[#!]?[A-Za-z_][\w$.]*+(?=<)",
    "NAME": r"[A-Za-z_][\w$.]*+",
    "NUMBER": r"-?(?:0x[0-9A-Fa-f]++|[0-9]++(?:\.[0-9]*+)?(?:[eE][+-]?[0-9]++)?)",
    "bracket": r"[\[<]",
    "STRING": STRING,
    "SYMBOL": rf"{_SYMBOL}(?:::{_SYMBOL})*+",
    "HASH_NAME": r"#[\w$.]++",
    "BANG_NAME": r"![\w$.]++",
    "BLOCK_NAME": r"\^[\w$.\-]++",
    "RESOURCES": rf'\{{-#(?:[^"#]++|{STRING}|#(?!-\}}))*+#-\}}',
    "end": r"\Z",
    "unknown": r".",
}
_GAP = rf"(?:\s++|{COMMENT})*+"
_TOKEN = re.compile(f"{_GAP}(?:{'|'.join(f'(?P<{k}>{v})' for k, v in _PATTERNS.items())})")
_LAYOUTS = re.compile(r"\[[^\]]*+\]\s*+x\s*+\[[^\]]*+\]\s*+->\s*+\[[^\]]*+\]")
_SHARDING_SYNTAX = re.compile(rf"{_GAP}(?:[\w=,]++|([<\[{{]))")


def tokens(
    text: str,
    literals: Mapping[str, str],
    expected: Callable[[], Container[str]],
    is_known: Callable[[str], bool],
) -> Iterator[Token]:
    """`literals` has the terminal for each fixed text, and `expected` those that may come next."""
    end = 0
    stops = 0  # a Shardy op's own syntax ends at its second '(', or at its colon
    while match := _TOKEN.match(text, _after_shardings(text, end) if stops else end):
        kind = match.lastgroup or "end"
        start, end = match.span(kind)
        if kind == "VALUE" and (line := ONE_LINE.match(text, start)):
            if "ONE_LINE" in expected() and is_known(line["name"]) and line["name"] not in literals:
                whole = make_token("ONE_LINE", match[kind], start)
                whole.value, end = line, line.end()
                yield whole
                continue
        elif kind == "punctuation":
            kind = literals[match[kind]]
        elif kind == "NAME":
            kind = _word(match[kind], literals, expected)
        elif kind == "location":
            end = _closed(text, end)
            continue
        elif kind == "angled":
            kind, end = "ANGLED", _closed(text, end)
        elif kind == "bracket":
            kind, end = _bracketed(text, start, expected()) or (literals[match[kind]], end)
        elif kind == "end":
            return
        elif kind == "unknown":
            raise TokenError(Token(kind, "", start), f"unexpected character {text[start]!r}")
        yield make_token(kind, text[start:end], start)
        if kind in ("SHARDING", "COMPUTATION"):
            stops = 2
        elif stops:
            stops = 0 if text[start] == ":" else stops - (text[start] == "(")


def _word(word: str, literals: Mapping[str, str], expected: Callable[[], Container[str]]) -> str:
    """A keyword is one only where it can stand."""
    kind = literals.get(word, "SHARDING" if word.startswith("sdy.") else "NAME")
    return kind if kind == "NAME" or kind in expected() else "NAME"


def _bracketed(text: str, start: int, expected: Container[str]) -> tuple[str, int] | None:
    if "ANGLES" in expected and text[start] == "<":
        return "ANGLES", _closed(text, start)
    if "LAYOUTS" in expected and (match := _LAYOUTS.match(text, start)):
        return "LAYOUTS", match.end()
    return None


def _closed(text: str, start: int) -> int:
    if (end := end_of_brackets(text, start)) is None:
        raise TokenError(Token("", "", start), f"this '{text[start]}' is never closed")
    return end


def _after_shardings(text: str, at: int) -> int:
    """Shardy's ops only pass through, so all that matters in them is values, regions and types."""
    while match := _SHARDING_SYNTAX.match(text, at):
        at = _closed(text, match.start(1)) if match[1] else match.end()
    return at
