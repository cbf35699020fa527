"""Compares the two sides of an instance, under the guarantees of docs/numerics.md.

Where rounding is unspecified, no fixed tolerance suits both a sum that cancels and a 64th power. So
each side runs again with a few ulps of noise at those ops, and the sides agree if their difference
is within a small multiple of how far that noise moves them.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from enum import Enum, auto
from typing import Any

import numpy as np

from eqsat.checking.values import float_limits
from eqsat.ir.graph import Node, Region
from eqsat.ir.ops import ELEMENTWISE, LINEAR_ALGEBRA
from eqsat.ir.types import Array, DType, Kind, parts_of
from eqsat.reference.interpreter import evaluate

_CORRECTLY_ROUNDED_IF_REAL = {"multiply", "divide", "remainder", "sqrt", "abs", "sign"}
_CORRECTLY_ROUNDED = {
    *("add", "subtract", "negate", "maximum", "minimum", "clamp", "select", "next_after", "fma"),
    *("floor", "ceil", "round_nearest_even", "round_nearest_afz", "reduce_precision"),
    *("convert", "bitcast", "complex", "real", "imag"),
}
_ALGORITHMS = LINEAR_ALGEBRA | {"fft"}
_NOISE_ULPS, _MARGIN, _NOISY_RUNS = 2, 4, 24


class Verdict(Enum):
    AGREE = auto()
    DIFFER = auto()
    UNDECIDED = auto()  # the numerics promise nothing for these arguments


def compare(lhs: Region, rhs: Region, arguments: Sequence[Array], fast_math: bool) -> Verdict:
    """The verdict on two sides at these arguments. `rhs` must begin with the nodes of `lhs`."""
    return _Comparison(lhs, rhs, arguments, fast_math).verdict


def difference(lhs: Region, rhs: Region, arguments: Sequence[Array], fast_math: bool) -> str:
    """The first element on which the sides differ."""
    comparison = _Comparison(lhs, rhs, arguments, fast_math)
    mask, pair = next(
        each for each in zip(comparison.wrong, comparison.pairs, strict=True) if each[0].any()
    )
    at = np.unravel_index(np.argmax(mask), mask.shape)
    left, right = (comparison.values[value][at] for value in pair)
    return f"{left!s} into {right!s}" + (f" at {list(map(int, at))}" if at else "")


class _Comparison:
    def __init__(
        self, lhs: Region, rhs: Region, arguments: Sequence[Array], fast_math: bool
    ) -> None:
        self.nodes, self.arguments, self.fast_math = rhs.nodes, arguments, fast_math
        self.left = range(len(lhs.nodes))
        self.pairs = list(zip(lhs.results, rhs.results, strict=True))
        self.values = self.run(lambda _, operands: operands, lambda _, value: value)
        self.wrong: list[Array] = []  # for each pair, the elements that nothing has excused yet
        with np.errstate(all="ignore"):
            self.verdict = self.judge()

    def run(
        self,
        before: Callable[[Node, list[Array]], list[Array]],
        after: Callable[[Node, Array], Array],
    ) -> list[Any]:
        """An array for each node, or a list of them for an op with several results."""
        values: list[Any] = list(self.arguments)
        for node in self.nodes[len(values) :]:
            operands = [values[operand] for operand in node.operands]
            if node.op == "project":
                values.append(operands[0][node.attrs["index"]])
            elif isinstance(result := evaluate(node.op, before(node, operands), node.attrs), list):
                values.append([after(node, part) for part in result])
            else:
                values.append(after(node, result))
        return values

    def operands(self, node: Node) -> list[Array]:
        """For a projection, those of the op whose result it picks."""
        node = self.nodes[node.operands[0]] if node.op == "project" else node
        return [self.values[operand] for operand in node.operands]

    def judge(self) -> Verdict:
        sides = [(self.values[left], self.values[right]) for left, right in self.pairs]
        promised = [np.isfinite(x) if self.fast_math else np.ones(x.shape, bool) for x, _ in sides]
        self.wrong = [~_identical(*pair) & mask for pair, mask in zip(sides, promised, strict=True)]
        if not any(mask.any() for mask in self.wrong):
            return Verdict.AGREE if any(mask.any() for mask in promised) else Verdict.UNDECIDED
        sums = [node for node in self.nodes[: len(self.left)] if _accumulates(node)]
        any_order = self.fast_math or not all(_is_exact(n, self.operands(n)) for n in sums)
        if self.within_noise(any_order):
            return Verdict.AGREE
        if self.fast_math:
            return Verdict.DIFFER if self.stays_real() else Verdict.UNDECIDED
        in_range = all(_is_in_range(node, self.operands(node)) for node in sums)
        return Verdict.DIFFER if in_range else Verdict.UNDECIDED

    def within_noise(self, any_order: bool) -> bool:
        rng, wrong = np.random.default_rng(0), self.wrong

        def before(node: Node, operands: list[Array]) -> list[Array]:
            is_free = any_order and _accumulates(node)
            return [_disturbed(x, rng) for x in operands] if is_free else operands

        def after(node: Node, value: Array) -> Array:
            if node.op == "constant":  # constant folding may have rounded it
                is_free = self.fast_math and bool((_wide(value).real % 1).any())
            elif _accumulates(node):
                is_free = any_order
            else:
                is_free = node.op in ELEMENTWISE and (self.fast_math or self.is_elementary(node))
            return _disturbed(value, rng) if is_free else value

        exact = [_wide(self.values[value]) for pair in self.pairs for value in pair]
        for _ in range(_NOISY_RUNS):
            noisy = self.run(before, after)
            for at, pair in enumerate(self.pairs):
                left, right = exact[2 * at : 2 * at + 2]
                moved = abs(_wide(noisy[pair[0]]) - left) + abs(_wide(noisy[pair[1]]) - right)
                # A zero may change its sign only where the order of a sum is free.
                is_near = (abs(left - right) <= _MARGIN * moved) & (any_order or moved > 0)
                wrong[at] = wrong[at] & ~(is_near & np.isfinite(moved))
            if not any(mask.any() for mask in wrong):
                return True
        return False

    def is_elementary(self, node: Node) -> bool:
        is_real = not any(np.iscomplexobj(x) for x in self.operands(node))
        return node.op not in _CORRECTLY_ROUNDED and not (
            is_real and node.op in _CORRECTLY_ROUNDED_IF_REAL
        )

    def stays_real(self) -> bool:
        """Whether nothing overflows or underflows, and the left side makes no new infinity."""
        constants = (v for v in self.left if self.nodes[v].op == "constant")
        has_own = any(np.isinf(self.values[value]).any() for value in constants)
        for at, (node, value) in enumerate(zip(self.nodes, self.values, strict=True)):
            if isinstance(value, list) or node.tensor.dtype.kind not in Kind.INEXACT:
                continue
            if not node.operands:
                continue
            if at in self.left and (np.isnan(value) if has_own else ~np.isfinite(value)).any():
                return False
            lost = np.isinf(value)
            if node.op in ("multiply", "divide", "exp", "power", "convert"):
                lost = lost | (abs(_wide(value)) < float(float_limits(node.tensor.dtype).tiny))
            for x in self.operands(node):
                ordinary = np.isfinite(x) & (x != 0)
                lost = lost & (ordinary if node.op in ELEMENTWISE else np.isfinite(x).all())
            if lost.any():
                return False
        return True


def _wide(x: Array) -> Array:
    return x.astype(np.complex128 if np.iscomplexobj(x) else np.float64)


def _identical(x: Array, y: Array) -> Array:
    if np.iscomplexobj(x):
        return np.asarray(_identical(x.real, y.real) & _identical(x.imag, y.imag))
    if not DType.of(x).is_float:
        return np.asarray(x == y)
    return np.asarray((x == y) & (np.signbit(x) == np.signbit(y)) | np.isnan(x) & np.isnan(y))


def _disturbed(x: Array, rng: np.random.Generator) -> Array:
    if (dtype := DType.of(x)).kind not in Kind.INEXACT:
        return x
    limits, wide = float_limits(dtype), _wide(x)
    ulp = np.maximum(abs(wide) * float(limits.eps), float(limits.smallest_subnormal))
    moved = (wide + ulp * rng.uniform(-_NOISE_ULPS, _NOISE_ULPS, x.shape)).astype(x.dtype)
    return np.where(np.isfinite(moved) & (wide != 0), moved, x)


def _accumulates(node: Node) -> bool:
    """Whether the node's rounding depends on an unspecified order of accumulation."""
    is_sum = node.op in ("dot", "convolution") or node.op in _ALGORITHMS
    return parts_of(node.type)[0].dtype.kind in Kind.INEXACT and (
        is_sum or node.attrs.get("combiner") in ("add", "multiply")
    )


