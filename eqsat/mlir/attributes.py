"""Reads types and attribute values, and writes back those that eqsat only carries."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from lark import Token

from eqsat.errors import Error
from eqsat.ir.types import DType, Ints, TensorType
from eqsat.mlir.tree import Signature, TokenError, Typed
from eqsat.text import shorten

_TENSOR = re.compile(r"tensor<\s*((?:(?:[0-9]{1,20}|[?*])\s*x\s*)*)(.*?)\s*>", re.DOTALL)
_INTEGER = re.compile(r"-?[0-9]{1,18}")
_ARRAY = re.compile(r"array<\s*i64\s*(?::([^>]*))?>")
_LIST_FIELD = re.compile(r"\s*(\w+)\s*=\s*\[([^\]]*)\]\s*(?:,|$)")
_ESCAPE = re.compile(rb"\\([0-9A-Fa-f]{2}|.)")
_BARE_SYMBOL = re.compile(r"[A-Za-z_][A-Za-z0-9_$.]*")


def tensor_type(token: Token) -> TensorType:
    try:
        return _tensor_type(str(token))
    except Error as error:
        raise TokenError(token, error.message) from None


@lru_cache(maxsize=4096)
def _tensor_type(text: str) -> TensorType:
    match = _TENSOR.fullmatch(text)
    if not match:
        raise Error(f"expected a tensor type, got '{shorten(text)}'")
    extents, element = match.groups()
    if "?" in extents or "*" in extents:
        raise Error(f"{shorten(text)} has a dynamic shape; eqsat needs static shapes")
    if element not in DType.__members__:
        supported = ", ".join(DType.__members__)
        raise Error(f"unsupported element type '{shorten(element)}'; eqsat has {supported}")
    return TensorType(tuple(map(int, extents.split("x")[:-1])), DType[element])


def _wrong(value: Any, expected: str) -> Error:
    token = value.value if isinstance(value, Typed) else value
    if isinstance(token, Token):
        return TokenError(token, f"expected {expected}, got '{shorten(token)}'")
    return Error(f"expected {expected}")


def integer(value: Any) -> int:
    text = value.value if isinstance(value, Typed) else value
    if not isinstance(text, str) or not _INTEGER.fullmatch(text.strip()):
        raise _wrong(value, "an integer")
    return int(text)


def integers(value: Any) -> Ints:
    """From `[1, 2]` or `array<i64: 1, 2>`."""
    if isinstance(value, list):
        return tuple(map(integer, value))
    if isinstance(value, Token) and (match := _ARRAY.fullmatch(value)):
        return _separated(match[1] or "")
    raise _wrong(value, "a list of integers")


def _separated(text: str) -> Ints:
    return tuple(map(integer, text.split(","))) if text.strip() else ()


def integer_lists(value: Any) -> tuple[Ints, Ints]:
    """From `[0] x [1]`."""
    if not isinstance(value, list) or len(value) != 2:
        raise _wrong(value, "two lists, as in [0] x [1]")
    return integers(value[0]), integers(value[1])


def named_lists(value: Any, names: tuple[str, ...]) -> list[Ints]:
    """From `#stablehlo.dot<lhs_contracting_dimensions = [1], ...>`; a missing list is empty."""
    if isinstance(value, Token) and value.type == "ANGLED":
        body = value[value.index("<") + 1 : -1]
        fields = dict(_LIST_FIELD.findall(body))
        rest, found = _LIST_FIELD.subn("", body)
        if not rest.strip() and found == len(fields.keys() & set(names)):
            return [_separated(fields.get(name, "")) for name in names]
    raise _wrong(value, f"lists named {', '.join(names)}")


def enum_case(value: Any) -> str:
    """From `LT` or `#stablehlo<comparison_direction LT>`."""
    if isinstance(value, Token) and (match := re.fullmatch(r"#.*[<\s](\w+)\s*>|(\w+)", value)):
        return match[1] or match[2]
    raise _wrong(value, "a name")


def unquote(value: Any) -> str:
    """The text of a string, or the name of a symbol."""
    if not isinstance(value, Token) or value.type not in ("STRING", "SYMBOL", "NAME"):
        raise _wrong(value, "a name")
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


def render(value: Any, aliases: Mapping[str, Any]) -> str:
    """An attribute as text that stands alone, without the file's aliases."""
    match value:
        case dict():
            entries = (k if v is None else f"{k} = {render(v, aliases)}" for k, v in value.items())
            return f"{{{', '.join(entries)}}}"
        case list():
            return f"[{', '.join(render(item, aliases) for item in value)}]"
        case Typed():
            return f"{value.value} : {value.type}"
        case Signature():
            return f"({', '.join(value.operands or [])}) -> ({', '.join(value.results)})"
        case Token(type="HASH_NAME") if "." not in value:
            if value not in aliases:
                raise TokenError(value, f"{value} is not defined, or is used by another alias")
            return render(aliases[value], {})
        case _:
            return str(value)
