"""Symbolic tensors, and the terms for their elements. The first argument of each is its type.

read(name, index)               an element of a variable or a constant
literal(text)                   a number
neutral(combiner)               the identity of that op
count(n), integer(n)            n converted to the type; n, which the type is known to hold
apply(op, attributes, operands) an elementwise op
cases(branches, default)        the value of the one branch whose condition holds
fold(kind, init, ranges, body)  a reduction or a dot
in order(fold)                  a scatter's, which rounds after each update
given(value, hypothesis)        a value, with a boolean element that a premise makes true
matrix(indices, extents, body)  a matrix, as a function of its row and column
entry(op, attributes, matrices, index)   an element of the result of an op on matrices
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from eqsat.ir.types import DType, Kind
from eqsat.proving.symbolic.path import Obligations, Path
from eqsat.proving.symbolic.terms import Choice, Condition, Shape, Term, term


def of_kind(kind: Kind) -> frozenset[DType]:
    return frozenset(dtype for dtype in DType if dtype.kind in kind)


INTEGERS, FLOATS, COMPLEX = of_kind(Kind.INTEGER), of_kind(Kind.FLOAT), of_kind(Kind.COMPLEX)
INEXACT, REAL = FLOATS | COMPLEX, frozenset(DType) - COMPLEX


@dataclass(eq=False)
class Tensor:
    shape: Shape
    dtype: Choice
    element: Callable[[Shape], Term]  # premises and guards replace it as they learn more
    is_constant: bool = False
    is_splat: bool = False
    name: str | None = None  # of a variable or a constant of the pattern

    @property
    def rank(self) -> int:
        return len(self.shape)

    def at(self, index: Iterable[Any]) -> Term:
        return self.element(tuple(index))

    def fill(self, value: Term) -> None:
        self.element, self.is_splat = lambda _: value, True


class Site(NamedTuple):
    """Where an op stands: its conditions are assumed in a pattern, and shown on the right."""

    path: Path
    need: Path | Obligations


def unknown_tensor(path: Path, shape: Shape, dtype: Choice) -> Tensor:
    name = path.fresh().args[0]
    return Tensor(shape, dtype, lambda index: term("read", dtype, name, index), name=name)


def splat(shape: Shape, value: Term) -> Tensor:
    return Tensor(shape, value.args[0], lambda _: value, is_constant=True, is_splat=True)


def literal(dtype: Choice, value: float) -> Term:
    is_whole = abs(value) < 2**64 and value == int(value) and repr(value) != "-0.0"
    return term("literal", dtype, repr(int(value) if is_whole else value))


def value_of(number: Term) -> float:
    text: str = number.args[1]
    return int(text) if text.lstrip("-").isdigit() else float(text)


def apply(op: Choice, dtype: Choice, *operands: Term, attributes: tuple[Any, ...] = ()) -> Term:
    return term("apply", dtype, op, attributes, operands)


def compare(a: Term, b: Term, direction: str) -> Term:
    return apply("compare", DType.i1, a, b, attributes=(direction, "partial"))


def convert(x: Term, dtype: Choice) -> Term:
    return x if x.args[0] == dtype else apply("convert", dtype, x)


def truth(value: bool) -> Term:
    return literal(DType.i1, int(value))


def bare(x: Term) -> Term:
    """`x` without the hypotheses around it."""
    while x.op == "given":
        x = x.args[1]
    return x


def bound_by(x: Term) -> Iterable[Term]:
    """The indices of a fold or a matrix."""
    return dict(x.args[3]) if x.op == "fold" else x.args[1] if x.op == "matrix" else ()


def is_applied(x: Term, *ops: str) -> bool:
    return x.op in ("apply", "entry") and x.args[1] in ops


def is_literal(x: Term, value: int) -> bool:
    return (x := bare(x)).op == "literal" and x.args[1] == str(value)


def fold(
    path: Path, kind: Choice, init: Term, extents: Shape, body: Callable[[Shape], Term]
) -> Term:
    bound = tuple(path.fresh() for _ in extents)
    ranges = tuple(zip(bound, extents, strict=True))
    return term("fold", init.args[0], kind, init, ranges, body(bound))


def cases(branches: Iterable[tuple[Condition, Term]], default: Term | None = None) -> Term:
    """The conditions exclude one another. Without a default, one of them holds."""
    branches = tuple(branches)
    return term("cases", branches[0][1].args[0], branches, default)
