"""Constant tensors, compared by their bits."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterable
from weakref import WeakValueDictionary

import numpy as np

from eqsat.ir.types import Array, TensorType

_LARGE_BYTES = 1 << 14
_MOST_STEPS = 8  # of the computation that rematerializes a derived constant
_COMPARED_AT_ONCE = 1 << 14
# Equal large constants share their memory, however they were made.
_SHARED: WeakValueDictionary[tuple[TensorType, bytes], Array] = WeakValueDictionary()


class Literal:
    """A constant. A splat stores one element, of rank 0, whatever its shape.

    Equality is of bits, so 0.0 and -0.0 differ and a NaN equals itself.
    """

    __slots__ = ("_held", "_steps", "digest", "is_splat", "type")

    def __init__(self, type: TensorType, data: Array | np.generic | complex) -> None:
        """Takes ownership of `data`, which is not copied and must not change afterwards."""
        array = np.asarray(data, type.dtype.numpy, order="C")
        assert array.shape in ((), type.shape)
        if type.size == 0:
            array = np.zeros((), array.dtype)
        elif array.size == 1 or _is_uniform(array):
            array = np.array(array.flat[0])
        array.flags.writeable = False
        self.type = type
        self.is_splat = array.ndim == 0
        self.digest = hashlib.sha256(array.reshape(-1).view(np.uint8).data).digest()[:20]
        if array.nbytes > _LARGE_BYTES:
            array = _SHARED.setdefault((type, self.digest), array)
        self._held: Array | Callable[[], Array] = array
        self._steps = 0

    @staticmethod
    def derived(
        type: TensorType, compute: Callable[[], Array], sources: Iterable[Literal] = ()
    ) -> Literal:
        """A constant that, if large, is not stored but recomputed whenever it is read.

        So the many forms that rules give a weight take no memory until one is compiled or printed.
        """
        literal = Literal(type, compute())
        steps = 1 + sum(source._steps for source in sources)
        if literal.data.nbytes > _LARGE_BYTES and steps <= _MOST_STEPS:
            literal._held, literal._steps = compute, steps
        return literal

    @property
    def data(self) -> Array:
        if isinstance(self._held, np.ndarray):
            return self._held
        array = np.asarray(self._held(), self.type.dtype.numpy, order="C")
        array.flags.writeable = False
        return array

    @property
    def stored(self) -> int:
        """The number of elements in `data`."""
        return 1 if self.is_splat else self.type.size

    def array(self) -> Array:
        """A read-only view of the full shape, which takes no memory for a splat."""
        return np.broadcast_to(self.data, self.type.shape)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Literal) and (self.type, self.digest) == (other.type, other.digest)

    def __hash__(self) -> int:
        return hash((self.type, self.digest))

    def __repr__(self) -> str:
        return f"Literal({self.type}, {self.digest.hex()})"


def _is_uniform(array: Array) -> bool:
    word = min(array.itemsize, 8)
    bits = array.reshape(-1).view(f"u{word}").reshape(-1, array.itemsize // word)
    starts = range(0, len(bits), _COMPARED_AT_ONCE)
    return all((bits[at : at + _COMPARED_AT_ONCE] == bits[0]).all() for at in starts)
