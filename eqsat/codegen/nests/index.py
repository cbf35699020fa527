"""Symbolic element indices: sums of loop variables, and of quotients and remainders of such sums.

Every atom is non-negative and has a known upper bound, which is what lets the quotients and
remainders of a reshape cancel again.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, TypeAlias

_REMEMBERED = 4096  # divisions, which recur for each access of a kernel and are slow to simplify


class Var(NamedTuple):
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

_NO_VARIABLES = frozenset[Var]()


def _largest(atom: Atom) -> int:
    if isinstance(atom, (Var, Lookup)):
        return atom.extent - 1
    return atom.of.largest // atom.by if isinstance(atom, Quotient) else atom.by - 1


class Index:
    """An immutable sum. Kernels make thousands, so its bounds and its hash are found only once."""

    __match_args__ = ("constant", "terms")
    __slots__ = ("_divided", "_hash", "_text", "constant", "largest", "smallest", "terms")

    def __init__(self, constant: int = 0, terms: tuple[tuple[Atom, int], ...] = ()) -> None:
        self.constant = self.smallest = self.largest = constant
        self.terms = terms  # with their coefficients, in a fixed order
        self._divided = _NO_VARIABLES  # those within a quotient, a remainder or a lookup
        self._hash = hash((constant, terms))
        self._text = ""
        for atom, factor in terms:
            if isinstance(atom, Var):
                reach = (atom.extent - 1) * factor
            else:
                reach = _largest(atom) * factor
                self._divided |= atom.of.variables
            if factor > 0:
                self.largest += reach
            else:
                self.smallest += reach

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Index)
            and self.constant == other.constant
            and self.terms == other.terms
        )

    def __repr__(self) -> str:
        self._text = self._text or f"Index({self.constant}, {self.terms})"
        return self._text

    @staticmethod
    def of(atom: Atom) -> Index:
        return Index(0, ((atom, 1),) if _largest(atom) > 0 else ())

    @property
    def variables(self) -> frozenset[Var]:
        return self._divided.union([atom for atom, _ in self.terms if isinstance(atom, Var)])

    @property
    def depends_on_data(self) -> bool:
        derived = (atom for atom, _ in self.terms if not isinstance(atom, Var))
        return any(isinstance(atom, Lookup) or atom.of.depends_on_data for atom in derived)

    def stride(self, variable: Var) -> int | None:
        """How far one step of `variable` moves the index, or None if that varies."""
        return None if variable in self._divided else dict(self.terms).get(variable, 0)

    def __add__(self, other: Index | int) -> Index:
        if isinstance(other, int):
            return Index(self.constant + other, self.terms) if other else self
        if not (self._divided or other._divided or (self.terms and other.terms)):
            return Index(self.constant + other.constant, self.terms or other.terms)
        return _recombined(_sum(self.constant + other.constant, self.terms + other.terms))

    def __mul__(self, factor: int) -> Index:
        if factor == 1:
            return self
        terms = [(atom, own * factor) for atom, own in self.terms if factor]
        return Index(self.constant * factor, tuple(terms))

    @lru_cache(_REMEMBERED)  # noqa: B019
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

    @lru_cache(_REMEMBERED)  # noqa: B019
    def __mod__(self, divisor: int) -> Index:
        _, rest = self._split(divisor)
        if rest.largest < divisor:
            return rest
        if (unit := rest._unit(divisor)) > 1:
            units, low = rest._split(unit)
            return units % (divisor // unit) * unit + low
        return Index.of(Remainder(rest, divisor))

    @lru_cache(_REMEMBERED)  # noqa: B019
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
        constant, terms, has_changed = self.constant, list[tuple[Atom, int]](), False
        for atom, factor in self.terms:
            if (value := _substituted(atom, binding)) is None:
                terms.append((atom, factor))
            else:
                constant, has_changed = constant + value.constant * factor, True
                terms += [(inner, own * factor) for inner, own in value.terms]
        return _recombined(_sum(constant, terms)) if has_changed else self


def _substituted(atom: Atom, binding: Mapping[Var, Index]) -> Index | None:
    """The atom under `binding`, or None if that does not affect it."""
    if isinstance(atom, Var):
        return binding.get(atom)
    if (inner := atom.of.substitute(binding)) is atom.of:
        return None
    if isinstance(atom, Lookup):
        return Index.of(Lookup(inner, atom.step, atom.extent))
    return inner // atom.by if isinstance(atom, Quotient) else inner % atom.by


def _sum(constant: int, terms: Iterable[tuple[Atom, int]]) -> Index:
    factors: dict[Atom, int] = {}
    for atom, factor in terms:
        factors[atom] = factors.get(atom, 0) + factor
    kept = [term for term in factors.items() if term[1]]
    if len(kept) > 1:
        kept.sort(key=_order)
    return Index(constant, tuple(kept))


def _order(term: tuple[Atom, int]) -> tuple[str, int]:
    atom = term[0]
    return atom if isinstance(atom, Var) else (repr(atom), 0)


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
        flat = flat * extent + position if flat.terms or flat.constant else position
    return flat


def unflatten(flat: Index, shape: Sequence[int]) -> tuple[Index, ...]:
    positions = []
    for extent in reversed(shape[1:]):
        positions.append(flat % extent)
        flat //= extent
    return (flat, *reversed(positions)) if shape else ()
