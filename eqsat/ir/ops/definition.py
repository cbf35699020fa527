"""What defines an op: its attributes, its traits and its type inference."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import Flag, auto
from typing import Any

from eqsat.errors import Error, count
from eqsat.ir.graph import Attrs, Region
from eqsat.ir.types import DType, OpaqueType, TensorType, Type, as_tensor


class Trait(Flag):
    NONE = 0
    ELEMENTWISE = auto()  # operands and result have one shape
    COMMUTATIVE = auto()
    VIEW = auto()  # each result element is one element of the only operand
    STRUCTURAL = auto()  # has regions, or is internal or the like; rules cannot name it
    CARRIER = auto()  # only hands its operands on, so they may have opaque types


@dataclass(frozen=True)
class Attribute:
    name: str
    expected: str
    accepts: Callable[[Any], bool]
    optional: bool = False
    default: Any = None


def _is_ints(value: Any) -> bool:
    return isinstance(value, tuple) and all(type(item) is int for item in value)


def integer(name: str) -> Attribute:
    return Attribute(name, "an integer", lambda value: type(value) is int)


def boolean(name: str, default: bool | None = None) -> Attribute:
    optional = default is not None
    return Attribute(name, "true or false", lambda value: type(value) is bool, optional, default)


def integers(name: str) -> Attribute:
    return Attribute(name, "a list of integers", _is_ints)


def integer_lists(name: str) -> Attribute:
    def accepts(value: Any) -> bool:
        return isinstance(value, tuple) and len(value) == 2 and all(map(_is_ints, value))

    return Attribute(name, "a pair of lists of integers", accepts)


def element_type(name: str, optional: bool = False) -> Attribute:
    return Attribute(name, "an element type", lambda value: isinstance(value, DType), optional)


def one_of(name: str, choices: Sequence[str], default: str | None = None) -> Attribute:
    expected = f"one of {', '.join(choices)}"
    return Attribute(name, expected, lambda value: value in choices, default is not None, default)


REGIONS = Attribute("regions", "regions", lambda value: all(isinstance(r, Region) for r in value))


@dataclass(frozen=True)
class Op:
    """`infer` takes the operand types by position and the attributes by name."""

    name: str
    mlir: str | None
    arity: int | None  # None for any number of operands
    infer: Callable[..., Type]
    attributes: tuple[Attribute, ...] = ()
    traits: Trait = Trait.NONE
    least_operands: int = 0
    results: int = 1  # of an op that rules can name

    def bind(self, given: Mapping[str, Any]) -> Attrs:
        """Check attribute values, order them and fill in the defaults."""
        values = {}
        for attribute in self.attributes:
            value = given.get(attribute.name, attribute.default)
            is_default = attribute.optional and value is attribute.default
            if not (is_default or attribute.accepts(value)):
                raise Error(f"{attribute.name} must be {attribute.expected}, got {value!r}")
            values[attribute.name] = value
        if unknown := given.keys() - values.keys():
            raise Error(f"has no attribute '{min(unknown)}'")
        return Attrs(values)

    def result_type(self, operands: Sequence[Type], attrs: Attrs) -> Type:
        if self.arity is not None and len(operands) != self.arity:
            raise Error(f"takes {count(self.arity, 'operand')}, got {len(operands)}")
        if len(operands) < self.least_operands:
            least = count(self.least_operands, "operand")
            raise Error(f"takes at least {least}, got {len(operands)}")
        if self.name != "project":
            operands = [as_tensor(operand) for operand in operands]
        if Trait.CARRIER not in self.traits:
            for operand in operands:
                if type(operand) is OpaqueType:
                    raise Error(f"is not defined on {operand}")
        return self.infer(*operands, **attrs)


def common_type(first: TensorType, *others: TensorType) -> TensorType:
    for other in others:
        if other != first:
            raise Error(f"operands must have one type, got {first} and {other}")
    return first


def check_lengths(length: int, **lists: Sequence[int]) -> None:
    for name, values in lists.items():
        if len(values) != length:
            raise Error(f"{name} {list(values)} must have {count(length, 'element')}")
