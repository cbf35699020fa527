"""Hash-consed terms: integer polynomials, conditions on them, and the elements of tensors.

Constructors normalize, so most of what a proof compares is identical and never reaches the solver.
A known integer is a Python `int`, and a known condition a `bool`.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from fractions import Fraction
from functools import partial
from typing import Any, TypeAlias

from eqsat.dsl.functions import FUNCTIONS
from eqsat.ir.types import DType

Int: TypeAlias = Any  # an int or a Term
Condition: TypeAlias = Any  # a bool or a Term
Choice: TypeAlias = Any  # an element type or a string, or a Term that stands for one of several
Shape: TypeAlias = tuple[Int, ...]
Monomials: TypeAlias = dict[tuple["Term", ...], int]

_SYMBOLS = frozenset(["variable", "choice", "index"])
_TERMS: dict[tuple[str, tuple[Any, ...]], Term] = {}


class Term:
    """Equal terms are one object. `free` has the symbols that occur in it, and `ops` the ops."""

    __slots__ = ("args", "free", "op", "ops", "serial")

    def __init__(self, op: str, args: tuple[Any, ...]) -> None:
        self.op, self.args, self.serial = op, args, len(_TERMS)
        free, ops = {self} if op in _SYMBOLS else set(), {op}
        if op in ("apply", "entry"):
            ops.add(args[1])
        for child in children(args):
            free |= child.free
            ops |= child.ops
        self.free: set[Term] = free
        self.ops: set[str] = ops

    def __add__(self, other: Int) -> Int:
        total = _monomials(self)
        for factors, coefficient in _monomials(other).items():
            total[factors] = total.get(factors, 0) + coefficient
        return _polynomial(total)

    def __mul__(self, other: Int) -> Int:
        product: Monomials = {}
        for ours, a in _monomials(self).items():
            for theirs, b in _monomials(other).items():
                factors = in_order(ours + theirs)
                product[factors] = product.get(factors, 0) + a * b
        return _polynomial(product)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Int:
        return _polynomial({factors: -c for factors, c in _monomials(self).items()})

    def __sub__(self, other: Int) -> Int:
        return self + -other

    def __rsub__(self, other: Int) -> Int:
        return -self + other

    def __repr__(self) -> str:
        return str(self.args[0]) if self.op == "variable" else f"{self.op}{self.args}"


def term(op: str, *args: Any) -> Term:
    if (found := _TERMS.get((op, args))) is None:
        found = _TERMS[op, args] = Term(op, args)
    return found


def forget_terms() -> None:
    """Restarts the serial numbers, so that a proof does not depend on those before it."""
    _TERMS.clear()


def children(value: Any) -> list[Term]:
    """The outermost terms in nested tuples."""
    found: list[Term] = []
    for item in value if type(value) is tuple else (value,):
        if type(item) is Term:
            found.append(item)
        elif type(item) is tuple:
            found += children(item)
    return found


def symbols(value: Any) -> set[Term]:
    return set[Term]().union(*(child.free for child in children(value)))


def walk(value: Any) -> Iterator[Term]:
    for child in children(value):
        yield child
        yield from walk(child.args)


def in_order(terms: Iterable[Term]) -> tuple[Term, ...]:
    return tuple(sorted(terms, key=lambda each: each.serial))


def is_a(value: Any, *ops: str) -> bool:
    return type(value) is Term and value.op in ops


def _monomials(x: Int) -> Monomials:
    if type(x) is not Term:
        return {(): x} if x else {}
    return dict(x.args) if x.op == "polynomial" else {(x,): 1}


def monomials(x: Int) -> Iterable[tuple[tuple[Term, ...], int]]:
    return _monomials(x).items()


def _polynomial(parts: Monomials) -> Int:
    items = [item for item in parts.items() if item[1]]
    if len(items) > 1:
        items.sort(key=lambda item: [factor.serial for factor in item[0]])
    elif not items or not items[0][0]:
        return items[0][1] if items else 0
    elif items[0][1] == len(items[0][0]) == 1:
        return items[0][0][0]
    return term("polynomial", *items)


def solved(difference: Int, unknown: Term) -> Int | None:
    """The value of `unknown` at which `difference` is 0, if its coefficient is 1 or -1."""
    sign = _monomials(difference).get((unknown,))
    if sign not in (1, -1):
        return None
    rest = unknown - sign * difference
    return None if type(rest) is Term and unknown in rest.free else rest


def quotient(a: Int, b: Int) -> Int:
    """Rounded down. It means nothing unless `b` is positive."""
    if type(a) is type(b) is int:
        return a // b if b > 0 else 0
    exact = _exact_quotient(a, b)
    return term("quotient", a, b) if exact is None else exact


def _exact_quotient(a: Int, b: Int) -> Int | None:
    if type(b) is int and b <= 0:
        return None
    return whole if (whole := whole_part(a, b)) * b == a else None


def whole_part(a: Int, b: Int) -> Int:
    """A guess at the quotient, from the monomials of `a` that `b` divides. `b` is not 0."""
    divisor, scale = max(monomials(b), key=lambda item: len(item[0]))
    parts: Monomials = {}
    for factors, coefficient in monomials(a):
        if all(factors.count(each) >= divisor.count(each) for each in divisor):
            rest = list(factors)
            for each in divisor:
                rest.remove(each)
            parts[tuple(rest)] = coefficient // scale
    return _polynomial(parts)


def either(condition: Condition, a: Int, b: Int) -> Int:
    if type(condition) is bool or a == b:
        return a if condition else b
    return term("either", condition, a, b)


def larger(a: Int, b: Int) -> Int:
    return either(at_most(b, a), a, b)


def smaller(a: Int, b: Int) -> Int:
    return either(at_most(a, b), a, b)


def dilated(extent: Int, step: Int) -> Int:
    """The extent of that many elements when they stand `step` apart."""
    if step == 1 or type(extent) is int:
        return extent if step == 1 or extent == 0 else (extent - 1) * step + 1
    return term("dilated", extent, step)


def steps(length: Int, step: Int) -> Int:
    """The number of elements in `range(0, length, step)`, for a length that is not negative."""
    if is_a(length, "dilated") and length.args[1] == step:
        return length.args[0]
    if type(step) is int or _exact_quotient(length + step - 1, step) is not None:
        return quotient(length + step - 1, step)
    return term("steps", length, step)


def digit(offset: Int, shape: Shape, axis: int) -> Int:
    """The index along `axis` of the element at this row-major offset."""
    if len(shape) == 1:
        return offset
    if all(type(each) is int for each in (offset, *shape)) and all(shape):
        return offset // math.prod(shape[axis + 1 :]) % shape[axis]
    return term("digit", offset, shape, axis)


def offset_of(index: Shape, shape: Shape) -> Int:
    offset = index[0].args[0] if index and is_a(index[0], "digit") else None
    if offset is not None and index == tuple(digit(offset, shape, a) for a in range(len(shape))):
        return offset
    return sum(i * math.prod(shape[axis + 1 :]) for axis, i in enumerate(index))


def most(dtype: Choice) -> Int:
    """The number up to which the type has every integer."""
    return FUNCTIONS["highest"](dtype) if isinstance(dtype, DType) else term("most", dtype)


def as_index(element: Term) -> Int:
    """The integer that an element of an integer type stands for."""
    if element.op == "given":
        return as_index(element.args[1])
    if element.op == "literal":
        return int(Fraction(element.args[1]))
    return element.args[1] if element.op == "integer" else term("index", element)


def at_most(a: Int, b: Int) -> Condition:
    difference = b - a
    return term("nonnegative", difference) if type(difference) is Term else difference >= 0


def equal(a: Int, b: Int) -> Condition:
    if a is b or type(difference := a - b) is not Term:
        return a == b
    is_negative = difference.op == "polynomial" and difference.args[-1][1] < 0
    return term("zero", -difference if is_negative else difference)


def within(position: Int, step: Int, count: Int) -> Condition:
    """Whether `position` is among the first `count` multiples of `step`, from 0 on."""
    if step != 1 and (exact := _exact_quotient(position, step)) is not None:
        position, step = exact, 1
    if type(position) is type(step) is type(count) is int:
        return step > 0 and position in range(0, step * count, step)
    return term("within", position, step, count)


def in_range(index: Int, extent: Int) -> Condition:
    return both(at_most(0, index), at_most(index + 1, extent))


def known_in_range(index: Int, extent: Int) -> Condition:
    """`in_range`, and what follows from it that the solver would not find."""
    if not is_a(extent, "steps"):
        return in_range(index, extent)
    return both(in_range(index, extent), in_range(index * extent.args[1], extent.args[0]))


def negation(condition: Condition) -> Condition:
    if type(condition) is bool:
        return not condition
    if condition.op == "nonnegative":
        return at_most(condition.args[0], -1)
    return condition.args[0] if condition.op == "not" else term("not", condition)


def conjuncts(condition: Condition) -> tuple[Condition, ...]:
    return () if condition is True else condition.args if is_a(condition, "and") else (condition,)


def both(*conditions: Condition) -> Condition:
    parts = dict.fromkeys(part for each in conditions for part in conjuncts(each))
    if False in parts or not parts:
        return not parts
    return term("and", *parts) if len(parts) > 1 else next(iter(parts))


_CONSTRUCTORS: dict[str, Callable[..., Any]] = {
    "polynomial": lambda *items: sum(math.prod(factors, start=c) for factors, c in items),
    "quotient": quotient,
    "steps": steps,
    "either": either,
    "dilated": dilated,
    "digit": digit,
    "most": most,
    "index": as_index,
    "nonnegative": partial(at_most, 0),
    "zero": partial(equal, b=0),
    "within": within,
    "not": negation,
    "and": both,
}


def rebuilt(op: str, args: tuple[Any, ...]) -> Any:
    return _CONSTRUCTORS[op](*args) if op in _CONSTRUCTORS else term(op, *args)


def substituted(value: Any, values: Mapping[Term, Any], memo: dict[Term, Any] | None = None) -> Any:
    """`value`, which may be nested tuples, with `values` in place of those symbols."""
    known, keys = {} if memo is None else memo, values.keys()

    def visit(each: Any) -> Any:
        if type(each) is tuple:
            return tuple([visit(item) for item in each])
        if type(each) is not Term or keys.isdisjoint(each.free):
            return each
        if each not in known:
            known[each] = values[each] if each in values else rebuilt(each.op, visit(each.args))
        return known[each]

    return visit(value)
