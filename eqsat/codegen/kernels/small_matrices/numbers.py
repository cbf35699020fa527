"""Real or complex vectors with operators, so that one algorithm serves both."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from eqsat.codegen.llvm.assembler import Cell
from eqsat.codegen.llvm.values import Value


@dataclass(frozen=True)
class Number:
    parts: tuple[Value, ...]  # the real part, and the imaginary one if it is complex

    @property
    def real(self) -> Value:
        return self.parts[0]

    def map(self, function: Callable[..., Value], *others: Number) -> Number:
        return Number(tuple(map(function, self.parts, *(x.parts for x in others))))

    def like(self, real: Value | float) -> Number:
        """A real number, with as many parts as this one."""
        lanes, first = self.real.lanes, real if isinstance(real, Value) else self.real.like(real)
        return Number((first.splat(lanes), self.real.like(0).splat(lanes))[: len(self.parts)])

    def conjugate(self) -> Number:
        return Number((self.real, *(-part for part in self.parts[1:])))

    def scaled(self, factor: Value) -> Number:
        return self.map(lambda part: part * factor)

    def __add__(self, other: Number) -> Number:
        return self.map(Value.__add__, other)

    def __sub__(self, other: Number) -> Number:
        return self.map(Value.__sub__, other)

    def __mul__(self, other: Number) -> Number:
        if len(self.parts) == 1:
            return self.scaled(other.real)
        (a, b), (c, d) = self.parts, other.parts
        return Number((a * c - b * d, a * d + b * c))

    def __truediv__(self, other: Number) -> Number:
        if len(self.parts) == 1:
            return Number((self.real / other.real,))
        size = other.magnitude()  # taken out first, so that no square overflows
        unit = other.map(lambda part: part / size)
        divisor = unit.square() * size
        return (self * unit.conjugate()).map(lambda part: part / divisor)

    def square(self) -> Value:
        """Of the absolute value."""
        first, *rest = (part * part for part in self.parts)
        return sum(rest, first)

    def magnitude(self) -> Value:
        """|re| + |im|"""
        first, *rest = (part.intrinsic("fabs") for part in self.parts)
        return sum(rest, first)

    def unless(self, condition: Value, other: Number) -> Number:
        return other.map(condition.select, self)


def total(first: Number, terms: Iterable[Number]) -> Number:
    """`terms` may yield inside a loop that it emits."""
    cells = list(map(Cell, first.parts))
    for term in terms:
        for cell, part in zip(cells, term.parts, strict=True):
            cell.set(cell.get() + part)
    return Number(tuple(cell.get() for cell in cells))


def sum_of_squares(first: Value, terms: Iterable[Number]) -> Value:
    return total(Number((first,)), (Number((term.square(),)) for term in terms)).real


def larger(x: Value, y: Value) -> Value:
    """NaN if either is."""
    return ((x < y) | y.compare("NE", y)).select(y, x)


def power_of_two_near(x: Value) -> Value:
    """A normal one to scale by exactly, for x >= 0. It is infinite if x is not finite."""
    dtype = x.dtype
    exponent = x.bits() & ((1 << dtype.exponent_bits) - 1 << dtype.fraction_bits)
    return exponent.intrinsic("smax", 1 << dtype.fraction_bits).bitcast(dtype)
