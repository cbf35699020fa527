"""Calls of ufuncs. NumPy itself chooses the types."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from eqsat.errors import Error
from eqsat.frontends.tracer.core.array import Traced, is_weak
from eqsat.frontends.tracer.core.dispatch import implements, unsupported
from eqsat.frontends.tracer.core.memory import FOREIGN_ARRAY
from eqsat.frontends.tracer.core.operands import for_promotion, stretched, tensor, traced
from eqsat.frontends.tracer.numpy.elementwise import formulas
from eqsat.frontends.tracer.numpy.indexing import Selection
from eqsat.frontends.tracer.numpy.linalg import products
from eqsat.frontends.tracer.numpy.reductions import combiner_of

_TABLES = {"numpy": formulas.NUMPY | products.UFUNCS, "scipy.special": formulas.SCIPY_SPECIAL}


def _formula(ufunc: np.ufunc) -> formulas.Formula | str:
    name = ufunc.__name__
    for module, table in _TABLES.items():
        if name in table and getattr(sys.modules.get(module), name, None) is ufunc:
            return table[name]
    raise Error(unsupported(name))


def _type_of(x: Any) -> Any:
    stand_in = for_promotion(x)
    if isinstance(stand_in, bool):
        return np.dtype(bool)
    return type(stand_in) if is_weak(x) else stand_in


@implements("ufunc.__call__")
def _call(
    ufunc: np.ufunc, *operands: Any, out: Any = None, where: Any = True, dtype: Any = None
) -> Any:
    formula = _formula(ufunc)
    if ufunc.__name__ in formulas.COMPARISONS:
        operands = _comparable(operands)
    types = ufunc.resolve_dtypes(
        (*map(_type_of, operands), *[None] * ufunc.nout),
        signature=(
            *[None] * ufunc.nin,
            *[dtype if dtype is None else np.dtype(dtype)] * ufunc.nout,
        ),
    )
    inputs = (
        traced(traced(x, type), formulas.working_type(formula, type))
        for x, type in zip(operands, types, strict=False)
    )
    values = formulas.evaluate(formula, *inputs)
    parts = zip(
        values if ufunc.nout > 1 else [values],
        types[ufunc.nin :],
        out or [None] * ufunc.nout,
        strict=True,
    )
    results = [_stored(Traced(tensor(x, type)), target, where) for x, type, target in parts]
    return results[0] if ufunc.nout == 1 else tuple(results)


def _comparable(operands: tuple[Any, ...]) -> tuple[Any, ...]:
    """NumPy compares a Python integer exactly, even with a type that cannot hold it."""
    types = [np.dtype(_type_of(x)) for x in operands]
    if any(type.kind not in "iu" for type in types):
        return operands
    limits = np.iinfo(types[1] if is_weak(operands[0]) else types[0])
    return tuple(
        x if type(x) is int and limits.min <= x <= limits.max else traced(x) for x in operands
    )


def _stored(value: Any, target: Any, where: Any) -> Any:
    if target is None:
        if where is True:
            return value
        return np.broadcast_arrays(value, where)[0].copy()  # NumPy leaves the others undefined
    _check_writable(target)
    if not np.can_cast(value.dtype, target.dtype, "same_kind"):
        raise Error(f"cannot store {value.dtype} in an array of {target.dtype}; use .astype")
    if where is not True:
        value = np.where(where, traced(value, target.dtype), target)
    target.memory.write(stretched(tensor(value, target.dtype), target.shape))
    return target


def _check_writable(target: Any) -> None:
    if not isinstance(target, Traced) or not target.is_array:
        raise Error(FOREIGN_ARRAY)


@implements("ufunc.outer")
def _outer(ufunc: np.ufunc, x: Any, y: Any, **options: Any) -> Any:
    x, y = traced(x), traced(y)
    return ufunc(x.reshape(x.shape + (1,) * y.ndim), y, **options)


@implements("ufunc.at")
def _at(ufunc: np.ufunc, x: Any, key: Any, value: Any) -> None:
    _check_writable(x)
    if not np.can_cast(np.result_type(x.dtype, for_promotion(value)), x.dtype, "same_kind"):
        raise Error(f"cannot combine these values into an array of {x.dtype}; use .astype")
    dtype = np.result_type(x.dtype, traced(value).dtype)
    if ufunc in (np.maximum, np.minimum) and dtype != x.dtype and dtype.kind in "iu":
        wide = x.astype(dtype)  # they compare before they wrap around
        _at(ufunc, wide, key, value)
        x[...] = wide
        return
    value = traced(value, x.dtype)
    if ufunc is np.subtract:
        ufunc, value = np.add, -value
    if ufunc.__name__.startswith("logical") and x.dtype != bool:
        raise Error(unsupported(f"{ufunc.__name__}.at on {x.dtype}"))
    combiner = combiner_of(ufunc, "at", x)
    x.memory.write(Selection(x.shape, key).write(tensor(x), tensor(value), combiner))
