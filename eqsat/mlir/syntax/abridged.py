"""Text in which a short stand-in takes the place of each long run of hex digits.

Weights make up nearly all of a model's text, at twice their size. They are decoded as the text
streams in and encoded as it streams out, and all between works on the abridged text.
"""

from __future__ import annotations

import binascii
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np

from eqsat.errors import Source
from eqsat.ir.literal import Literal
from eqsat.ir.types import Array, DType, TensorType

Omitted: TypeAlias = Mapping[str, Literal]  # by the marks of their stand-ins

# More than any list of sizes or axes has, so only the reader of constants meets a stand-in.
LEAST_DIGITS = 20_000
# A stand-in is a mark between the run's own first and last digits, which an error may show.
_MARGIN = 200
_TAG = "e95a70417ed0d16175"
_MARK = re.compile(f"{_TAG}[0-9a-f]{{56}}")
_HEX = "[0-9A-Fa-f]"
# The first four bytes of a resource give its alignment.
_BEFORE_RUN = re.compile(
    rf'"0x(?:(?<=dense<"0x)|(?<=: "0x){_HEX}{{8}})(?={_HEX}{{{LEAST_DIGITS}}})'
)
_REACH = LEAST_DIGITS + 32  # of that pattern
_RUN = re.compile(f"{_HEX}*+")
_ENCODED_AT_ONCE = 1 << 18


@dataclass(frozen=True, slots=True)
class Abridged(Source):
    omitted: Omitted = field(repr=False, compare=False)

    def gaps(self) -> Iterator[tuple[int, int]]:
        """Where characters are left out, and how many."""
        for match, literal in _marks(self.text, self.omitted):
            yield match.start(), 2 * literal.type.bytes - 2 * _MARGIN - len(match[0])


def abridge(name: str, chunks: Iterable[str]) -> Abridged:
    kept: list[str] = []
    omitted: dict[str, Literal] = {}
    rest, text, at = iter(chunks), "", 0
    while True:
        if match := _BEFORE_RUN.search(text, at):
            kept.append(text[at : match.end()])
            head = text[match.end() : match.end() + _MARGIN]
            data, tail, text, at = _decode_run(text, match.end(), rest)
            literal = Literal(TensorType(data.shape, DType.ui8), data)
            kept.append(stand_in(literal, omitted, head, tail))
        elif (chunk := next(rest, None)) is None:
            return Abridged(name, "".join([*kept, text[at:]]), omitted)
        else:
            settled = max(at, len(text) - _REACH)
            kept.append(text[at:settled])
            text, at = text[settled:] + chunk, 0


def _decode_run(text: str, at: int, rest: Iterator[str]) -> tuple[Array, str, str, int]:
    """Its bytes, its last digits, and the chunk and the position at which it ends."""
    data, tail = bytearray(), ""
    while True:
        quote = text.find('"', at)
        stop = len(text) if quote < 0 else quote
        try:
            part = binascii.unhexlify(text[at : stop - (stop - at) % 2])
        except ValueError:  # left for the reader, which knows what to say and where
            stop = at + len(_RUN.findall(text, at, stop)[0])
            part = binascii.unhexlify(text[at : stop - (stop - at) % 2])
        data += part
        end = at + 2 * len(part)
        tail = (tail + text[max(at, end - _MARGIN) : end])[-_MARGIN:]
        if stop < len(text) or (chunk := next(rest, None)) is None:
            return np.frombuffer(data, np.uint8), tail, text, end
        text, at = text[end:] + chunk, 0


def stand_in(literal: Literal, omitted: dict[str, Literal], head: str = "", tail: str = "") -> str:
    """For the digits of `literal`, which is entered in `omitted`."""
    mark = f"{_TAG}{literal.type.bytes:016x}{literal.digest.hex()}"
    omitted[mark] = literal
    return head.ljust(_MARGIN, "0") + mark + tail.ljust(_MARGIN, "0")


def bytes_behind(digits: str, omitted: Omitted) -> Array:
    """Those that the digits spell, or stand for."""
    if literal := omitted.get(digits[_MARGIN:-_MARGIN]):
        return _bytes(literal)
    return np.frombuffer(bytes.fromhex("".join(restored(digits, omitted))), np.uint8)


def digest_behind(digits: str, omitted: Omitted) -> bytes | None:
    """The digest of the bytes that a stand-in stands for. None for other digits."""
    literal = omitted.get(digits[_MARGIN:-_MARGIN])
    return literal.digest if literal else None


def mentioned(texts: Iterable[str], omitted: Omitted) -> Omitted:
    return {match[0]: literal for text in texts for match, literal in _marks(text, omitted)}


def restored(text: str, omitted: Omitted) -> Iterator[str]:
    """In chunks."""
    at = 0
    for match, literal in _marks(text, omitted):
        yield text[at : match.start() - _MARGIN]
        yield from _digits(_bytes(literal))
        at = match.end() + _MARGIN
    yield text[at:]


def _marks(text: str, omitted: Omitted) -> Iterator[tuple[re.Match[str], Literal]]:
    for match in _MARK.finditer(text) if omitted else ():
        if literal := omitted.get(match[0]):
            yield match, literal


def _bytes(literal: Literal) -> Array:
    return np.ascontiguousarray(literal.array()).reshape(-1).view(np.uint8)


def _digits(data: Array) -> Iterator[str]:
    for at in range(0, len(data), _ENCODED_AT_ONCE):
        yield binascii.hexlify(data[at : at + _ENCODED_AT_ONCE].data).upper().decode()
