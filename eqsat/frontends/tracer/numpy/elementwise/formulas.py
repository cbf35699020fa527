"""Each ufunc, as an op of the IR or as a formula.

A formula gets traced operands that NumPy's promotion has already converted.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from eqsat.errors import Error
from eqsat.frontends.tracer.core.array import Traced
from eqsat.frontends.tracer.core.operands import apply, element_type, tensor, traced
from eqsat.ir.building import derived
from eqsat.ir.building.derived import broadcast_together
from eqsat.ir.building.tensor import Tensor
from eqsat.ir.types import DType

Formula = Callable[..., Any]


def _by_kind(**formulas: Formula | str) -> Formula:
    """The keywords are NumPy's kinds of dtype: b, i, u, f and c."""

    def choose(x: Any, *others: Any) -> Any:
        for kinds, formula in formulas.items():
            if x.dtype.kind in kinds:
                return evaluate(formula, x, *others)
        raise Error(f"cannot trace this function on {x.dtype}; convert with .astype first")

    return choose


def evaluate(formula: Formula | str, *operands: Any) -> Any:
    return apply(formula, *operands) if isinstance(formula, str) else formula(*operands)


def _same(x: Any) -> Any:
    return x


def _never(x: Any) -> Any:
    return np.zeros_like(x, bool)


def _compare(direction: str, x: Any, y: Any) -> Any:
    if x.dtype == y.dtype:
        return apply("compare", x, y, direction=direction)
    # No type holds both int64 and uint64. A float does hold their signs.
    exact = _compare(direction, x.astype(np.uint64), y.astype(np.uint64))
    return np.where((x < 0) | (y < 0), _compare(direction, x.astype(float), y.astype(float)), exact)


def _bits(x: Any) -> Any:
    return apply("bitcast", x, dtype=DType[f"i{8 * x.dtype.itemsize}"])


def _on_tensors(function: Callable[..., Tensor], *leading: Any) -> Formula:
    return lambda *xs: Traced(function(*leading, *broadcast_together(list(map(tensor, xs)))))


def _divmod(x: Any, y: Any) -> tuple[Any, Any]:
    """The IR rounds a quotient toward zero, and NumPy rounds it down."""
    rest = apply("remainder", x, y)
    is_over = (rest != 0) & ((rest < 0) != (y < 0))
    modulus = np.where(is_over, rest + y, rest)
    if x.dtype.kind != "f":
        return np.where(y == 0, 0, apply("divide", x, y) - is_over), np.where(y == 0, 0, modulus)
    near = (x - rest) / y - is_over
    whole = np.floor(near) + (near - np.floor(near) > 0.5)
    quotient = np.where(y == 0, x / y, np.where(near == 0, np.copysign(0, x / y), whole))
    return quotient, np.where(rest == 0, np.copysign(0, y), modulus)


def _power(x: Any, y: Any) -> Any:
    if (exponent := tensor(y).literal) is not None:
        if x.dtype.kind == "i" and (exponent.data < 0).any():
            raise Error("integers to negative integer powers are not allowed; use a float")
        if not y.shape and exponent.data == 0.5:  # as NumPy does; they differ at -0.0 and -inf
            return np.sqrt(x)
    return apply("power", x, y)


def _hypot(x: Any, y: Any) -> Any:
    return abs(apply("complex", x, y))


def _logaddexp(x: Any, y: Any) -> Any:
    return np.where(x == y, x + math.log(2), np.maximum(x, y) + np.log1p(np.exp(-abs(x - y))))


def _times(logarithm: Formula, x: Any, y: Any) -> Any:
    return np.where((x == 0) & (y == y), 0, x * logarithm(y))


def _logical(op: str) -> Formula:
    return lambda *operands: apply(op, *(traced(x, bool) for x in operands))


_SAME_NAME = "add subtract multiply divide sqrt cbrt exp expm1 log log1p sin cos tan sinh cosh tanh"
_INVERSES = "sin cos tan tan2 sinh cosh tanh"
_DIRECTIONS = {
    "equal": "EQ",
    "not_equal": "NE",
    "less": "LT",
    "less_equal": "LE",
    "greater": "GT",
    "greater_equal": "GE",
}
COMPARISONS = set(_DIRECTIONS)

