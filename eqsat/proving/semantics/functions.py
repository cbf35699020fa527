"""The functions and operators of expressions, on symbolic values.

Functions of lists and axes are the rule evaluator's own. They get integers that part the path
whenever they are compared. The others have a symbolic form here, or are an obstacle.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from functools import partial, reduce
from types import SimpleNamespace
from typing import Any

from eqsat.dsl.bindings import Undefined
from eqsat.dsl.functions import FUNCTIONS, OPERATORS
from eqsat.ir.types import DType
from eqsat.proving.semantics.constants import CONSTANTS, Measure, equal_constants, lowest
from eqsat.proving.semantics.tensor import INTEGERS, Tensor
from eqsat.proving.symbolic import terms
from eqsat.proving.symbolic.path import Path, is_integer
from eqsat.proving.symbolic.solver import Obstacle
from eqsat.proving.symbolic.terms import Condition, Int, Shape, Term, at_most, both, is_a

# These only move, add, multiply and compare the integers that they get.
GENERIC = frozenset(
    """len identity sorted is_sorted replace repeat flattened common positions differing plus minus
    times unit_axes squeezed squeezed_axes reshaped_axes lhs_labels rhs_labels
    by_label products kronecker_shape outer_axes inner_axes
    diagonal_padding sum ++ - [] [:]""".split()  # noqa: SIM905
)
_CONDITIONS = "nonnegative", "zero", "not", "and"
_ORDERS: dict[str, Callable[[Int, Int], Condition]] = {
    "<=": at_most,
    "<": lambda a, b: at_most(a + 1, b),
    ">=": lambda a, b: at_most(b, a),
    ">": lambda a, b: at_most(b + 1, a),
}
_RING: dict[str, Callable[..., Int]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "negate": operator.neg,
}


class _Unknown:
    """A term as the evaluator's functions see it. It cannot be hashed or used as an index."""

    def __init__(self, path: Path, value: Term) -> None:
        self.path, self.value = path, value

    def _lifted(self, symbol: str, other: Any, is_reversed: bool = False) -> Any:
        operands = (self.value, _unwrapped(other))[:: -1 if is_reversed else 1]
        if not all(map(is_integer, operands)):
            raise TypeError(symbol)
        if symbol in _ORDERS:
            return self.path.decide(_ORDERS[symbol](*operands))
        return _wrapped(self.path, call(self.path, symbol, operands))

    def __eq__(self, other: object) -> bool:
        return _are_equal(self.path, self.value, _unwrapped(other))

    def __bool__(self) -> bool:
        raise TypeError("the truth of an unknown")

    def __neg__(self) -> Any:
        return self._lifted("*", -1)


for _name, _symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">="}.items():
    setattr(_Unknown, f"__{_name}__", lambda a, b, s=_symbol: a._lifted(s, b))
for _name, _symbol in {"add": "+", "sub": "-", "mul": "*"}.items():
    setattr(_Unknown, f"__{_name}__", lambda a, b, s=_symbol: a._lifted(s, b))
    setattr(_Unknown, f"__r{_name}__", lambda a, b, s=_symbol: a._lifted(s, b, True))


def _wrapped(path: Path, value: Any) -> Any:
    if type(value) is tuple:
        return tuple([_wrapped(path, item) for item in value])
    if type(value) is Tensor:
        return _Shaped(shape=_wrapped(path, path.resolved(value.shape)))
    return _Unknown(path, value) if type(value) is Term else value


class _Shaped(SimpleNamespace):
    def __eq__(self, other: object) -> bool:
        raise TypeError("a comparison of tensors")


def _unwrapped(value: Any) -> Any:
    if type(value) is tuple:
        return tuple([_unwrapped(item) for item in value])
    if type(value) is _Shaped:
        raise TypeError("a tensor in a list")
    return value.value if type(value) is _Unknown else value


def is_known(value: Any) -> bool:
    if type(value) is tuple:
        return all(map(is_known, value))
    return not isinstance(value, Term | Tensor | Measure)


def is_condition(value: Any) -> bool:
    return type(value) is bool or is_a(value, *_CONDITIONS)


def is_plain(value: Any) -> bool:
    """Whether `Path.same` compares it as Python would."""
    if type(value) is tuple:
        return all(map(is_plain, value))
    return not isinstance(value, Tensor | Measure | float | bool) and not is_condition(value)


def _are_equal(path: Path, a: Any, b: Any) -> bool:
    if type(a) is type(b) is Tensor and a.is_constant and b.is_constant:
        return equal_constants(path, a, b)
    if type(a) is bool and is_a(b, "choice"):
        a, b = b, a
    if not (is_plain(a) and (is_plain(b) or (is_a(a, "choice") and type(b) is bool))):
        raise Obstacle("a comparison of such values is not encoded")
    return path.are_same(a, b)


