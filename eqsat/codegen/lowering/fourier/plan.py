"""The radices of a transform, and the tables that its kernel reads."""

from __future__ import annotations

import math

import numpy as np

from eqsat.ir.types import Array, Ints

LARGEST_UNROLLED_RADIX = 13
LARGEST_RADIX = 127  # above it, Bluestein's algorithm takes fewer operations


def prime_factors(n: int) -> list[int]:
    """In ascending order."""
    factors, divisor = [], 2
    while divisor * divisor <= n:
        if n % divisor:
            divisor += 1
        else:
            factors.append(divisor)
            n //= divisor
    return factors + [n] * (n > 1)


def has_small_factors(n: int) -> bool:
    """Whether no prime above the largest radix divides n. It takes no factoring."""
    return n < 2 or pow(math.factorial(LARGEST_RADIX), n.bit_length(), n) == 0


def radices_of(n: int) -> Ints:
    """The radix of each pass. An eight fits the registers only last, where it has no twiddles."""
    primes = prime_factors(n)
    twos = primes.count(2)
    last = [] if twos % 2 == 0 else [2] if twos == 1 else [8]
    return (*primes[twos:][::-1], *[4] * (twos // 2 - (last == [8])), *last)


def roots(exponents: Array, n: int) -> Array:
    """exp(-2 pi i k / n) for each k. Quarter turns are split off, so no angle exceeds pi / 4."""
    quarters, rest = np.divmod(4 * exponents + n // 2, n)
    rotations: Array = np.array([1, -1j, -1, 1j])[quarters & 3]
    return rotations * np.exp((rest - n // 2) * (-0.5j * np.pi / n))


def half_weights(n: int, count: int, is_inverse: bool) -> Array:
    """The a[k] that relate the spectrum X of n reals to that of their n / 2 pairs, Z.

    With Z*[k] = conj Z[n / 2 - k], X = Z* + a (Z - Z*). The inverse is the same with conj a.
    """
    weights: Array = (1 - 1j * roots(np.arange(count), n)) / 2
    return weights.conj() if is_inverse else weights


def table_entries(radix: int, span: int) -> int:
    """How many of `twiddle_table`'s numbers belong to one pass."""
    return (radix - 1) * span + (radix > LARGEST_UNROLLED_RADIX) * (radix // 2) ** 2


def twiddle_table(radices: Ints, kind: str) -> Array:
    """Complex numbers: a real transform's weights, and then those of each pass.

    A pass has its twiddle factors, and then the DFT matrix of a radix that is not unrolled.
    """
    n = math.prod(radices)
    pieces = [] if kind == "FFT" else [half_weights(2 * n, n // 2 + 1, kind == "IRFFT")]
    for radix in radices:
        pieces.append(roots(np.outer(np.arange(n // radix), np.arange(1, radix)).ravel(), n))
        if radix > LARGEST_UNROLLED_RADIX:
            half = np.arange(1, radix // 2 + 1)
            pieces.append(roots(np.outer(half, half).ravel(), radix))
        n //= radix
    return np.concatenate(pieces)


def place_table(radices: Ints, is_inverse: bool) -> Array:
    """Where the passes leave each result: at its digit reversal. One spare place follows.

    Result k of an inverse transform is result -k of the forward one.
    """
    n = math.prod(radices)
    places = np.arange(n).reshape(radices).T.ravel()
    return np.append(places[-np.arange(n)] if is_inverse else places, n)
