"""Element types and stored tensors, whether in the model or in files beside it."""

from __future__ import annotations

import os
from pathlib import Path

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from eqsat.errors import Error
from eqsat.ir.literal import Literal
from eqsat.ir.types import Array, DType, TensorType

CODES = {dtype: helper.np_dtype_to_tensor_dtype(dtype.numpy) for dtype in DType}
_DTYPES: dict[int, DType] = {code: dtype for dtype, code in CODES.items()}
# Integers of less than a byte, which the IR lacks: their bits, and the type that holds them.
PACKED: dict[int, tuple[int, DType]] = {
    TensorProto.INT4: (4, DType.i8),
    TensorProto.UINT4: (4, DType.ui8),
    TensorProto.INT2: (2, DType.i8),
    TensorProto.UINT2: (2, DType.ui8),
}


def type_name(code: int) -> str:
    known = code in TensorProto.DataType.values()
    return str(TensorProto.DataType.Name(code)).lower() if known else str(code)


def element_type(code: int) -> DType:
    if code not in _DTYPES:
        raise Error(f"the element type {type_name(code)} is not supported")
    return _DTYPES[code]


def read_tensor(tensor: TensorProto, model_path: Path | None) -> Literal:
    type = TensorType(tuple(tensor.dims), element_type(tensor.data_type))
    try:
        if tensor.data_location == TensorProto.EXTERNAL:
            return Literal(type, _external_data(tensor, type, model_path).reshape(type.shape))
        return Literal(type, numpy_helper.to_array(tensor))
    except (ValueError, TypeError):
        raise Error(f"the data is damaged: it is not that of a {type}") from None


def read_unpacked(tensor: TensorProto, model_path: Path | None) -> Literal:
    """A tensor of a `PACKED` type, with a byte for each element."""
    bits, dtype = PACKED[tensor.data_type]
    type = TensorType(tuple(tensor.dims), dtype)
    try:
        if tensor.data_location == TensorProto.EXTERNAL:
            packed = TensorType((-(-type.size * bits // 8),), DType.ui8)
            data = _external_data(tensor, packed, model_path).tobytes()
            tensor = TensorProto(dims=tensor.dims, data_type=tensor.data_type, raw_data=data)
        return Literal(type, numpy_helper.to_array(tensor).astype(dtype.numpy))
    except (ValueError, TypeError):
        raise Error(f"the data is damaged: it is not that of {type.size} elements") from None


def _external_data(tensor: TensorProto, type: TensorType, model_path: Path | None) -> Array:
    entries = {entry.key: entry.value for entry in tensor.external_data}
    location = entries.get("location", "")
    if model_path is None:
        raise Error(f"the data is in {location!r}, so the model must be read from its file")
    # A download cache links both the model and its data to another folder.
    folders = os.path.realpath(model_path.parent), os.path.dirname(os.path.realpath(model_path))
    path = Path(os.path.realpath(model_path.parent / location))
    if not any(map(path.is_relative_to, folders)):
        raise Error(f"the data is in {location!r}, which is outside the model's folder")
    offset, length = int(entries.get("offset", 0)), int(entries.get("length", type.bytes))
    if offset < 0 or length != type.bytes:
        raise ValueError
    try:
        if not path.is_file():
            raise Error(f"the data is in {location!r}, but there is no such file")
        if path.stat().st_size < offset + length:
            raise Error(f"the data is in {location!r}, which is cut off")
        return np.fromfile(path, type.dtype.numpy, type.size, offset=offset)
    except OSError as error:
        raise Error(f"the data is in {location!r}: {error.strerror}") from None
