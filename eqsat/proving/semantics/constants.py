"""Functions that look into constants. A test parts the path, and only its true side learns."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np

from eqsat.dsl import functions
from eqsat.dsl.bindings import Undefined
from eqsat.ir.types import DType, Kind, TensorType
from eqsat.proving.semantics.properties import assume_band, assume_of_elements, record
from eqsat.proving.semantics.tensor import (
    FLOATS,
    INEXACT,
    INTEGERS,
    REAL,
    Tensor,
    apply,
    cases,
    compare,
    convert,
    literal,
    of_kind,
    splat,
    truth,
)
from eqsat.proving.symbolic.path import Path, is_integer
from eqsat.proving.symbolic.solver import Obstacle
from eqsat.proving.symbolic.terms import (
    Choice,
    Condition,
    Int,
    Term,
    as_index,
    at_most,
    both,
    equal,
    most,
    term,
)

_DIRECTIONS = {"<": "LT", "<=": "LE", ">": "GT", ">=": "GE", "==": "EQ", "!=": "NE"}


@dataclass
class Measure:
    """A float that a guard takes from a constant: its one value, or the least of some function."""

    path: Path
    constant: Tensor
    function: Callable[[Term], Term] | None = None

    def compared(self, symbol: str, other: Any, is_reversed: bool) -> bool:
        is_bound = symbol in (("<", "<=") if is_reversed else (">", ">="))
        is_exact = type(other) is float or (type(other) is int and abs(other) <= 2**53)
        is_exact &= self.path.is_surely(self.constant.dtype, FLOATS) or other in (0, 1)
        if not is_exact or (self.function and not is_bound):
            raise Obstacle("this comparison of a constant is not encoded")
        holds = self.path.choose([True, False])

        def hypothesis(x: Term) -> Term:
            x = self.function(x) if self.function else x
            # Any float type holds 0 and 1, which saves the solver a conversion.
            x = x if other in (0, 1) else convert(x, DType.f64)
            pair = (x, literal(x.args[0], other))[:: -1 if is_reversed else 1]
            test = compare(pair[0], pair[1], _DIRECTIONS[symbol])
            return test if holds else apply("not", DType.i1, test)

        if holds or not self.function:
            assume_of_elements(self.constant, hypothesis)
        return holds


@cache
def types_holding(text: str) -> frozenset[DType]:
    def holds(dtype: DType) -> bool:
        try:
            functions.splat(int(text) if text.lstrip("-").isdigit() else float(text), _of(dtype))
        except (OverflowError, TypeError, ValueError):
            return False
        return True

    with np.errstate(all="ignore"):
        return frozenset(filter(holds, DType))


def _of(dtype: DType) -> TensorType:
    return TensorType((), dtype)


def number(path: Path, value: Any, dtype: Choice) -> Term:
    """A rule skips the matches whose type does not hold its number."""
    if isinstance(value, int | float):
        value = int(value) if type(value) is bool else value
        path.numbers.among(dtype, types_holding(repr(value)))
        return literal(dtype, value)
    if not is_integer(value):
        raise Obstacle("a splat of this value is not encoded")
    if path.is_surely(dtype, INTEGERS):
        path.numbers.that(is_held(path, value, dtype))
        return term("integer", dtype, value)
    if path.numbers is not path and not path.is_surely(dtype, INEXACT):
        raise Obstacle("a bound for several kinds of types is not encoded")
    if path.is_among(dtype, [DType.i1]):
        raise Obstacle("a boolean splat of an unknown number is not encoded")
    return term("count", dtype, value)


def lowest(path: Path, dtype: Choice) -> Int:
    """The number from which on the type has every integer."""
    if path.is_among(dtype, of_kind(Kind.SIGNED)):
        return -most(dtype) - 1
    return -most(dtype) if path.is_among(dtype, INEXACT) else 0


def is_held(path: Path, value: Int, dtype: Choice) -> Condition:
    return both(at_most(lowest(path, dtype), value), at_most(value, most(dtype)))


def _is_splat(path: Path, c: Tensor) -> bool:
    """An empty constant is a splat, but it has no element to go wrong."""
    if not c.is_constant:
        raise Obstacle("only a constant can be a splat")
    if not c.is_splat and path.choose([True, False] if c.rank else [True]):
        c.fill(c.at((0,) * c.rank))
    return c.is_splat


def _scalar(path: Path, c: Tensor) -> Any:
    if not _is_splat(path, c):
        raise Undefined("the constant is not a splat")
    if not path.is_among(c.dtype, INTEGERS):
        return Measure(path, c)
    if (element := c.at((0,) * c.rank)).op == "read":
        path.that(is_held(path, value := path.integer(), c.dtype))
        c.fill(element := term("integer", c.dtype, value))
    return as_index(element)


def _is_neutral(path: Path, c: Tensor, op: Choice) -> bool:
    if holds := path.choose([True, False]):
        if (op := path.pick(op)) != "add":
            path.among(c.dtype, REAL)
        _learn(c, term("neutral", c.dtype, op))
    return holds


def _is_zero(path: Path, c: Tensor) -> bool:
    if holds := path.choose([True, False]):
        _learn(c, literal(c.dtype, 0))
    return holds


def _learn(c: Tensor, value: Term) -> None:
    if not c.is_constant:
        raise Obstacle("only a constant has a known value")
    c.fill(value)


def equal_constants(path: Path, a: Tensor, b: Tensor) -> bool:
    if holds := a is b or path.choose([True, False]):
        path.same((a.shape, a.dtype), (b.shape, b.dtype))
        a, b = (b, a) if b.name is None else (a, b)
        if a.name or a.is_splat:  # any other may be computed from `b`
            b.element, b.is_splat = a.element, a.is_splat
    return holds


def _is_power_of_two(path: Path, c: Tensor) -> bool:
    if holds := _is_splat(path, c) and path.choose([True, False]):
        if not path.is_among(c.dtype, INTEGERS):
            raise Obstacle("a power of two is encoded only for integers")
        dtype = path.pick(c.dtype)
        c.fill(literal(dtype, 2 ** path.choose(range(dtype.bits - dtype.is_signed))))
    return holds


def _is_diagonal(path: Path, c: Tensor) -> bool:
    if holds := c.rank == 2 and path.choose([True, False]):
        path.same(*c.shape)
        old, zero = c.element, literal(c.dtype, 0)
        c.element = lambda i: cases([(equal(*i), old(i))], zero)
    return holds


def _diagonal(path: Path, c: Tensor) -> Tensor:
    if c.rank != 2 or not path.implies(equal(*c.shape)):
        raise Obstacle("only the diagonal of a square matrix is encoded")
    return Tensor(c.shape[:1], c.dtype, lambda i: c.at(i * 2), is_constant=True)


def _diagonal_indices(path: Path, length: Any) -> Tensor:
    path.that(both(at_most(0, length), at_most(length - 1, most(DType.i32))))
    return Tensor((length, 2), DType.i32, lambda i: term("integer", DType.i32, i[0]), True)


def _is_diagonal_indices(path: Path, c: Tensor) -> bool:
    if not path.is_surely(c.dtype, INTEGERS):
        raise Obstacle("indices that are no integers are not encoded")
    if holds := c.rank == 2 and path.choose([True, False]):
        path.same(c.shape[1], 2)
        path.that(at_most(c.shape[0] - 1, most(c.dtype)))
        c.element = lambda i: term("integer", c.dtype, i[0])
    return holds


def _is_iota(path: Path, c: Tensor) -> bool:
    if not path.is_surely(c.dtype, INTEGERS):
        raise Obstacle("an iota is encoded only for integers")
    if holds := c.rank == 1 and path.choose([True, False]):
        path.that(at_most(c.shape[0] - 1, most(c.dtype)))
        c.element = lambda i: term("integer", c.dtype, i[0])
    return holds


def _has(property: str, path: Path, c: Tensor) -> bool:
    if c.rank < 2 or not (property == "orthogonal" or path.implies(equal(*c.shape[-2:]))):
        raise Obstacle(f"only a square matrix can be {property}")
    if not path.is_surely(c.dtype, FLOATS) and property != "permutation":
        raise Obstacle(f"only a matrix of floats can be {property}")
    if holds := path.choose([True, False]):
        record(path, c, property)
    return holds


def _is_true_in_triangle(path: Path, c: Tensor, lower: Choice) -> bool:
    if c.rank < 2 or not path.is_surely(c.dtype, [DType.i1]):
        raise Obstacle("only a matrix of booleans is a mask")
    if holds := path.choose([True, False]):
        old, order = c.element, -1 if path.pick(lower) else 1
        c.element = lambda i: cases([(at_most(*i[-2:][::order]), truth(True))], old(i))
    return holds


def _bandwidths(path: Path, c: Tensor) -> tuple[Int, ...]:
    if c.rank < 2:
        raise Undefined("it is no matrix")
    assume_band(c, band := path.integers(2, 0), is_real=False)
    return band


def _extremes(path: Path, c: Tensor) -> tuple[Int, ...]:
    if not path.is_surely(c.dtype, INTEGERS):
        raise Obstacle("the extremes are encoded only for integers")
    for end, direction in zip(ends := path.integers(2), ("GE", "LE"), strict=True):
        path.that(is_held(path, end, c.dtype))
        bound = term("integer", c.dtype, end)
        assume_of_elements(c, partial(compare, b=bound, direction=direction))
    return ends


def _least(function: Callable[[Term], Term]) -> Callable[[Path, Tensor], Measure]:
    def measure(path: Path, c: Tensor) -> Measure:
        if not path.is_surely(c.dtype, FLOATS):
            raise Obstacle("the least element is encoded only for floats")
        return Measure(path, c, function)

    return measure


CONSTANTS: dict[str, Callable[..., Any]] = {
    "splat": lambda path, value, like: splat(like.shape, number(path, value, like.dtype)),
    "index": lambda path, value: splat((), number(path, value, DType.i32)),
    "scalar": _scalar,
    "is_splat": _is_splat,
    "is_neutral": _is_neutral,
    "is_power_of_two": _is_power_of_two,
    "is_diagonal": _is_diagonal,
    "diagonal": _diagonal,
    "diagonal_indices": _diagonal_indices,
    "is_diagonal_indices": _is_diagonal_indices,
    "is_symmetric": partial(_has, "symmetric"),
    "is_positive_definite": partial(_has, "positive_definite"),
    "is_orthogonal": partial(_has, "orthogonal"),
    "is_permutation_matrix": partial(_has, "permutation"),
    "is_true_in_triangle": _is_true_in_triangle,
    "is_iota": _is_iota,
    "is_zero": _is_zero,
    "bandwidths": _bandwidths,
    "extremes": _extremes,
    "least": _least(lambda x: x),
    "least_magnitude": _least(lambda x: apply("abs", x.args[0], x)),
}
