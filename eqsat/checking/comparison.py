"""Compares the two sides of an instance, under the guarantees of docs/numerics.md.

Where rounding is unspecified, no fixed tolerance suits both a sum that cancels and a 64th power. So
the left side runs again with a few ulps of noise at those ops, and the sides agree if their
difference is within a small multiple of how far that moves it. The right side gets no say in the
tolerance, or `exp(x) - 1` would excuse its own cancellation.

Fast math asks for an identity of real numbers, so sides that differ are compared again in f64.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from enum import Enum, auto
from typing import Any

import numpy as np

from eqsat.checking.arguments.values import float_limits
from eqsat.checking.rounding.accumulation import is_exact, is_in_range
from eqsat.checking.rounding.evaluation import (
    MARGIN,
    NOISE_ULPS,
    Values,
    accumulates,
    as_reals,
    disturbed,
    interpreted,
    is_elementary,
    is_inexact,
    is_short,
    noisy_reals,
    run,
    wide,
    widened,
)
from eqsat.checking.rounding.promises import divides_by_rounding_error, stays_real
from eqsat.ir.graph import Node, Region
from eqsat.ir.types import Array, DType

_NOISY_RUNS = 24
_SAME_REAL = 1e-13  # a relative difference


class Verdict(Enum):
    AGREE = auto()
    DIFFER = auto()
    UNDECIDED = auto()  # the numerics promise nothing for these arguments


def compare(
    lhs: Region, rhs: Region, arguments: Sequence[Array], fast_math: bool, is_rounded: bool = False
) -> Verdict:
    """The verdict on two sides at these arguments. `rhs` must begin with the nodes of `lhs`.

    `is_rounded` says that the arguments satisfy the rule's premises only up to rounding.
    """
    return _Comparison(lhs, rhs, arguments, fast_math, is_rounded).verdict


def difference(
    lhs: Region, rhs: Region, arguments: Sequence[Array], fast_math: bool, is_rounded: bool = False
) -> str:
    """The first element on which the sides differ."""
    comparison = _Comparison(lhs, rhs, arguments, fast_math, is_rounded)
    mask, pair = next(
        each for each in zip(comparison.wrong, comparison.pairs, strict=True) if each[0].any()
    )
    at = np.unravel_index(np.argmax(mask), mask.shape)
    left, right = (comparison.values[value][at] for value in pair)
    return f"{left!s} into {right!s}" + (f" at {list(map(int, at))}" if at else "")


class _Comparison:
    def __init__(
        self,
        lhs: Region,
        rhs: Region,
        arguments: Sequence[Array],
        fast_math: bool,
        is_rounded: bool,
    ) -> None:
        self.nodes, self.left, self.arguments = rhs.nodes, lhs.nodes, arguments
        self.is_rounded = is_rounded
        self.pairs = list(zip(lhs.results, rhs.results, strict=True))
        self.values = run(self.nodes, arguments)
        self.wrong: list[Array] = []  # for each pair, the elements that nothing has excused yet
        with np.errstate(all="ignore"):
            self.verdict = self.judge(fast_math)

    def judge(self, fast_math: bool) -> Verdict:
        sides = [(self.values[left], self.values[right]) for left, right in self.pairs]
        if not fast_math and all(x.tobytes() == y.tobytes() for x, y in sides):
            return Verdict.AGREE if any(x.size for x, _ in sides) else Verdict.UNDECIDED
        promised = [np.isfinite(x) if fast_math else np.ones(x.shape, bool) for x, _ in sides]
        if not any(mask.any() for mask in promised):
            return Verdict.UNDECIDED
        self.wrong = promised
        if self.excuse(lambda left, right: _identical(self.values[left], self.values[right])):
            return Verdict.AGREE
        return self.as_real_numbers() if fast_math else self.exactly()

    def excuse(self, is_near: Callable[[int, int], Array]) -> bool:
        """Excuses more elements, and says whether none is left."""
        self.wrong = [m & ~is_near(*pair) for m, pair in zip(self.wrong, self.pairs, strict=True)]
        return not any(mask.any() for mask in self.wrong)

    def within_noise(
        self, values: Values, noisy_run: Callable[[], Values], side: int = 0, ties: bool = True
    ) -> bool:
        """Excuses what is within a margin of how far the noise moves one side."""

        def is_near(*pair: int) -> Array:
            left, right = (wide(values[value]) for value in pair)
            moved = abs(wide(noisy[pair[side]]) - (left, right)[side])
            is_free = np.isfinite(moved) & ((ties and is_inexact(values[pair[0]])) or moved > 0)
            return np.asarray((abs(left - right) <= MARGIN * moved) & is_free)

        for _ in range(_NOISY_RUNS):
            noisy = noisy_run()
            if self.excuse(is_near):
                return True
        return False

    def within_ulps(self, left: int, right: int) -> Array:
        x, y = self.values[left], self.values[right]
        if not is_inexact(x):
            return np.asarray(x == y)
        limits = float_limits(DType.of(x))
        ulp = np.maximum(abs(wide(x)) * float(limits.eps), float(limits.smallest_subnormal))
        is_near = abs(wide(x) - wide(y)) <= MARGIN * NOISE_ULPS * ulp
        return np.asarray(is_near & np.isfinite(x) & (x != 0))

    def operands(self, node: Node) -> list[Array]:
        return [self.values[operand] for operand in node.operands]

    def exactly(self) -> Verdict:
        sums = list(filter(accumulates, self.left))
        any_order = not all(is_exact(node, self.operands(node)) for node in sums)
        rng = np.random.default_rng(0)

        def is_free(node: Node, operands: list[Array]) -> bool:
            return any_order if accumulates(node) else is_elementary(node, operands)

        def step(node: Node, operands: list[Array]) -> Any:
            if not is_free(node, operands):
                return interpreted(node, operands)
            if accumulates(node):
                operands = [disturbed(x, DType.of(x), rng) for x in operands]
            if isinstance(result := interpreted(node, operands), list):
                return [disturbed(part, DType.of(part), rng) for part in result]
            return disturbed(result, DType.of(result), rng)

        # `rsqrt` is `1 / sqrt(x)`, though the interpreter rounds it only once.
        if self.excuse(lambda x, y: self.within_ulps(x, y) & (self.nodes[y].op == "rsqrt")):
            return Verdict.AGREE
        if any(is_free(n, self.operands(n)) for n in self.left if n.op != "parameter"):
            moved = [run(self.left, self.arguments, step) for _ in range(4)]

            def is_near(left: int, right: int) -> Array:
                moves = [~_identical(each[left], self.values[left]) for each in moved]
                is_near = self.within_ulps(left, right) & np.any(moves, axis=0)
                return np.asarray(is_near | _at_end_of_range(self.values[left], self.values[right]))

            # A zero may change its sign only where the order of a sum is free.
            if self.excuse(is_near) or self.within_noise(
                self.values, lambda: run(self.left, self.arguments, step), ties=any_order
            ):
                return Verdict.AGREE
        for node in sums:
            operands = self.operands(node)
            if not is_in_range(node, operands) or divides_by_rounding_error(node, operands):
                return Verdict.UNDECIDED
        return Verdict.DIFFER

    def as_real_numbers(self) -> Verdict:
        if self.excuse(lambda x, y: self.within_ulps(x, y) | (self.values[x] == self.values[y])):
            return Verdict.AGREE
        nodes, arguments = self.nodes, list(map(widened, self.arguments))
        reals, rng = run(nodes, arguments, as_reals(nodes)), np.random.default_rng(0)

        def is_same(left: int, right: int) -> Array:
            x, y = reals[left], reals[right]
            if not is_inexact(x):
                return np.asarray(x == y)
            return np.asarray((abs(x - y) <= _SAME_REAL * abs(x)) | ~np.isfinite(x))

        if self.excuse(is_same):
            return Verdict.AGREE
        if not all(stays_real(nodes, each, len(self.left)) for each in (self.values, reals)):
            return Verdict.UNDECIDED
        is_narrow = self.is_rounded or any(
            map(self.may_be_folded, range(len(self.left), len(nodes)))
        )
        rounding = noisy_reals(nodes, rng, is_narrow)

        def step(node: Node, operands: list[Array]) -> Any:
            result = rounding(node, operands)
            is_moved = is_narrow and node.op == "constant"
            return disturbed(result, node.tensor.dtype, rng) if is_moved else result

        def noisy_left() -> Values:
            pairs = zip(arguments, self.arguments, strict=True)
            moved = [disturbed(x, DType.of(old), rng) if self.is_rounded else x for x, old in pairs]
            return run(self.left, moved, step)

        if self.within_noise(reals, noisy_left):
            return Verdict.AGREE
        # Even f64 is no real number. Its noise proves no agreement, but it does refute nothing.
        in_f64 = noisy_reals(nodes, rng, is_narrow=False)
        if self.within_noise(reals, lambda: run(nodes, arguments, in_f64), side=1):
            return Verdict.UNDECIDED
        return Verdict.DIFFER

    def may_be_folded(self, at: int) -> bool:
        """Whether a node of the right side is a constant that its type may have rounded."""
        x = self.values[at]
        if self.nodes[at].op != "constant" or not is_inexact(x):
            return False
        sources = [self.values[v] for v, node in enumerate(self.left) if node.op == "constant"]
        # Small integers fold exactly, into small integers.
        return not all(
            (is_short(c) & (abs(wide(c)) <= 8) | np.isinf(c)).all() for c in (x, *sources)
        )


def _at_end_of_range(x: Array, y: Array) -> Array:
    """Where one has just underflowed or overflowed, and the other is a few ulps from doing so."""
    if not (dtype := DType.of(x)).is_float:
        return np.array(False)
    limits, ulps = float_limits(dtype), MARGIN * NOISE_ULPS
    small, large = np.minimum(abs(wide(x)), abs(wide(y))), np.maximum(abs(wide(x)), abs(wide(y)))
    underflows = large <= ulps * float(limits.smallest_subnormal)
    overflows = np.isinf(large) & (small >= (1 - ulps * float(limits.eps)) * float(limits.max))
    return np.asarray((underflows | overflows) & (np.signbit(x) == np.signbit(y)))


def _identical(x: Array, y: Array) -> Array:
    if np.iscomplexobj(x):
        return np.asarray(_identical(x.real, y.real) & _identical(x.imag, y.imag))
    if not is_inexact(x):
        return np.asarray(x == y)
    return np.asarray((x == y) & (np.signbit(x) == np.signbit(y)) | np.isnan(x) & np.isnan(y))
