"""The radices of a transform, and the tables that its kernel reads."""

from __future__ import annotations

import math
from typing import NamedTuple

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
    rotations *= np.exp((rest - n // 2) * (-0.5j * np.pi / n))
    return rotations


def half_weights(n: int, count: int, is_inverse: bool) -> Array:
    """The a[k] that relate the spectrum X of n reals to that of their n / 2 pairs, Z.

    With Z*[k] = conj Z[n / 2 - k], X = Z* + a (Z - Z*). The inverse is the same with conj a.
    """
    weights: Array = (1 - 1j * roots(np.arange(count), n)) / 2
    return weights.conj() if is_inverse else weights


def table_entries(radix: int, span: int) -> int:
    """How many of a transform's factors belong to one pass."""
    return (radix - 1) * span + (radix > LARGEST_UNROLLED_RADIX) * (radix // 2) ** 2


def pass_entries(n: int) -> int:
    """How many belong to all passes."""
    radices = radices_of(n)
    return sum(table_entries(r, math.prod(radices[k + 1 :])) for k, r in enumerate(radices))


def padded_length(n: int) -> int:
    """Of the circular convolution by which Bluestein's algorithm transforms n elements."""
    return min(odd << ((2 * n - 2) // odd).bit_length() for odd in (1, 3, 5))


def chirp(n: int, is_inverse: bool) -> Array:
    return roots(np.arange(n) ** 2 % (2 * n) * (-1) ** is_inverse, 2 * n)


def chirp_response(chirp: Array) -> Array:
    """The spectrum of that convolution's kernel, with the scale of the inverse transform."""
    size = padded_length(chirp.size)
    kernel = np.concatenate([chirp, np.zeros(size - 2 * chirp.size + 1), chirp[:0:-1]])
    return np.fft.fft(kernel.conj()) / size


class Transform(NamedTuple):
    """What one kernel does to each member of its batch.

    The kinds are those of the `fft` op, HALF for the first half of the spectrum of an odd number of
    reals, and CHIRP and ICHIRP for Bluestein's convolution.
    """

    kind: str
    length: int  # of the complex FFT within it, in which two reals are one element
    results: int  # how many of them are kept

    @property
    def operations(self) -> float:
        return 5 * self.length * math.log2(self.length) * (1 + self.kind.endswith("CHIRP"))

    def factors(self) -> Array:
        """Complex numbers: those of each pass, and then those that the kind itself needs.

        A pass has its twiddle factors, and then the DFT matrix of a radix that is not unrolled.
        """
        n, is_inverse, pieces = self.length, self.kind.startswith("I"), []
        for radix in radices_of(n):
            pieces.append(roots(np.outer(np.arange(n // radix), np.arange(1, radix)).ravel(), n))
            if radix > LARGEST_UNROLLED_RADIX:
                half = np.arange(1, radix // 2 + 1)
                pieces.append(roots(np.outer(half, half).ravel(), radix))
            n //= radix
        if self.kind.endswith("RFFT"):
            pieces.append(half_weights(2 * self.length, self.length // 2 + 1, is_inverse))
        elif self.kind.endswith("CHIRP"):
            pieces.append(chirp_response(chirp(self.results, is_inverse)))
        return np.concatenate(pieces)

    def places(self) -> Array:
        """Where the passes leave each result: at its digit reversal. One spare place follows.

        Result k of an inverse transform is result -k of the forward one. HALF finishes only the
        lower half of the first pass's blocks, and has the conjugates of the others there.
        """
        k, radices = np.arange(self.length), radices_of(self.length)
        places = k.reshape(radices).T.ravel()
        if self.kind == "HALF":
            places = np.where(k % radices[0] > radices[0] // 2, places[-k], places)
        return np.append(places[-k] if self.kind in ("IFFT", "IRFFT") else places, self.length)