NUMPY: dict[str, Formula | str] = {
    **{name: name for name in _SAME_NAME.split()},
    **{f"arc{name}": f"a{name}" for name in _INVERSES.split()},
    **{name: partial(_compare, direction) for name, direction in _DIRECTIONS.items()},
    **{f"bitwise_{op}": op for op in ("and", "or", "xor")},
    **{f"logical_{op}": _logical(op) for op in ("and", "or", "xor", "not")},
    **{name: _by_kind(biuf=name) for name in ("maximum", "minimum")},
    **{name: _by_kind(f=name, biu=_same) for name in ("floor", "ceil")},
    **dict.fromkeys(["deg2rad", "radians"], lambda x: x * (math.pi / 180)),
    **dict.fromkeys(["rad2deg", "degrees"], lambda x: x * (180 / math.pi)),
    **dict.fromkeys(["power", "float_power"], _power),
    "negative": "negate",
    "positive": _same,
    "invert": "not",
    "absolute": _by_kind(ifc="abs", bu=_same),
    "fabs": "abs",
    "sign": _by_kind(ic="sign", f=lambda x: apply("sign", x) + 0, u=lambda x: x != 0),
    "signbit": lambda x: _bits(x) < 0,
    "copysign": _on_tensors(derived.copy_sign),
    "nextafter": "next_after",
    "conjugate": _on_tensors(Tensor.conjugate),
    "rint": _by_kind(f="round_nearest_even"),
    "trunc": _by_kind(f=_on_tensors(derived.truncate), biu=_same),
    "square": lambda x: x * x,
    "reciprocal": _by_kind(fc=lambda x: 1 / x),
    "exp2": lambda x: 2**x,
    "log2": _on_tensors(derived.logarithm, 2),
    "log10": _on_tensors(derived.logarithm, 10),
    "logaddexp": _logaddexp,
    "hypot": _hypot,
    "heaviside": lambda x, y: np.where(x == 0, y, np.where(x != x, x, x > 0)),
    "fmax": _by_kind(biuf=_on_tensors(derived.ignoring_nan, "maximum")),
    "fmin": _by_kind(biuf=_on_tensors(derived.ignoring_nan, "minimum")),
    "divmod": _divmod,
    "floor_divide": lambda x, y: _divmod(x, y)[0],
    "remainder": lambda x, y: _divmod(x, y)[1],
    "fmod": _by_kind(f="remainder", iu=lambda x, y: np.where(y == 0, 0, apply("remainder", x, y))),
    "left_shift": "shift_left",
    "right_shift": _by_kind(i="shift_right_arithmetic", u="shift_right_logical"),
    "isnan": lambda x: x != x,
    "isinf": _by_kind(f="is_inf", c=lambda z: np.isinf(z.real) | np.isinf(z.imag), biu=_never),
    "isfinite": _by_kind(f="is_finite", biuc=lambda x: ~(np.isinf(x) | np.isnan(x))),
}

SCIPY_SPECIAL: dict[str, Formula | str] = {
    **{name: name for name in ("erf", "erfc", "expm1", "log1p")},
    "gammaln": lambda x: np.where(x == -math.inf, x, apply("lgamma", x)),
    "psi": lambda x: np.where(x == 0, -1 / x, apply("digamma", x)),
    "erfinv": "erf_inv",
    "i1e": "bessel_i1e",
    "expit": "logistic",
    "log_expit": lambda x: -np.logaddexp(0, -x),
    "logit": lambda x: np.where(abs(x - 0.5) < 0.2, 2 * np.arctanh(2 * x - 1), np.log(x / (1 - x))),
    "ndtr": lambda x: apply("erfc", x * -math.sqrt(0.5)) / 2,
    "xlogy": partial(_times, np.log),
    "xlog1py": partial(_times, np.log1p),
}


def working_type(formula: Formula | str, dtype: Any) -> Any:
    """NumPy computes on 16-bit floats in 32 bits and rounds once, as an op of the IR does."""
    return dtype if isinstance(formula, str) else element_type(dtype).accumulator.numpy