def _sizes(operands: Sequence[Array]) -> Array:
    """The finite magnitudes other than 0."""
    parts = [_wide(x).reshape(-1).view(np.float64) for x in operands]
    sizes = abs(np.concatenate(parts))
    return np.asarray(sizes[np.isfinite(sizes) & (sizes > 0)])


def _factors(node: Node, operands: Sequence[Array]) -> list[Array]:
    """For each factor that a term of the accumulation can have, its possible magnitudes."""
    inexact = [x for x in operands if DType.of(x).kind in Kind.INEXACT]
    if "combiner" not in node.attrs:
        return [sizes for x in operands if (sizes := _sizes([x])).size]
    sizes = _sizes(inexact)
    if node.attrs["combiner"] == "multiply":
        return [np.array([size, 1.0]) for size in sizes]
    return [sizes] if sizes.size else []


def _is_in_range(node: Node, operands: Sequence[Array]) -> bool:
    """Whether no order of accumulation can overflow, underflow or make another NaN."""
    dtype, factors = parts_of(node.type)[0].dtype, _factors(node, operands)
    is_fragile = dtype.is_complex or node.op in _ALGORITHMS
    if is_fragile and not all(np.isfinite(x).all() for x in operands):
        return False
    limits, terms = float_limits(dtype), sum(x.size for x in operands)
    largest, smallest = (math.prod(float(f(sizes)) for sizes in factors) for f in (max, min))
    return float(limits.tiny) <= smallest and largest * terms <= float(limits.max)


def _is_exact(node: Node, operands: Sequence[Array]) -> bool:
    """Whether every order gives the same bits: all terms are small multiples of one power of 2."""
    is_product = node.attrs.get("combiner") == "multiply"
    if is_product or node.op in _ALGORITHMS or node.tensor.dtype.is_complex:
        return False
    units = float(sum(x.size for x in operands))
    for sizes in _factors(node, operands):
        fractions, exponents = np.frexp(sizes)
        digits = np.ldexp(fractions, 53).astype(np.int64)
        units *= sizes.max() / np.ldexp((digits & -digits).astype(float), exponents - 53).min()
    return bool(units * float(float_limits(node.tensor.dtype).eps) <= 1)
