"""The names that `jax.export` gives to sizes. Only its assertions' messages keep them."""

from __future__ import annotations

import ast
import operator
import re
from collections.abc import Callable, Mapping

from eqsat.errors import Error

_SPECIFICATIONS = re.compile(r'polymorphic shapes specifications: ([^"\n]*?)\. Obtained')
_SHAPE = re.compile(r"\.shape = (\([^=]*\))(?=,\s*(?:kw)?args|$)")
_FUNCTIONS: dict[object, Callable[..., int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Pow: lambda base, exponent: base ** min(max(exponent, 0), 64),
    ast.USub: operator.neg,
    "floordiv": operator.floordiv,
    "mod": operator.mod,
    "max": max,
    "min": min,
}


def symbolic_shapes(text: str) -> list[str]:
    """One such as `(b, 2*n)` for each argument that has `?` sizes."""
    match = _SPECIFICATIONS.search(text)
    return _SHAPE.findall(match[1]) if match else []


def names_in(shape: str) -> list[str]:
    return re.findall(r"\b[A-Za-z_]\w*\b(?!\()", shape)


def evaluate(shape: str, dims: Mapping[str, int]) -> tuple[int, ...]:
    def value(node: ast.expr) -> int:
        match node:
            case ast.Constant(int() as number):
                return number
            case ast.Name(name):
                return dims[name]
            case ast.UnaryOp(op, operand):
                return _FUNCTIONS[type(op)](value(operand))
            case ast.BinOp(left, op, right):
                return _FUNCTIONS[type(op)](value(left), value(right))
            case ast.Call(ast.Name(name), arguments):
                return _FUNCTIONS[name](*map(value, arguments))
        raise KeyError(node)

    try:
        sizes = ast.parse(shape.replace("^", "**"), mode="eval").body
        return tuple(map(value, sizes.elts if isinstance(sizes, ast.Tuple) else [sizes]))
    except (SyntaxError, KeyError, TypeError, ValueError, ArithmeticError):
        raise Error(f"cannot work out the symbolic shape {shape:.60}") from None
