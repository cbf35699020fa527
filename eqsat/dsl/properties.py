"""Properties, such as `symmetric` or `range(low, high)`, and the facts that a tensor has one.

Facts form an e-class analysis: once true, a fact stays true, and a union keeps those of both
sides. A parameter that is declared `min` or `max` is a bound, and two facts that differ only in
bounds merge into the tighter: `range(0, 9)` and `range(2, 20)` give `range(2, 9)`.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from eqsat.dsl.syntax.tree import Declaration, Expr, Form
from eqsat.errors import Error, count, suggest

_TIGHTER = {"min": min, "max": max}


@dataclass(frozen=True)
class Property:
    """A user's property is another than the default one of its name, which a release may add."""

    name: str
    bounds: tuple[str | None, ...]  # for each parameter "min", "max", or None if it is no bound
    is_builtin: bool
    declaration: Declaration = field(compare=False, repr=False)

    def key(self, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
        """The arguments that are no bounds. An e-class has at most one fact for each key."""
        return tuple(x for x, bound in zip(arguments, self.bounds, strict=True) if not bound)

    def merged(self, first: tuple[Any, ...], second: tuple[Any, ...]) -> tuple[Any, ...]:
        triples = zip(self.bounds, first, second, strict=True)
        return tuple(_TIGHTER[bound](x, y) if bound else x for bound, x, y in triples)

    def check_arity(self, arguments: int) -> None:
        if arguments != len(self.bounds):
            expected = count(len(self.bounds), "argument")
            raise Error(f"property '{self.name}' takes {expected}, got {arguments}")


class Fact(NamedTuple):
    property: Property
    arguments: tuple[Any, ...] = ()

    def __str__(self) -> str:
        shown = f"({', '.join(map(str, self.arguments))})" if self.arguments else ""
        return self.property.name + shown


def declared(declarations: Iterable[Declaration], is_builtin: bool) -> dict[str, Property]:
    found: dict[str, Property] = {}
    for each in declarations:
        if (name := each.name.head) in found:
            first = found[name].declaration.name.location
            raise Error(f"property '{name}' is already declared at {first}", each.name.location)
        for bound, _ in each.parameters:
            if bound and bound.head not in _TIGHTER:
                raise Error(
                    "a parameter is a name, after 'min' or 'max' if a bound", bound.location
                )
        bounds = tuple(bound.head if bound else None for bound, _ in each.parameters)
        found[name] = Property(name, bounds, is_builtin, each)
    return found


def property_named(name: str, known: Mapping[str, Property]) -> Property:
    if name not in known:
        hint = suggest(name, list(known)) or f"; the properties are {', '.join(sorted(known))}"
        raise Error(f"unknown property '{name}'{hint}")
    return known[name]


def with_properties(expr: Expr, known: Mapping[str, Property]) -> Expr:
    """`expr` with the property itself in place of its name after each `is`."""
    if not expr.parts:
        return expr
    expr = expr.with_parts(with_properties(part, known) for part in expr.parts)
    if expr.form is not Form.FACT:
        return expr
    try:
        (property := property_named(expr.head, known)).check_arity(len(expr.parts[1].parts))
    except Error as error:
        raise Error(error.message, expr.location) from None
    return replace(expr, head=property)
