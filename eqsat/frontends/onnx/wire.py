"""Takes the weights out of a model as its bytes stream in, from protobuf's wire format.

That needs neither the `onnx` package, which is slow to import, nor the two further copies that
parsing the whole model would make.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from eqsat.errors import Error
from eqsat.ir.building.constants import LARGEST_SMALL_CONSTANT
from eqsat.ir.literal import Literal
from eqsat.ir.types import MAX_RANK, Array, DType, TensorType
from eqsat.text import MAX_FILE_BYTES

_VARINT, _DELIMITED = 0, 2
_FIXED_BYTES = {1: 8, 5: 4}
# Tags: a field's number in onnx.proto, and its wire type.
_GRAPH = 7 << 3 | _DELIMITED  # of ModelProto
_INITIALIZER = 5 << 3 | _DELIMITED  # of GraphProto
_DIM, _PACKED_DIMS = 1 << 3 | _VARINT, 1 << 3 | _DELIMITED  # of TensorProto, as are the rest
_DATA_TYPE, _DATA_LOCATION = 2 << 3 | _VARINT, 14 << 3 | _VARINT
_NAME, _RAW_DATA = 8 << 3 | _DELIMITED, 9 << 3 | _DELIMITED
_DOCUMENTATION = 12 << 3 | _DELIMITED
# The element types whose raw data is already laid out as NumPy's.
_DTYPES = {
    1: DType.f32, 2: DType.ui8, 3: DType.i8, 4: DType.ui16, 5: DType.i16, 6: DType.i32,
    7: DType.i64, 10: DType.f16, 11: DType.f64, 12: DType.ui32, 13: DType.ui64,
    14: DType.complex64, 15: DType.complex128, 16: DType.bf16,
}  # fmt: skip
_DAMAGED = "the ONNX model is damaged or cut off"

_Field = tuple[int, Any]  # a tag, and an integer or bytes


def split_weights(chunks: Iterable[bytes]) -> tuple[bytes, dict[str, Literal]]:
    """The model with no data in its graph's large initializers, and that data by their names."""
    stream, weights = _Stream(chunks), {}

    def initializer(length: int) -> bytes:
        fields = list(stream.fields(length, _RAW_DATA, stream.array))
        if weight := _weight(fields):
            weights[weight[0]] = weight[1]
            fields = [field for field in fields if field[0] != _RAW_DATA]
        return _encoded(fields)

    def graph(length: int) -> bytes:
        return _encoded(stream.fields(length, _INITIALIZER, initializer))

    return _encoded(stream.fields(None, _GRAPH, graph)), weights


def _weight(fields: list[_Field]) -> tuple[str, Literal] | None:
    """None for a tensor that is small, or in any way unusual."""
    last = dict(fields)
    usual = {_DIM, _PACKED_DIMS, _DATA_TYPE, _DATA_LOCATION, _NAME, _RAW_DATA, _DOCUMENTATION}
    if not {_NAME, _RAW_DATA} <= last.keys() <= usual or last.get(_DATA_LOCATION):
        return None
    shape = []
    for tag, value in fields:
        if tag == _DIM:
            shape.append(value)
        elif tag == _PACKED_DIMS:
            packed = _Stream([value])
            while packed.has_more():
                shape.append(packed.varint())
    dtype, data = _DTYPES.get(last.get(_DATA_TYPE, 0)), last[_RAW_DATA]
    if dtype is None or len(shape) > MAX_RANK or not last[_NAME].isascii():
        return None
    if not LARGEST_SMALL_CONSTANT < math.prod(shape) == len(data) / dtype.bytes:
        return None
    type = TensorType(tuple(shape), dtype)
    return last[_NAME].decode(), Literal(type, data.view(dtype.numpy).reshape(shape))


def _encoded(fields: Iterable[_Field]) -> bytes:
    parts = []
    for tag, value in fields:
        parts.append(_varint(tag))
        if tag & 7 == _DELIMITED:
            parts.append(_varint(len(value)))
        parts.append(_varint(value) if tag & 7 == _VARINT else value)
    return b"".join(parts)


def _varint(number: int) -> bytes:
    digits = bytearray()
    while number > 0x7F:
        digits.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*digits, number])


class _Stream:
    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks = filter(None, chunks)
        self._rest = memoryview(b"")  # of the current chunk
        self._position = 0

    def fields(
        self, length: int | None, special: int, read: Callable[[int], object]
    ) -> Iterator[_Field]:
        """The fields of the next `length` bytes, or of all. `read` consumes those of one tag."""
        end = MAX_FILE_BYTES if length is None else self._position + length
        while self.has_more() if length is None else self._position < end:
            tag = self.varint()
            if tag & 7 == _VARINT:
                yield tag, self.varint()
                continue
            size = self.varint() if tag & 7 == _DELIMITED else _FIXED_BYTES.get(tag & 7)
            if size is None or self._position + size > end:
                raise Error(_DAMAGED)
            yield tag, read(size) if tag == special else b"".join(self._pieces(size))
        if self._position > end:
            raise Error(_DAMAGED)

    def has_more(self) -> bool:
        self._rest = self._rest or memoryview(next(self._chunks, b""))
        return bool(self._rest)

    def varint(self) -> int:
        number = 0
        for shift in range(0, 70, 7):
            (piece,) = self._pieces(1)
            number |= (piece[0] & 0x7F) << shift
            if piece[0] < 0x80:
                return number
        raise Error(_DAMAGED)

    def array(self, size: int) -> Array:
        array, done = np.empty(size, np.uint8), 0
        for piece in self._pieces(size):
            array.data[done : done + len(piece)] = piece
            done += len(piece)
        return array

    def _pieces(self, size: int) -> Iterator[memoryview]:
        self._position += size
        while size:
            if not self.has_more():
                raise Error(_DAMAGED)
            piece, self._rest = self._rest[:size], self._rest[size:]
            size -= len(piece)
            yield piece
