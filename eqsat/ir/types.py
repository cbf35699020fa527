"""Element types, tensor types, and the tuple type of an op with several results."""

from __future__ import annotations

import importlib
import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from enum import Enum, Flag, auto
from functools import cache, cached_property
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

from eqsat.errors import Error, TooLarge

Array: TypeAlias = npt.NDArray[Any]
Ints: TypeAlias = tuple[int, ...]

MAX_RANK = 32
_HASHED_PARTS = 4
MAX_ELEMENTS = 1 << 56  # keeps every byte offset well inside an i64

_is_rank_limited = ContextVar("is_rank_limited", default=True)


@contextmanager
def any_rank() -> Iterator[None]:
    """Lifts MAX_RANK, which limits programs, for the axes that lowering adds to their tensors."""
    token = _is_rank_limited.set(False)
    try:
        yield
    finally:
        _is_rank_limited.reset(token)


class Kind(Flag):
    BOOL = auto()
    SIGNED = auto()
    UNSIGNED = auto()
    FLOAT = auto()
    COMPLEX = auto()
    INTEGER = SIGNED | UNSIGNED
    INEXACT = FLOAT | COMPLEX
    NUMBER = INTEGER | INEXACT
    BITS = BOOL | INTEGER
    ANY = BOOL | NUMBER


class DType(Enum):
    """An element type. `str` gives MLIR's spelling."""

    i1 = (Kind.BOOL, "bool", 1)
    i8 = (Kind.SIGNED, "int8", 8)
    i16 = (Kind.SIGNED, "int16", 16)
    i32 = (Kind.SIGNED, "int32", 32)
    i64 = (Kind.SIGNED, "int64", 64)
    ui8 = (Kind.UNSIGNED, "uint8", 8)
    ui16 = (Kind.UNSIGNED, "uint16", 16)
    ui32 = (Kind.UNSIGNED, "uint32", 32)
    ui64 = (Kind.UNSIGNED, "uint64", 64)
    f16 = (Kind.FLOAT, "float16", 16)
    bf16 = (Kind.FLOAT, "bfloat16", 16)
    f32 = (Kind.FLOAT, "float32", 32)
    f64 = (Kind.FLOAT, "float64", 64)
    complex64 = (Kind.COMPLEX, "complex64", 64)
    complex128 = (Kind.COMPLEX, "complex128", 128)

    def __init__(self, kind: Kind, numpy_name: str, bits: int) -> None:
        self.kind = kind
        self.numpy_name = numpy_name
        self.bits = bits
        self.bytes = max(1, bits // 8)
        self.is_float = kind is Kind.FLOAT
        self.is_half = self.is_float and self.bits == 16
        self.is_complex = kind is Kind.COMPLEX
        self.is_signed = kind is Kind.SIGNED

    @staticmethod
    def of(array: Array) -> DType:
        return _from_numpy(array.dtype)

    @cached_property
    def numpy(self) -> np.dtype[Any]:
        if self is DType.bf16:
            importlib.import_module("ml_dtypes")  # which defines it, and takes long to import
        return np.dtype(self.numpy_name)

    @property
    def exponent_bits(self) -> int:
        """The width of a float type's exponent."""
        return {DType.f16: 5, DType.f64: 11}.get(self, 8)

    @property
    def fraction_bits(self) -> int:
        return self.bits - 1 - self.exponent_bits

    @property
    def real(self) -> DType:
        """The type of a complex number's parts. Any other type is its own."""
        return DType[f"f{self.bits // 2}"] if self.is_complex else self

    @property
    def complex(self) -> DType:
        if self.real not in (DType.f32, DType.f64):
            raise Error(f"there is no complex type of {self}")
        return DType[f"complex{2 * self.real.bits}"]

    @property
    def accumulator(self) -> DType:
        """The type in which arithmetic on this one is done."""
        return DType.f32 if self.is_half else self

    __hash__ = object.__hash__  # Enum's own is Python code, and types are hashed all the time

    def __repr__(self) -> str:
        return self.name

    def __str__(self) -> str:
        return f"complex<{self.real}>" if self.is_complex else self.name


@cache
def _from_numpy(numpy: np.dtype[Any]) -> DType:
    return next(dtype for dtype in DType if dtype.numpy_name == numpy.name)


@dataclass(frozen=True, slots=True)
class TensorType:
    shape: Ints
    dtype: DType
    # Derived once, since every pass asks for them. The hash is the same in every process.
    size: int = field(init=False, compare=False)
    _hash: int = field(init=False, compare=False)

    def __post_init__(self) -> None:
        if len(self.shape) > MAX_RANK and _is_rank_limited.get():
            raise TooLarge(f"a tensor of rank {len(self.shape)} is beyond the limit of {MAX_RANK}")
        if any(extent < 0 for extent in self.shape):
            raise Error(f"shape {list(self.shape)} has a negative extent")
        if math.prod(filter(None, self.shape)) > MAX_ELEMENTS:
            raise TooLarge(f"shape {list(self.shape)} is beyond the limit of 2^56 elements")
        object.__setattr__(self, "size", math.prod(self.shape))
        object.__setattr__(self, "_hash", hash((self.shape, self.dtype.bits, self.dtype.is_float)))

    def __hash__(self) -> int:
        return self._hash

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def bytes(self) -> int:
        return self.size * self.dtype.bytes

    def with_shape(self, shape: Ints) -> TensorType:
        return TensorType(shape, self.dtype)

    def with_dtype(self, dtype: DType) -> TensorType:
        return TensorType(self.shape, dtype)

    def __repr__(self) -> str:
        return f"tensor<{''.join(f'{extent}x' for extent in self.shape)}{self.dtype}>"


@dataclass(frozen=True, slots=True)
class OpaqueType(TensorType):
    """A type that eqsat only carries, such as a token or a tensor of f8.

    To whatever counts memory it is an empty tensor. No op that computes accepts it.
    """

    text: str

    @staticmethod
    def spelled(text: str) -> OpaqueType:
        return OpaqueType((0,), DType.ui8, text)

    def __repr__(self) -> str:
        return self.text


@dataclass(frozen=True, slots=True)
class TupleType:
    """The results of one op, which only `project` may read."""

    parts: tuple[TensorType, ...]

    def __hash__(self) -> int:
        """In constant time, since each projection of a wide loop's state hashes it."""
        return hash((len(self.parts), self.parts[:_HASHED_PARTS]))

    def __repr__(self) -> str:
        return f"({', '.join(map(str, self.parts))})"


Type: TypeAlias = TensorType | TupleType


def as_tensor(type: Type) -> TensorType:
    if isinstance(type, TupleType):
        raise Error(f"expected one tensor, got {type}")
    return type


def parts_of(type: Type) -> tuple[TensorType, ...]:
    return type.parts if isinstance(type, TupleType) else (type,)
