"""Indexing with a traced mask. The size of `x[mask]` is unknown, so all elements are kept.

`x[m] = f(x[m])` becomes `where(m, f(x), x)`, and `x[m].sum()` becomes `x.sum(where=m)`.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from eqsat.errors import Error
from eqsat.frontends.tracer.core.array import Symbolic, Traced, weakened
from eqsat.frontends.tracer.core.dispatch import MASK_ADVICE, as_errors, implements
from eqsat.frontends.tracer.core.operands import stretched, tensor, traced
from eqsat.frontends.tracer.numpy.reductions import axes_of
from eqsat.ir.building.reductions import identity

UNKNOWN_SIZE = f"the size of x[mask] depends on the data, so {MASK_ADVICE}"
_ALL = slice(None)
_ELEMENTWISE = {
    *(np.where, np.clip, np.round, np.around, np.real, np.imag, np.angle, np.nan_to_num),
    *(np.isclose, np.sinc, np.astype, np.copy, np.zeros_like, np.ones_like, np.full_like),
}
# These are elementwise in the operand at this position, and take the others whole.
_OVER_ONE_OPERAND = {np.interp: 0, np.digitize: 0, np.isin: 0, np.polyval: 1, np.searchsorted: 1}
_EXTREMES = {np.max: "maximum", np.amax: "maximum", np.min: "minimum", np.amin: "minimum"}
_REDUCTIONS = {
    *(np.sum, np.prod, np.mean, np.var, np.std, np.all, np.any, *_EXTREMES),
    *(np.nansum, np.nanprod, np.nanmean, np.nanvar, np.nanstd),
}
_METHODS = {"sum", "prod", "mean", "var", "std", "all", "any", "max", "min", "clip", "round"}
_METHODS |= {"astype", "copy", "conj", "conjugate"}


class Picked(Symbolic, NDArrayOperatorsMixin):
    """The entries of `values` along the negative `axis` at which the vector `mask` is set."""

    precedence = 1

    def __init__(self, values: Any, mask: Any, axis: int) -> None:
        self.values, self.mask, self.axis = values, mask, axis
        self.positions_in: tuple[Any, int] | None = None  # a mask and its axis, for np.nonzero

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return np.ndarray

    @property
    def size(self) -> Any:
        return weakened(self.mask.sum()) * (self.values.size // max(self.mask.size, 1))

    def length(self) -> Any:
        return weakened(self.mask.sum()) if self.axis == -self.values.ndim else len(self.values)

    def aligned(self, x: Any) -> Any:
        """What to combine with `values` in place of the operand `x`."""
        if isinstance(x, Picked):
            if x.axis != self.axis or tensor(x.mask).value != tensor(self.mask).value:
                raise Error(f"cannot combine what different masks pick; {MASK_ADVICE}")
            return x.values
        if not isinstance(x, type) and np.ndim(x) >= -self.axis and np.shape(x)[self.axis] != 1:
            raise Error(UNKNOWN_SIZE)
        return x

    def _map(self, function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        out = kwargs.pop("out", None) or ()
        targets = out if isinstance(out, tuple) else (out,)
        if not all(isinstance(x, Picked) for x in targets):
            raise Error(UNKNOWN_SIZE)
        options = {name: self.aligned(x) for name, x in kwargs.items()}
        for target in targets:
            target.positions_in = None
        if targets:
            parts = tuple(map(self.aligned, targets))
            function(*map(self.aligned, args), out=parts if targets is out else parts[0], **options)
            return targets[0] if len(targets) == 1 else targets
        result = function(*map(self.aligned, args), **options)
        if isinstance(result, tuple):
            return tuple(Picked(x, self.mask, self.axis) for x in result)
        return Picked(result, self.mask, self.axis)

    def _reduce(self, function: Any, a: Any, axis: Any = None, **options: Any) -> Any:
        if a is not self or options.keys() & {"where", "out"}:
            raise Error(UNKNOWN_SIZE)
        values = self.values
        with as_errors(function.__name__):
            axes = [each - values.ndim for each in axes_of(values, axis)]
        if self.axis not in axes:
            dropped = 0 if options.get("keepdims") else sum(each > self.axis for each in axes)
            return Picked(function(values, axis, **options), self.mask, self.axis + dropped)
        if function in _EXTREMES:
            options.setdefault("initial", Traced(identity(_EXTREMES[function], tensor(values))))
        mask = self.mask.reshape(self.mask.shape + (1,) * (-self.axis - 1))
        return function(values, axis, where=mask, **options)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **kwargs: Any) -> Any:
        if self.yields_to((*args, *kwargs.get("out", ()))):
            return NotImplemented
        if method != "__call__" or ufunc.signature is not None:
            raise Error(UNKNOWN_SIZE)
        return self._map(ufunc, args, kwargs)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        is_elementwise = function in _ELEMENTWISE and "shape" not in kwargs
        if is_elementwise and (function is not np.where or len(args) == 3):
            return self._map(function, args, dict(kwargs))
        if function in _OVER_ONE_OPERAND and len(args) > (place := _OVER_ONE_OPERAND[function]):
            values = function(
                *args[:place], self.aligned(args[place]), *args[place + 1 :], **kwargs
            )
            return Picked(values, self.mask, self.axis)
        if function is np.count_nonzero and len(args) == 1:
            return np.sum(self != 0, **kwargs)
        if function in _REDUCTIONS and 1 <= len(args) <= 2:
            return self._reduce(function, *args, **kwargs)
        raise Error(f"cannot trace {function.__name__} here: {UNKNOWN_SIZE}")

    def __getitem__(self, key: Any) -> Any:
        """Only keys that leave the picked axis whole, as in `rows[:, 0]` and `x[:, None]`."""
        first, *rest = key if isinstance(key, tuple) and key else (key,)
        is_whole = self.axis == -self.values.ndim and type(first) is slice and first == _ALL
        if not is_whole or not all(x is None or type(x) in (int, slice) for x in rest):
            raise Error(UNKNOWN_SIZE)
        values = self.values[key]
        return Picked(values, self.mask, -values.ndim)

    def __getattr__(self, name: str) -> Any:
        if name in ("dtype", "ndim"):
            return getattr(self.values, name)
        if name == "shape":
            place, shape = self.axis % self.values.ndim, self.values.shape
            return (*shape[:place], weakened(self.mask.sum()), *shape[place + 1 :])
        if name in ("real", "imag"):
            return getattr(np, name)(self)
        if name in _METHODS:
            return partial(getattr(np, name), self)
        if name.startswith("_"):
            raise AttributeError(name)
        raise Error(UNKNOWN_SIZE)

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise Error(UNKNOWN_SIZE)

    __array__ = __len__ = __iter__ = __bool__ = __float__ = __index__ = __setitem__ = _refuse


class MaskedKey:
    """A key with one traced mask among integers and slices."""

    def __init__(self, x: Any, items: list[Any]) -> None:
        place, self._mask = next((i, item) for i, item in enumerate(items) if _is_mask(item))
        others = items[:place] + items[place + 1 :]
        if any(isinstance(item, np.ndarray | list | tuple) for item in others):
            raise Error(UNKNOWN_SIZE)
        rank = self._mask.ndim
        key = [*items[:place], *[_ALL] * rank, *items[place + 1 :]]
        has_ellipsis = any(item is ... for item in items)
        self._view = x[tuple(key)] if has_ellipsis else x[(*key, ...)]
        kept = [item is None or type(item) is slice for item in items]
        if any(item is ... for item in items[:place]):
            first = self._view.ndim - rank - sum(kept[place:])
        else:
            first = sum(kept[:place])
        indices = [i for i, item in enumerate(items) if not kept[i] and item is not ...]
        if first and indices[-1] - indices[0] >= len(indices):  # NumPy would move the axis
            raise Error(UNKNOWN_SIZE)
        shape = self._view.shape
        if shape[first : first + rank] != self._mask.shape:
            raise Error(f"a mask of shape {self._mask.shape} does not fit shape {x.shape}")
        self._before, self._after = shape[:first], shape[first + rank :]

    @staticmethod
    def of(x: Any, key: Any) -> MaskedKey | None:
        items = _with_masks(list(key) if type(key) is tuple else [key])
        return MaskedKey(x, items) if any(map(_is_mask, items)) else None

    def read(self) -> Picked:
        values = self._view.reshape((*self._before, self._mask.size, *self._after)).copy()
        return Picked(values, self._mask.flatten(), -len(self._after) - 1)

    def write(self, value: Any) -> None:
        view, before, after = self._view, self._before, self._after
        picked = self.read()
        if isinstance(value, Picked):
            values = stretched(tensor(picked.aligned(value), view.dtype), picked.values.shape)
            values = values.reshape(*view.shape)
        else:
            values = stretched(tensor(picked.aligned(value), view.dtype), (*before, 1, *after))
            values = values.reshape(*before, *[1] * self._mask.ndim, *after)
        mask = self._mask.reshape(self._mask.shape + (1,) * len(after))
        view.memory.write(tensor(np.where(mask, traced(Traced(values)), view)))


def _is_mask(item: Any) -> bool:
    return isinstance(item, Traced) and item.dtype == bool


def _with_masks(items: list[Any]) -> list[Any]:
    """The items of a key, with the mask itself in place of the whole of its `np.nonzero`."""
    places = [i for i, item in enumerate(items) if isinstance(item, Picked)]
    if not places:
        return items
    mask, _ = items[places[0]].positions_in or (None, 0)
    origins = [items[place].positions_in or (None, 0) for place in places]
    is_whole = mask is not None and places == list(range(places[0], places[0] + mask.ndim))
    if not is_whole or any(its is not mask or n != axis for axis, (its, n) in enumerate(origins)):
        raise Error(UNKNOWN_SIZE)
    return [*items[: places[0]], mask, *items[places[-1] + 1 :]]


@implements(np.nonzero)
def nonzero(a: Any) -> tuple[Picked, ...]:
    mask = a.astype(bool)
    if not mask.ndim:
        raise Error("nonzero needs an array with an axis")
    results = []
    for axis in range(mask.ndim):
        positions = Traced(tensor(mask).iota(axis).reshape(math.prod(mask.shape)))
        results.append(Picked(positions, mask.flatten(), -1))
        results[-1].positions_in = mask, axis
    return tuple(results)


implements(np.flatnonzero)(lambda a: nonzero(a.ravel())[0])
