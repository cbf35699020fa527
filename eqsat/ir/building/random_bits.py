"""`random_bits` in integer ops, with the state and the order of words that XLA has.

Both generators are those of Salmon et al., "Parallel random numbers: as easy as 1, 2, 3".
"""

from __future__ import annotations

import math

from eqsat.ir.building.tensor import Tensor, stack
from eqsat.ir.types import DType, Ints

_ROTATIONS = (13, 15, 26, 6), (17, 29, 16, 24)
_PARITY = 0x1BD11BDA
_MULTIPLIERS = 0xD2511F53, 0xCD9E8D57
_KEY_STEPS = 0x9E3779B9, 0xBB67AE85


def random_bits(state: Tensor, algorithm: str, shape: Ints, dtype: DType) -> list[Tensor]:
    generate = _threefry if algorithm == "THREE_FRY" else _philox
    counter, words = generate(state, shape, dtype.bits == 64)
    bits = words.convert(DType[f"ui{dtype.bits}"]).op("bitcast", dtype=dtype)
    return [stack([state.at(0, 0), *counter][: state.shape[0]], 0), bits]


def _halves(x: Tensor) -> list[Tensor]:
    return [x.convert(DType.ui32), (x >> 32).convert(DType.ui32)]


def _joined(low: Tensor, high: Tensor) -> Tensor:
    return low.convert(DType.ui64) | high.convert(DType.ui64) << 32


def _counters(first: Tensor, number: int) -> Tensor:
    return first.full(0, (number,)).iota(0, DType.ui64) + first


def _threefry(state: Tensor, shape: Ints, wide: bool) -> tuple[list[Tensor], Tensor]:
    """A counter gives two words: one wide element, or neighbours along one axis."""
    extents = list(shape or (1,))
    even = [axis for axis, extent in enumerate(extents) if extent % 2 == 0]
    axis = even[0] if even else extents.index(max(extents))
    length = extents[axis]
    extents[axis] = length if wide else (length + 1) // 2
    counter, number = state.at(0, 1), math.prod(extents)

    keys = _halves(state.at(0, 0))
    keys.append(keys[0] ^ keys[1] ^ _PARITY)
    x, y = _halves(_counters(counter, number).reshape(*extents))
    x, y = x + keys[0], y + keys[1]
    for group in range(1, 6):
        for rotation in _ROTATIONS[(group - 1) % 2]:
            x += y
            y = (y << rotation | y >> 32 - rotation) ^ x
        x, y = x + keys[group % 3], y + (keys[(group + 1) % 3] + group)

    if wide:
        return [counter + number], _joined(x, y).reshape(*shape)
    extents[axis] *= 2
    words = stack([x, y], axis + 1).reshape(*extents).slice(axis, 0, length)
    return [counter + number], words.reshape(*shape)


def _philox(state: Tensor, shape: Ints, wide: bool) -> tuple[list[Tensor], Tensor]:
    """A counter of 128 bits gives four words. In a short state the key is its high half too."""
    size, each = math.prod(shape), 2 if wide else 4
    number = -(-size // each)
    low, high = state.at(0, 1), state.at(0, 2 if state.shape == (3,) else 0)

    def with_carry(lows: Tensor) -> list[Tensor]:
        return [lows, (lows < low).convert(DType.ui64) + high]

    keys = _halves(state.at(0, 0))
    words = [word for half in with_carry(_counters(low, number)) for word in _halves(half)]
    for _ in range(10):
        (low0, high0), (low2, high2) = (
            _halves(word.convert(DType.ui64) * multiplier)
            for word, multiplier in zip(words[::2], _MULTIPLIERS, strict=True)
        )
        words = [high2 ^ words[1] ^ keys[0], low2, high0 ^ words[3] ^ keys[1], low0]
        keys = [key + step for key, step in zip(keys, _KEY_STEPS, strict=True)]
    if wide:
        words = [_joined(*words[:2]), _joined(*words[2:])]
    flat = stack(words, 1).reshape(number * each).slice(0, 0, size)
    return with_carry(low + number), flat.reshape(*shape)
