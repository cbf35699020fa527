"""Python's builtins and the `math` module, on traced numbers."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from eqsat.errors import Error
from eqsat.frontends.tracer.core.array import Traced, is_weak, weakened
from eqsat.frontends.tracer.core.operands import apply, has_traced, tensor, traced
from eqsat.frontends.tracer.core.workspace import Workspace, plain
from eqsat.frontends.tracer.numpy.masks import Picked


def _real_value(x: Any) -> Any:
    """A value of the type that `x` stands for."""
    if isinstance(x, Traced):
        return x.specimen()
    if isinstance(x, Picked):
        return np.zeros(0, x.dtype)
    return plain(x) if isinstance(x, Workspace) else x


def _type(*args: Any, **kwargs: Any) -> Any:
    return type(_real_value(args[0])) if len(args) == 1 else type(*args, **kwargs)


def _isinstance(x: Any, kinds: Any, /) -> bool:
    return isinstance(_real_value(x), kinds)


def _hasattr(x: Any, name: str, /) -> bool:
    return hasattr(_real_value(x), name)


def _len(x: Any, /) -> Any:
    return x.length() if isinstance(x, Picked) else len(x)


def _number(x: Any, dtype: Any) -> Any:
    if np.ndim(x):
        raise Error(f"Python needs one number here, got shape {np.shape(x)}; use NumPy's function")
    if np.iscomplexobj(x) and dtype in (int, float):
        raise Error("Python needs a real number here; take .real or abs")
    return Traced(tensor(x, dtype), is_weak=True)


def _complex(real: Any, imag: Any = None) -> Any:
    if imag is None:
        return _number(real, complex)
    return weakened(apply("complex", _number(real, float), _number(imag, float)))


def _on_floats(ufunc: Any, *operands: Any) -> Any:
    if len(operands) != ufunc.nin:
        raise Error(f"cannot trace {ufunc.__name__} of {len(operands)} arguments")
    return weakened(ufunc(*(_number(x, float) for x in operands)))


def _to_integer(ufunc: Any, x: Any) -> Any:
    return _number(ufunc(x) if x.dtype.kind == "f" else x, int)


def _logarithm(x: Any, base: Any = None) -> Any:
    result = _on_floats(np.log, x)
    return result if base is None else result / _on_floats(np.log, base)


def _special(op: str, x: Any) -> Any:
    return weakened(apply(op, _number(x, float)))


def _extreme(builtin: Any, beats: Any, /, *args: Any, **options: Any) -> Any:
    """`max` or `min`. The first of equal or unordered values wins, as in Python."""
    if options or not args:
        return builtin(*args, **options)
    values = list(args[0] if len(args) == 1 else args)
    if not has_traced(values) or any(isinstance(x, list | tuple) or np.ndim(x) for x in values):
        return builtin(values)
    best = values[0]
    for x in values[1:]:
        best = Traced(
            tensor(np.where(traced(beats(x, best)), x, best)), is_weak(x) and is_weak(best)
        )
    return best


def _if_traced(original: Any, replacement: Any, /, *args: Any, **kwargs: Any) -> Any:
    is_traced = not kwargs and any(isinstance(x, Traced) for x in args)
    return replacement(*args) if is_traced else original(*args, **kwargs)


_SAME_NAME = "sqrt cbrt exp exp2 expm1 log2 log10 log1p sin cos tan sinh cosh tanh fabs fmod hypot"
_SAME_NAME += " copysign degrees radians isnan isinf isfinite"
_INVERSES = "sin cos tan tan2 sinh cosh tanh"
_UFUNCS = {
    **{name: name for name in _SAME_NAME.split()},
    **{f"a{name}": f"arc{name}" for name in _INVERSES.split()},
    "pow": "power",
}
_ON_TRACED: dict[Any, Callable[..., Any]] = {
    **{kind: partial(_number, dtype=kind) for kind in (bool, int, float)},
    **{getattr(math, ours): partial(_on_floats, getattr(np, its)) for ours, its in _UFUNCS.items()},
    **{getattr(math, n): partial(_to_integer, getattr(np, n)) for n in ("floor", "ceil", "trunc")},
    **{getattr(math, op): partial(_special, op) for op in ("erf", "erfc", "lgamma")},
    np.ndenumerate: lambda x: ((at, x[at]) for at in np.ndindex(x.shape)),
    math.log: _logarithm,
    complex: _complex,
}

# By the identity of the original, since a callee need not be hashable.
REPLACEMENTS: dict[int, Callable[..., Any]] = {
    **{id(each): partial(_if_traced, each, ours) for each, ours in _ON_TRACED.items()},
    id(max): partial(_extreme, max, lambda x, best: x > best),
    id(min): partial(_extreme, min, lambda x, best: x < best),
    id(type): _type,
    id(isinstance): _isinstance,
    id(hasattr): _hasattr,
    id(len): _len,
}
