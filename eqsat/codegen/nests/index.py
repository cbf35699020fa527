"""Symbolic element indices: sums of loop variables, and of quotients and remainders of such sums.

Every atom is non-negative and has a known upper bound, which is what lets the quotients and
remainders of a reshape cancel again.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeAlias


@dataclass(frozen=True)
class Var:
    name: str
    extent: int


@dataclass(frozen=True)
class Quotient:
    of: Index
    by: int


@dataclass(frozen=True)
class Remainder:
    of: Index
    by: int


@dataclass(frozen=True)
class Lookup:
    """A data-dependent index: the value of a formula's step, which varies as `of` does."""

    of: Index
    step: int
    extent: int


Atom: TypeAlias = Var | Quotient | Remainder | Lookup


def _largest(atom: Atom) -> int:
    if isinstance(atom, Var | Lookup):
        return atom.extent - 1
    return atom.of.largest // atom.by if isinstance(atom, Quotient) else atom.by - 1


@dataclass(frozen=True)
class Index:
    constant: int = 0
    terms: tuple[tuple[Atom, int], ...] = ()  # with their coefficients, in a fixed order

    @staticmethod
    def of(atom: Atom) -> Index:
        return _sum(0, [(atom, 1)])

    @cached_property
    def largest(self) -> int:
        return self.constant + sum(_largest(atom) * max(0, factor) for atom, factor in self.terms)

    @property
    def smallest(self) -> int:
        return self.constant + sum(_largest(atom) * min(0, factor) for atom, factor in self.terms)

    @cached_property
    def variables(self) -> frozenset[Var]:
        direct = {atom for atom, _ in self.terms if isinstance(atom, Var)}
        return self._divided | direct

    @cached_property
    def _divided(self) -> frozenset[Var]:
        inner = (atom.of.variables for atom, _ in self.terms if not isinstance(atom, Var))
        return frozenset[Var]().union(*inner)

    @property
    def depends_on_data(self) -> bool:
        derived = (atom for atom, _ in self.terms if not isinstance(atom, Var))
        return any(isinstance(atom, Lookup) or atom.of.depends_on_data for atom in derived)

    def stride(self, variable: Var) -> int | None:
        """How far one step of `variable` moves the index, or None if that varies."""
        return None if variable in self._divided else dict(self.terms).get(variable, 0)

    def __add__(self, other: Index | int) -> Index:
        if isinstance(other, int):
            return Index(self.constant + other, self.terms)
        return _recombined(_sum(self.constant + other.constant, self.terms + other.terms))

    def __mul__(self, factor: int) -> Index:
        return _sum(self.constant * factor, ((atom, own * factor) for atom, own in self.terms))

    def __floordiv__(self, divisor: int) -> Index:
        whole, rest = self._split(divisor)
        if rest.largest < divisor:
            return whole
        if (unit := rest._unit(divisor)) > 1:
            return whole + rest._split(unit)[0] // (divisor // unit)
        match rest:
            case Index(0, ((Quotient(inner, by), 1),)):
                return whole + inner // (by * divisor)
        return whole + Index.of(Quotient(rest, divisor))

    def __mod__(self, divisor: int) -> Index:
        _, rest = self._split(divisor)
        if rest.largest < divisor:
            return rest
        if (unit := rest._unit(divisor)) > 1:
            units, low = rest._split(unit)
            return units % (divisor // unit) * unit + low
        return Index.of(Remainder(rest, divisor))

    def _split(self, unit: int) -> tuple[Index, Index]:
        """`a` and `b` with self = unit * a + b, where the smallest b is from 0 to below `unit`."""
        whole = ((atom, factor // unit) for atom, factor in self.terms if factor % unit == 0)
        rest = _sum(self.constant, ((atom, factor) for atom, factor in self.terms if factor % unit))
        units = rest.smallest // unit
        return _sum(units, whole), rest + -units * unit

    def _unit(self, divisor: int) -> int:
        """The largest factor of `divisor` into which the lower terms never carry."""
        units = {math.gcd(factor, divisor) for _, factor in self.terms}
        return max((unit for unit in units if self._split(unit)[1].largest < unit), default=1)

    def substitute(self, binding: Mapping[Var, Index]) -> Index:
        if self.variables.isdisjoint(binding):
            return self
        result = Index(self.constant)
        for atom, factor in self.terms:
            if isinstance(atom, Var):
                value = binding[atom] if atom in binding else Index.of(atom)
            elif isinstance(atom, Lookup):
                value = Index.of(replace(atom, of=atom.of.substitute(binding)))
            else:
                inner = atom.of.substitute(binding)
                value = inner // atom.by if isinstance(atom, Quotient) else inner % atom.by
            result += value * factor
        return result


def _sum(constant: int, terms: Iterable[tuple[Atom, int]]) -> Index:
    factors: dict[Atom, int] = {}
    for atom, factor in terms:
        factors[atom] = factors.get(atom, 0) + factor
    kept = [(atom, factor) for atom, factor in factors.items() if factor and _largest(atom) > 0]
    return Index(constant, tuple(sorted(kept, key=_order) if len(kept) > 1 else kept))


def _order(term: tuple[Atom, int]) -> tuple[str, int]:
    atom = term[0]
    return (atom.name, atom.extent) if isinstance(atom, Var) else (repr(atom), 0)


def _recombined(index: Index) -> Index:
    """n * (e // n) + e % n is e."""
    for atom, factor in index.terms:
        if isinstance(atom, Remainder):
            upper = atom.of // atom.by * (atom.by * factor)
            if upper.constant <= index.constant and set(upper.terms) <= set(index.terms):
                rest = (t for t in index.terms if t not in upper.terms and t[0] != atom)
                return _sum(index.constant - upper.constant, rest) + atom.of * factor
    return index


def block_number(blocks: int) -> Var:
    return Var("block", blocks)


def flatten(index: Sequence[Index], shape: Sequence[int]) -> Index:
    flat = Index()
    for position, extent in zip(index, shape, strict=True):
        flat = flat * extent + position
    return flat


def unflatten(flat: Index, shape: Sequence[int]) -> tuple[Index, ...]:
    positions = []
    for extent in reversed(shape[1:]):
        positions.append(flat % extent)
        flat //= extent
    return (flat, *reversed(positions)) if shape else ()
