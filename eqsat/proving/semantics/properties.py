"""What a premise says of a tensor, for the default properties that have no `means`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from eqsat.dsl.properties import Property
from eqsat.ir.types import DType
from eqsat.proving.semantics.tensor import Tensor, cases, compare, literal, truth
from eqsat.proving.symbolic.path import Known, Path, is_integer
from eqsat.proving.symbolic.solver import Obstacle
from eqsat.proving.symbolic.terms import Condition, Int, Shape, Term, at_most, both, equal, term

_BANDS = {"lower": (None, 0), "upper": (0, None), "diagonal": (0, 0)}
_IMPLIED = {
    "nonnegative": (),
    "nonzero": (),
    "positive": ("nonnegative", "nonzero"),
    "symmetric": (),
    "invertible": (),
    "orthogonal": (),
    "semidefinite": ("symmetric",),
    "positive_definite": ("semidefinite", "symmetric", "invertible"),
    "permutation": ("orthogonal", "invertible"),
}


def any_arguments(path: Path, property: Property) -> tuple[Any, ...] | None:
    """Unknowns for those of a default property, whose kinds are known."""
    match property.is_builtin and property.name:
        case "banded" | "range":
            return path.integers(2)
        case "covers_triangle":
            return (path.one_of([False, True]),)
    return None


def assume(
    path: Path, x: Tensor, property: Property, arguments: tuple[Any, ...], is_real: bool
) -> None:
    name, has_meaning = property.name, property.declaration.meaning
    if name == "banded" or name in _BANDS:
        assume_band(x, _BANDS.get(name, arguments), is_real)
    elif name in _IMPLIED:
        record(path, x, name)
    elif name == "range":
        if path.implies(has_elements(x)):
            path.that(at_most(*arguments))
    elif not has_meaning:
        raise Obstacle(f"the premise '{name}' is not encoded")


def has_elements(x: Tensor) -> Condition:
    return both(*(at_most(1, extent) for extent in x.shape))


def record(path: Path, x: Tensor, name: str) -> None:
    """Only for a variable or a constant, whose elements are reads."""
    if x.name:
        known = path.known.setdefault(x.name, Known(x.shape, set()))
        known.properties.update([name, *_IMPLIED[name]])


def assume_at_each_index(x: Tensor, holds: Tensor) -> None:
    old = x.element
    x.element = lambda i: term("given", x.dtype, old(i), holds.at(i))


def assume_of_elements(x: Tensor, hypothesis: Callable[[Term], Term]) -> None:
    old = x.element
    x.element = lambda i: term("given", x.dtype, old(i), hypothesis(old(i)))


def _in_band(index: Shape, below: Int | None, above: Int | None) -> Condition:
    offset = index[-1] - index[-2]
    if (below, above) == (0, 0):
        return equal(offset, 0)
    return both(below is None or at_most(-offset, below), above is None or at_most(offset, above))


def _is_zero(x: Term) -> Term:
    return compare(x, literal(x.args[0], 0), "EQ")


def assume_band(x: Tensor, band: Shape, is_real: bool) -> None:
    old = x.element

    def element(index: Shape) -> Term:
        value = old(index)
        # A float outside of the band may be -0.0.
        zero = literal(x.dtype, 0) if is_real else term("given", x.dtype, value, _is_zero(value))
        return cases([(_in_band(index, *band), value)], zero)

    x.element = element


def zeros_of(x: Tensor, name: str, arguments: tuple[Any, ...]) -> Tensor | None:
    """Booleans that are all true if `x` has this band, or None for another property."""
    if name != "banded" and name not in _BANDS:
        return None
    if not all(map(is_integer, arguments)):
        raise Obstacle("a band is encoded only for integers")
    band = _BANDS.get(name, arguments)
    return Tensor(
        x.shape, DType.i1, lambda i: cases([(_in_band(i, *band), truth(True))], _is_zero(x.at(i)))
    )
