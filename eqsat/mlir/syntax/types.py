"""Types as the text has them, and which types of the IR they stand for."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypeAlias

from lark import Token

from eqsat.errors import Error, shorten, suggest
from eqsat.ir.ops.control import MAX_NESTING
from eqsat.ir.signature.nests import Nest
from eqsat.ir.types import DType, OpaqueType, TensorType
from eqsat.mlir.syntax.patterns import STRING
from eqsat.mlir.syntax.tree import TokenError

_TENSOR = re.compile(r"tensor<\s*((?:(?:[0-9]{1,20}|[?*])\s*x\s*)*)(.*)>", re.DOTALL)
_DERIVED = re.compile(r"(element|predicate) of (.*)", re.DOTALL)
DYNAMIC = re.compile(r"tensor<[\s0-9x]*+[?*]")
_DTYPES = {str(dtype): dtype for dtype in DType}
_SCALARS = _DTYPES | {"index": DType.i64, "!shape.witness": DType.i1}
_OTHER_ELEMENT = re.compile(
    r"[su]?i[0-9]+|f[468]E[0-9]M[0-9]\w*|tf32|f80|f128|complex<\w+>|(?:!|vector<).*", re.DOTALL
)
_OTHER_TYPE = re.compile(r"none|memref<.*", re.DOTALL)
_BOUNDS = re.compile(r"#(?:stablehlo|mhlo)\.(?:bounds|type_extensions)<")
_PUNCTUATION = re.compile(rf"{STRING}|->|[<>,]")


@dataclass(frozen=True)
class Loose:
    """A type that the IR spells otherwise: one with `?` sizes, a scalar, or a tensor of `index`."""

    shape: tuple[int | None, ...] | None  # None if even the rank is open
    dtype: DType
    text: str

    @property
    def static(self) -> TensorType | None:
        if self.shape is None or None in self.shape:
            return None
        return TensorType(tuple(extent or 0 for extent in self.shape), self.dtype)

    def admits(self, type: TensorType) -> bool:
        if isinstance(type, OpaqueType):
            return type.text == self.text
        shape = type.shape if self.shape is None else self.shape
        if type.dtype is not self.dtype or len(shape) != type.rank:
            return False
        return all(ours in (None, theirs) for ours, theirs in zip(shape, type.shape, strict=True))

    def __repr__(self) -> str:
        return self.text


Leaf: TypeAlias = TensorType | Loose
Written: TypeAlias = "Nest[Leaf]"


def fits(written: Written, actual: Nest[TensorType]) -> bool:
    if isinstance(written, tuple) and isinstance(actual, tuple):
        return len(written) == len(actual) and all(map(fits, written, actual))
    if isinstance(written, Loose) and isinstance(actual, TensorType):
        return written.admits(actual)
    return written is actual or written == actual


def carried(type: Leaf) -> TensorType | None:
    """The type of a value that must be printed back under this one. None if a size is open."""
    if isinstance(type, TensorType):
        return type
    return type.static and OpaqueType.spelled(type.text)


def element_of(type: str) -> str:
    """As text that `read_type` takes, since `type` may be an alias."""
    return f"element of {type}"


def predicate_of(type: str) -> str:
    """Like `element_of`, for the type that has its shape and holds truth values."""
    return f"predicate of {type}"


def read_type(token: Token, aliases: Mapping[str, Any]) -> Written:
    try:
        text = token.value
        if "!" in text:
            text = _without_aliases(text, aliases)
        return _type(text)
    except Error as error:
        raise TokenError(token, error.message) from None


def _without_aliases(text: str, aliases: Mapping[str, Any]) -> str:
    def expand(match: re.Match[str]) -> str:
        if not isinstance(value := aliases.get(match[0]), str):
            raise Error(f"the type {shorten(match[0])} is not defined")
        return value

    for _ in range(MAX_NESTING):
        text, found = re.subn(r"![\w$]++(?![.<])", expand, text)
        if not found:
            return text
        if len(text) > 1 << 20:
            break
    raise Error("this type's aliases do not end")


@lru_cache(maxsize=4096)
def _type(text: str) -> Written:
    if derived := _DERIVED.fullmatch(text):
        tensor = _TENSOR.fullmatch(derived[2])
        if derived[1] == "element":
            return _type(_split(tensor[2])[0] if tensor else derived[2])
        return _type(f"tensor<{tensor[1]}i1>" if tensor else "i1")
    if match := _TENSOR.fullmatch(text):
        return _tensor(text, match[1], *_split(match[2]))
    if text.startswith("tuple<"):
        return tuple(map(_type, _split(text[len("tuple<") : -1]))) if text[6:-1].strip() else ()
    if text in _SCALARS:
        return Loose((), _SCALARS[text], text)
    if _OTHER_ELEMENT.fullmatch(text) or _OTHER_TYPE.fullmatch(text):
        return OpaqueType.spelled(" ".join(text.split()))
    raise Error(f"expected a type, got '{shorten(text)}'")


def _tensor(text: str, extents: str, element: str, *encoding: str) -> Leaf:
    if element not in _SCALARS and not _OTHER_ELEMENT.fullmatch(element):
        raise Error(f"unknown element type '{shorten(element)}'{suggest(element, list(_DTYPES))}")
    if element not in _SCALARS or (encoding and not _BOUNDS.match(encoding[0])):
        return OpaqueType.spelled(" ".join(text.split()))
    sizes = [size.strip() for size in extents.split("x")[:-1]]
    if element in _DTYPES and all(map(str.isdigit, sizes)):
        return TensorType(tuple(map(int, sizes)), _DTYPES[element])
    shape = tuple(int(size) if size.isdigit() else None for size in sizes)
    return Loose(None if sizes == ["*"] else shape, _SCALARS[element], text)


def _split(text: str) -> list[str]:
    """At the commas outside of angle brackets."""
    parts, depth, start = [], 0, 0
    for match in _PUNCTUATION.finditer(text):
        depth += (match[0] == "<") - (match[0] == ">")
        if depth > MAX_NESTING:
            raise Error(f"this type is nested beyond the limit of {MAX_NESTING}")
        if match[0] == "," and not depth:
            parts.append(text[start : match.start()].strip())
            start = match.end()
    return [*parts, text[start:].strip()]
