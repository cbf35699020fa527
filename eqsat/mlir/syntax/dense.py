"""Reads and writes `dense<...>` literals, bit for bit."""

from __future__ import annotations

import re
from typing import Any

import numpy as np

from eqsat.errors import Error, count, shorten
from eqsat.ir.literal import Literal
from eqsat.ir.types import Array, DType, Ints, TensorType
from eqsat.mlir.syntax.abridged import LEAST_DIGITS, Omitted, bytes_behind, digest_behind, stand_in

_ELEMENT = re.compile(r"\([^()]*+\)|[^\s\[\],]++")
_FLOAT = re.compile(r"-?[0-9]+(?:\.[0-9]*)?(?:[eE][+-]?[0-9]+)?")
_INTEGER = re.compile(r"-?[0-9]{1,30}")
_HEX = re.compile(r"0x[0-9A-Fa-f]+")
_MOST_LISTED = 100  # longer constants are printed in hex, which is faster to write and to read


def read_dense(text: str, type: TensorType, omitted: Omitted | None = None) -> Literal:
    if not text.startswith("dense<"):
        raise Error(f"expected a dense<...> literal, got '{shorten(text)}'")
    body = text[len("dense<") : -1].strip()
    if body.startswith('"'):
        return _read_hex(body, type, omitted or {})
    elements = _ELEMENT.findall(body)
    is_splat = elements == [body]
    if not is_splat and len(elements) != type.size:
        raise Error(
            f"{type} has {count(type.size, 'element')}, but the literal has {len(elements)}"
        )
    if not is_splat and elements and "".join(_ELEMENT.sub("x", body).split()) != _nest(type.shape):
        raise Error(f"the literal's brackets do not have the shape of {type}")
    data = read_elements(elements, type.dtype)
    return Literal(type, data.reshape(() if is_splat else type.shape))


def read_resource(blob: str, type: TensorType, omitted: Omitted) -> Literal:
    """A blob is a string of hex digits whose first four bytes give its alignment."""
    return _read_hex(blob[:3] + blob[11:], type, omitted)


def _nest(shape: Ints, elements: list[str] | None = None, separator: str = ",") -> str:
    items = elements or ["x"] * int(np.prod(shape))
    for extent in reversed(shape):
        items = [f"[{separator.join(items[i : i + extent])}]" for i in range(0, len(items), extent)]
    return items[0]


def read_elements(elements: list[str], dtype: DType) -> Array:
    if dtype.is_complex:
        pairs = [each[1:-1].split(",") if each[0] == "(" else [] for each in elements]
        if any(len(pair) != 2 for pair in pairs):
            raise Error(f"a value of type {dtype} is a pair, as in (1.0, 0.0)")
        parts = [part.strip() for pair in pairs for part in pair]
        return read_elements(parts, dtype.real).view(dtype.numpy)
    if not dtype.is_float:
        bits = [_read_bits(each, dtype) for each in elements]
        return np.array(bits, f"u{dtype.bytes}").view(dtype.numpy)
    others = {at: each for at, each in enumerate(elements) if not _FLOAT.fullmatch(each)}
    numbers = [0.0 if at in others else float(each) for at, each in enumerate(elements)]
    with np.errstate(over="ignore"):
        data = np.array(numbers, np.float64).astype(dtype.numpy)
    data.view(f"u{dtype.bytes}")[list(others)] = [_read_bits(x, dtype) for x in others.values()]
    return data


def _read_bits(text: str, dtype: DType) -> int:
    if dtype is DType.i1 and text in ("true", "false"):
        return int(text == "true")
    is_hex = _HEX.fullmatch(text)
    if not (is_hex or _INTEGER.fullmatch(text)):
        raise Error(f"'{shorten(text)}' is not a value of type {dtype}")
    number = int(text, 16 if is_hex else 10)
    # MLIR's signless integers may be written in the signed or the unsigned range.
    lowest = -(1 << dtype.bits - 1) if dtype.is_signed else 0
    if not lowest <= number < 1 << dtype.bits:
        raise Error(f"{shorten(text)} does not fit in {dtype}")
    return number % (1 << dtype.bits)


def _read_hex(body: str, type: TensorType, omitted: Omitted) -> Literal:
    digest = None if type.dtype is DType.i1 else digest_behind(body[3:-1], omitted)
    return Literal(type, _read_bytes(body, type, omitted), digest)


def _read_bytes(body: str, type: TensorType, omitted: Omitted) -> Array:
    try:
        if not (body.startswith('"0x') and body.endswith('"')):
            raise ValueError
        data = bytes_behind(body[3:-1], omitted)
    except ValueError:
        raise Error('expected pairs of hex digits, as in "0x0000803F"') from None
    if type.dtype is DType.i1:
        # Older MLIR packs eight booleans into a byte.
        if len(data) != type.size and len(data) == (type.size + 7) // 8:
            data = np.unpackbits(data, count=type.size, bitorder="little")
        data = np.minimum(data, 1) if data.max(initial=0) > 1 else data
    if len(data) not in (type.bytes, type.dtype.bytes):
        raise Error(f"{type} has {count(type.bytes, 'byte')}, but the literal has {len(data)}")
    return data.view(type.dtype.numpy).reshape(type.shape if len(data) == type.bytes else ())


def write_dense(literal: Literal, omitted: dict[str, Literal] | None = None) -> str:
    """Given `omitted`, a long one is abridged."""
    type = literal.type
    if type.size == 0:
        return "dense<>"
    if type.dtype is DType.i1:  # MLIR's versions disagree on what its hex digits mean
        elements = [("false", "true")[each] for each in literal.data.reshape(-1).tolist()]
    elif literal.stored <= _MOST_LISTED:
        elements = [write_element(element, type.dtype) for element in literal.data.flat]
    elif omitted is not None and 2 * type.bytes >= LEAST_DIGITS:
        return f'dense<"0x{stand_in(literal, omitted)}">'
    else:
        return f'dense<"0x{literal.data.tobytes().hex().upper()}">'
    return f"dense<{_nest(() if literal.is_splat else type.shape, elements, ', ')}>"


def write_element(element: Any, dtype: DType) -> str:
    if dtype.is_complex:
        real, imag = (write_element(part, dtype.real) for part in (element.real, element.imag))
        return f"({real},{imag})"
    if not dtype.is_float:
        return str(element).lower()
    text = str(element)
    if text[-1].isdigit():  # neither infinite nor NaN
        digits, _, exponent = text.partition("e")
        text = digits + ("" if "." in digits else ".0") + (exponent and f"e{exponent}")
        # Readers round to f64 first, which for a few f32 values ends on a neighbour.
        if dtype.numpy.type(float(text)) == element:
            return text
    return f"0x{int(np.asarray(element).view(f'u{dtype.bytes}')):0{2 * dtype.bytes}X}"
