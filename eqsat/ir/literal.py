"""Constant tensors, compared by their bits."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Sequence
from weakref import WeakValueDictionary

import numpy as np

from eqsat.ir.types import Array, TensorType

_LARGE_BYTES = 1 << 14
_MOST_STEPS = 8  # of the computation that rematerializes a derived constant
_COMPARED_AT_ONCE = 1 << 14
# Equal large constants share their memory, however they were made.
_SHARED: WeakValueDictionary[tuple[TensorType, bytes], Array] = WeakValueDictionary()
# The digests of large derived constants, by their recipes: each is computed and hashed only once.
_DERIVED_DIGESTS: dict[str, bytes] = {}
_MOST_DERIVED_DIGESTS = 1 << 13


class Literal:
    """A constant. A splat stores one element, of rank 0, whatever its shape.

    Equality is of bits, so 0.0 and -0.0 differ and a NaN equals itself.
    """

    __slots__ = ("_held", "_steps", "digest", "is_splat", "type")

    def __init__(
        self, type: TensorType, data: Array | np.generic | complex, digest: bytes | None = None
    ) -> None:
        """Takes ownership of `data`, which is not copied and must not change afterwards.

        `digest` is that of another literal with the same bytes, and saves hashing them again.
        """
        array = np.asarray(data, type.dtype.numpy, order="C")
        assert array.shape in ((), type.shape)
        if type.size == 0:
            array = np.zeros((), array.dtype)
        elif array.size == 1 or _is_uniform(array):
            array = np.array(array.flat[0])
        array.flags.writeable = False
        self.type = type
        self.is_splat = array.ndim == 0
        if digest is None or self.is_splat:
            digest = _digest(array.reshape(-1).view(np.uint8).data)
        self.digest = digest
        if array.nbytes > _LARGE_BYTES:
            array = _SHARED.setdefault((type, self.digest), array)
        self._held: Array | Callable[[], Array] = array
        self._steps = 0

    @staticmethod
    def identified(type: TensorType, digest: bytes, held: Array | Callable[[], Array]) -> Literal:
        """A constant whose digest is known, so that its data is not touched until it is read."""
        literal = Literal.__new__(Literal)
        literal.type, literal.digest, literal._held, literal._steps = type, digest, held, 0
        literal.is_splat = isinstance(held, np.ndarray) and held.ndim == 0
        return literal

    @staticmethod
    def deferred(type: TensorType, compute: Callable[[], Array], recipe: object) -> Literal:
        """A constant that is computed when it is read, and identified by the `repr` of `recipe`.

        It equals only those of the same recipe, so it is for the backend and not for rules.
        """
        return Literal.identified(type, _digest(f"deferred {recipe!r}".encode()), compute)

    @staticmethod
    def derived(
        type: TensorType,
        compute: Callable[[], Array],
        sources: Sequence[Literal] = (),
        operation: object = None,
    ) -> Literal:
        """A constant that, if large, is not stored but recomputed whenever it is read.

        So the many forms that rules give a weight take no memory until one is compiled or printed.
        The `repr` of `operation`, if there is one, must determine the result from `sources`.
        """
        steps = 1 + sum(source._steps for source in sources)
        if type.bytes <= _LARGE_BYTES or steps > _MOST_STEPS:
            return Literal(type, compute())
        recipe = repr((operation, sources, type))
        if (digest := _DERIVED_DIGESTS.get(recipe)) is None:
            if (computed := Literal(type, compute())).is_splat:
                return computed
            digest = computed.digest
            if len(_DERIVED_DIGESTS) >= _MOST_DERIVED_DIGESTS:
                _DERIVED_DIGESTS.clear()
            if operation is not None:
                _DERIVED_DIGESTS[recipe] = digest
        literal = Literal.identified(type, digest, compute)
        literal._steps = steps
        return literal

    @property
    def data(self) -> Array:
        if isinstance(self._held, np.ndarray):
            return self._held
        if (shared := _SHARED.get((self.type, self.digest))) is not None:
            return shared
        array = np.asarray(self._held(), self.type.dtype.numpy, order="C")
        array.flags.writeable = False
        return _SHARED.setdefault((self.type, self.digest), array)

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


def _digest(data: bytes | memoryview) -> bytes:
    return hashlib.sha256(data).digest()[:20]


def _is_uniform(array: Array) -> bool:
    word = min(array.itemsize, 8)
    bits = array.reshape(-1).view(f"u{word}").reshape(-1, array.itemsize // word)
    starts = range(0, len(bits), _COMPARED_AT_ONCE)
    return all((bits[at : at + _COMPARED_AT_ONCE] == bits[0]).all() for at in starts)
