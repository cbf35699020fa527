"""Ops that stand for a whole algorithm. They stay whole, so that other compilers see them."""

from __future__ import annotations

from eqsat.errors import Error
from eqsat.ir.ops.definition import Op, Trait, element_type, integer, integers, one_of
from eqsat.ir.types import DType, Ints, Kind, TensorType, TupleType

_STATE_WORDS = {"THREE_FRY": (2,), "PHILOX": (2, 3), "DEFAULT": (2, 3)}


def _fft(x: TensorType, kind: str, length: Ints) -> TensorType:
    """Over the last axes. RFFT keeps, and IRFFT takes, half of the last axis of the spectrum."""
    if not 1 <= len(length) <= min(3, x.rank) or min(length) < 0:
        raise Error(f"length {list(length)} does not fit {x}")
    batch = x.shape[: -len(length)]
    spectrum = TensorType(batch + length, x.dtype.complex)
    signal = spectrum
    if kind in ("RFFT", "IRFFT"):
        signal = spectrum.with_dtype(x.dtype.real)
        spectrum = spectrum.with_shape((*signal.shape[:-1], length[-1] and length[-1] // 2 + 1))
    source, result = (signal, spectrum) if kind in ("FFT", "RFFT") else (spectrum, signal)
    if x != source:
        raise Error(f"{kind} of length {list(length)} takes {source}, got {x}")
    return result


def _top_k(x: TensorType, k: int) -> TupleType:
    """The largest along the last axis, in the total order, and their indices; ties keep theirs."""
    if not x.rank or not 0 <= k <= x.shape[-1] or x.dtype.is_complex:
        raise Error(f"cannot take the {k} largest of {x}")
    values = x.with_shape((*x.shape[:-1], k))
    return TupleType((values, values.with_dtype(DType.i32)))


def _random_bits(state: TensorType, algorithm: str, shape: Ints, dtype: DType) -> TupleType:
    """The new state and the bits."""
    states = [TensorType((words,), DType.ui64) for words in _STATE_WORDS[algorithm]]
    if state not in states:
        raise Error(f"the state of {algorithm} must be {' or '.join(map(str, states))}")
    if dtype.kind not in Kind.INTEGER | Kind.FLOAT:
        raise Error(f"cannot make random {dtype}")
    return TupleType((state, TensorType(shape, dtype)))


OPS = [
    Op(
        "fft",
        "stablehlo.fft",
        1,
        _fft,
        (one_of("kind", ("FFT", "IFFT", "RFFT", "IRFFT")), integers("length")),
    ),
    Op("top_k", "chlo.top_k", 1, _top_k, (integer("k"),), results=2),
    Op(
        "random_bits",
        "stablehlo.rng_bit_generator",
        1,
        _random_bits,
        (one_of("algorithm", tuple(_STATE_WORDS)), integers("shape"), element_type("dtype")),
        Trait.STRUCTURAL,
    ),
]
