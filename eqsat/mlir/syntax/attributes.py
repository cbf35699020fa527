"""Reads attribute values, and writes back those that eqsat only carries."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from lark import Token

from eqsat.errors import Error, shorten
from eqsat.ir.types import Ints, Kind, TensorType
from eqsat.mlir.syntax.dense import read_dense
from eqsat.mlir.syntax.tree import Signature, TokenError, Typed
from eqsat.mlir.syntax.types import read_type

_INTEGER = re.compile(r"-?[0-9]{1,18}")
_ARRAY = re.compile(r"array<\s*i(?:64|32|1)\s*(?::([^>]*))?>")
_DENSE = re.compile(r"dense<([^>]*)>")
_FIELD = re.compile(r"\s*(\w++)\s*=\s*(?:\[([^\]]*)\]|([\w-]+))\s*(?:,|$)")
_TRUTH = {"true": 1, "false": 0}
_LONGEST = 1024  # a splat may stand for any number of integers
_ESCAPE = re.compile(rb"\\([0-9A-Fa-f]{2}|.)")
_BARE_SYMBOL = re.compile(r"[A-Za-z_][A-Za-z0-9_$.]*")


def wrong(value: Any, expected: str) -> Error:
    token = value.value if isinstance(value, Typed) else value
    if isinstance(token, Token):
        return TokenError(token, f"expected {expected}, got '{shorten(token)}'")
    return Error(f"expected {expected}")


def integer(value: Any) -> int:
    text = value.value if isinstance(value, Typed) else value
    if not isinstance(text, str) or not _INTEGER.fullmatch(text.strip()):
        raise wrong(value, "an integer")
    return int(text)


def boolean(value: Any) -> bool:
    text = value.value if isinstance(value, Typed) else value
    if not isinstance(text, str) or text not in ("true", "false", "0", "1"):
        raise wrong(value, "true or false")
    return text in ("true", "1")


def integers(value: Any) -> Ints:
    """From `[1, 2]`, `array<i64: 1, 2>` or `dense<[1, 2]> : tensor<2xi64>`, flattened."""
    if isinstance(value, list | tuple):
        rows = (each if isinstance(each, list) else [each] for each in value)
        return tuple(_number(each) for row in rows for each in row)
    if isinstance(value, Token) and (match := _ARRAY.fullmatch(value)):
        return _separated(match[1] or "")
    if isinstance(value, Typed) and _DENSE.fullmatch(value.value):
        type = read_type(value.type, {})
        if isinstance(type, TensorType) and type.dtype.kind in Kind.BITS and type.size <= _LONGEST:
            return tuple(map(int, read_dense(value.value, type).array().flat))
    raise wrong(value, "a list of integers")


def layout(value: Any) -> Ints:
    """From `dense<[0, 1]> : tensor<2xindex>`, the axes from minor to major."""
    if not isinstance(value, Typed) or not (match := _DENSE.fullmatch(value.value)):
        raise wrong(value, "a layout")
    return _separated(match[1].strip().removeprefix("[").removesuffix("]"))


def _number(value: Any) -> int:
    if isinstance(value, int):
        return value
    return _TRUTH[value] if isinstance(value, str) and value in _TRUTH else integer(value)


def _separated(text: str) -> Ints:
    return tuple(_number(each.strip()) for each in text.split(",")) if text.strip() else ()


def integer_lists(value: Any) -> tuple[Ints, Ints]:
    """From `[0] x [1]`."""
    if not isinstance(value, list) or len(value) != 2:
        raise wrong(value, "two lists, as in [0] x [1]")
    return integers(value[0]), integers(value[1])


def fields(value: Any, names: Sequence[str]) -> list[Ints]:
    """From `#stablehlo.gather<offset_dims = [1], index_vector_dim = 1>`.

    A number is a list of one, and a missing field is empty.
    """
    if isinstance(value, Token) and value.type == "ANGLED":
        body, at = value[value.index("<") + 1 : -1].strip().removeprefix("raw"), 0
        found: dict[str, str] = {}
        while (match := _FIELD.match(body, at)) and match[1] in names and match[1] not in found:
            found[match[1]], at = match[2] or match[3] or "", match.end()
        if at == len(body):
            return [_separated(found.get(name, "")) for name in names]
    raise wrong(value, f"fields named {', '.join(names)}")


def enum_case(value: Any) -> str:
    """From `LT` or `#stablehlo<comparison_direction LT>`."""
    if isinstance(value, Token) and (match := re.fullmatch(r"#.*[<\s](\w+)\s*>|(\w+)", value)):
        return match[1] or match[2]
    raise wrong(value, "a name")


def unquote(value: Any) -> str:
    """The text of a string, or the name of a symbol."""
    if not isinstance(value, Token) or value.type not in ("STRING", "SYMBOL", "NAME"):
        raise wrong(value, "a name")
    text = value.removeprefix("@")
    if not text.startswith('"'):
        return text

    def unescape(match: re.Match[bytes]) -> bytes:
        code = match[1]
        return (
            bytes([int(code, 16)]) if len(code) == 2 else {b"n": b"\n", b"t": b"\t"}.get(code, code)
        )

    return _ESCAPE.sub(unescape, text[1:-1].encode(errors="replace")).decode(errors="replace")


def symbol(name: str) -> str:
    if _BARE_SYMBOL.fullmatch(name):
        return f"@{name}"
    plain = set(range(32, 127)) - set(b'"\\')
    return '@"' + "".join(chr(b) if b in plain else f"\\{b:02X}" for b in name.encode()) + '"'


def render(value: Any) -> str:
    match value:
        case dict():
            entries = (k if v is None else f"{k} = {render(v)}" for k, v in value.items())
            return f"{{{', '.join(entries)}}}"
        case list():
            return f"[{', '.join(map(render, value))}]"
        case Typed():
            return f"{value.value} : {value.type}"
        case Signature():
            return f"({', '.join(value.operands or [])}) -> ({', '.join(value.results)})"
        case _:
            return str(value)