def _extreme(pair: Callable[[Int, Int], Int], path: Path, *values: Any) -> Int:
    if not all(map(is_integer, values)):
        raise Obstacle("min and max are encoded only for integers")
    return reduce(pair, values)


def _pairwise(pair: Callable[[Int, Int], Int], path: Path, v: Shape, w: Any) -> Shape:
    others = w if type(w) is tuple else (w,) * len(v)
    return tuple(_extreme(pair, path, *each) for each in zip(v, others, strict=True))


def _shape(x: Tensor | Shape) -> Shape:
    return x if isinstance(x, tuple) else x.shape


def _limits(path: Path, start: Shape, shape: Shape, stride: Shape) -> Shape:
    return tuple(a + terms.dilated(n, s) for a, n, s in zip(start, shape, stride, strict=True))


def _mask_bandwidths(shape: Shape, axis: int, direction: str, k: Int) -> Shape:
    if len(shape) < 2 or type(axis) is not int or not is_integer(k):
        raise Obstacle("'mask_bandwidths' is not encoded for these values")
    order = 1 if axis == len(shape) - 2 else -1
    own, other = shape[-2:][::order]
    most = {"EQ": k, "LE": k, "LT": k - 1}.get(direction, own)
    least = {"EQ": k, "GE": k, "GT": k + 1}.get(direction, -other)
    widths = terms.smaller(most, own - 1), terms.smaller(-least, other - 1)
    return tuple(terms.larger(0, width) for width in widths)[::order]


def _holds(path: Path, dtype: Any, values: Any) -> Condition:
    if is_integer(values):
        return at_most(values, terms.most(dtype))
    known, holds = path.pick(values), FUNCTIONS["holds"]
    return path.is_among(dtype, [each for each in DType if holds(each, known)])


SYMBOLIC: dict[str, Callable[..., Any]] = {
    "shape": lambda path, x: x.shape,
    "rank": lambda path, x: len(_shape(x)),
    "axes": lambda path, x: tuple(range(len(_shape(x)))),
    "size": lambda path, x: math.prod(_shape(x)),
    "dtype": lambda path, x: x.dtype,
    "lowest": lowest,
    "highest": lambda path, dtype: terms.most(dtype),
    "min": partial(_extreme, terms.smaller),
    "max": partial(_extreme, terms.larger),
    "smaller": partial(_pairwise, terms.smaller),
    "larger": partial(_pairwise, terms.larger),
    "limits": _limits,
    "holds": _holds,
    "is_integer": lambda path, dtype: path.is_among(dtype, INTEGERS),
    "negated": lambda path, direction: FUNCTIONS["negated"](path.pick(direction)),
    "==": _are_equal,
    "!=": lambda path, a, b: not _are_equal(path, a, b),
    **CONSTANTS,
}


def call(path: Path, name: str, arguments: tuple[Any, ...]) -> Any:
    """The value of a function or an operator. Raises `Undefined` only where it has none."""
    if name in ("not", "all", "any") and all(map(is_condition, arguments)):
        if name == "all":
            return both(*arguments)
        none = both(*map(terms.negation, arguments))
        return none if name == "not" else terms.negation(none)
    arguments = tuple(path.decide(x) if is_condition(x) else x for x in path.resolved(arguments))
    if name in ("mask_bandwidths", "[]"):
        arguments = tuple(path.pick(x) if is_a(x, "choice") else x for x in arguments)
    if name == "mask_bandwidths":
        return _mask_bandwidths(*arguments)
    function = FUNCTIONS.get(name) or OPERATORS[name]
    try:
        if is_known(arguments) and name not in CONSTANTS:
            return function(*arguments)
        if name in _ORDERS or name in ("==", "!="):
            for side, each in enumerate(arguments):
                if isinstance(each, Measure):
                    return each.compared(name, arguments[1 - side], is_reversed=bool(side))
        if name in SYMBOLIC:
            return SYMBOLIC[name](path, *arguments)
        if all(map(is_integer, arguments)):
            if name in _RING or name in _ORDERS:
                return (_RING | _ORDERS)[name](*arguments)
            if name in ("//", "%") and path.implies(at_most(1, arguments[1])):
                whole = terms.quotient(*arguments)
                return whole if name == "//" else arguments[0] - whole * arguments[1]
        if name in _ORDERS and math.inf in arguments and any(map(is_integer, arguments)):
            return function(*(0 if is_integer(x) else x for x in arguments))
        if name in GENERIC:
            return _unwrapped(function(*_wrapped(path, arguments)))
    except (ArithmeticError, LookupError, ValueError) as error:
        raise Undefined(str(error)) from None
    except (AttributeError, TypeError):
        pass
    raise Obstacle(f"'{name}' is not encoded for these values")
