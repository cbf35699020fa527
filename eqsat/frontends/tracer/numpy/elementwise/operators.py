"""Gives a traced array Python's operators. Among Python's own numbers they follow its rules."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from eqsat.errors import Error
from eqsat.frontends.tracer.core.array import Traced, is_weak, weakened
from eqsat.frontends.tracer.core.dispatch import unsupported
from eqsat.frontends.tracer.core.operands import for_promotion

_ARITHMETIC = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "truediv": np.divide,
    "floordiv": np.floor_divide,
    "mod": np.remainder,
    "pow": np.power,
    "matmul": np.matmul,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "divmod": np.divmod,
    "lshift": np.left_shift,
    "rshift": np.right_shift,
}
_OTHER_OPERATORS = {
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
    "eq": np.equal,
    "ne": np.not_equal,
    "neg": np.negative,
    "pos": np.positive,
    "abs": np.absolute,
    "invert": np.invert,
}
# These take a Python bool for an int: True + True is 2.
_COUNT_TRUTH = {*_ARITHMETIC.values(), np.negative, np.positive, np.absolute, np.invert}
_COUNT_TRUTH -= {np.bitwise_and, np.bitwise_or, np.bitwise_xor}


def _operate(ufunc: Any, *operands: Any) -> Any:
    if len(operands) != ufunc.nin:
        raise Error(unsupported("pow with a modulus"))
    if all(map(is_weak, operands)):
        return _on_python_numbers(ufunc, *operands)
    if ufunc is np.multiply and any(isinstance(x, list | tuple) for x in operands):
        count = next(x for x in operands if isinstance(x, Traced))
        if not count.is_array and count.dtype.kind in "biu":
            raise Error("cannot repeat a sequence a traced number of times; use np.multiply")
    base, exponent = operands[0], operands[-1]
    if ufunc is np.power and type(exponent) is int and exponent == 2 and base.shape:
        return np.square(base)  # as NumPy does, which for bool gives another type
    return ufunc(*operands)


def _on_python_numbers(ufunc: Any, *operands: Any) -> Any:
    if ufunc in _COUNT_TRUTH:
        operands = tuple(_as_int(x) if type(for_promotion(x)) is bool else x for x in operands)
    are_ints = all(type(for_promotion(x)) is int for x in operands)
    if ufunc is np.power and are_ints and isinstance(operands[1], Traced):
        raise Error(
            "in Python, the type of int ** int depends on the sign of the exponent; "
            "write 2.0 ** i for a float, or np.power(2, i) for an integer"
        )
    results = ufunc(*operands)
    return tuple(map(weakened, results)) if ufunc.nout > 1 else weakened(results)


def _as_int(truth: Any) -> Any:
    return weakened(truth.astype(int)) if isinstance(truth, Traced) else int(truth)


def _forward(ufunc: Any) -> Callable[..., Any]:
    return lambda *operands: _operate(ufunc, *operands)


def _reflected(ufunc: Any) -> Callable[..., Any]:
    return lambda x, y: _operate(ufunc, y, x)


def _in_place(ufunc: Any) -> Callable[..., Any]:
    return lambda x, y: ufunc(x, y, out=x) if x.is_array else _operate(ufunc, x, y)


for _name, _ufunc in (_ARITHMETIC | _OTHER_OPERATORS).items():
    setattr(Traced, f"__{_name}__", _forward(_ufunc))
for _name, _ufunc in _ARITHMETIC.items():
    setattr(Traced, f"__r{_name}__", _reflected(_ufunc))
    setattr(Traced, f"__i{_name}__", _in_place(_ufunc))
