"""The stand-in for a NumPy array."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, NoReturn

import numpy as np

from eqsat.errors import Error
from eqsat.frontends.tracer.core.dispatch import blank, call, unsupported
from eqsat.frontends.tracer.core.memory import Lens, Memory
from eqsat.ir.building.tensor import Tensor

# Those that are NumPy's function of the same name.
_METHODS = {
    *("all", "any", "argmax", "argmin", "argsort", "clip", "cumprod"),
    *("cumsum", "diagonal", "dot", "max", "mean", "min", "prod", "ravel", "repeat", "round"),
    *("nonzero", "searchsorted", "squeeze", "std", "sum", "swapaxes", "take", "trace", "var"),
}
_PROPERTIES: dict[str, Callable[[Any], Any]] = {
    "T": np.transpose,
    "mT": np.matrix_transpose,
    "real": np.real,
    "imag": np.imag,
    "flat": lambda x: call("flat", "flat", (x,), {}),
    "itemsize": lambda x: x.dtype.itemsize,
    "nbytes": lambda x: x.dtype.itemsize * x.size,
}
# A result without axes is a scalar, except that these return an array,
_MAKE_ARRAYS: set[Any] = {
    *(np.array, np.asarray, np.asanyarray, np.copy, np.broadcast_to, np.where, np.select),
    *(np.zeros, np.ones, np.empty, np.full, np.tensordot),
    *(np.zeros_like, np.ones_like, np.empty_like, np.full_like),
}
# and that these return one if they are given one.
_KEEP_ARRAYS = {np.reshape, np.squeeze, np.transpose, np.astype, np.real, np.imag}
_UNKNOWN = "a traced array has no value until the program runs"
_LIKE = (
    "To assign into a NumPy array, make it in the traced function with np.zeros or np.array, "
    "or anywhere with like=, as in np.zeros(shape, like=x)"
)


class _NoAttribute(Error, AttributeError):
    pass


class StandIn:
    """Something in the place of an array. Of the operands of a call, the highest handles it."""

    precedence = 0

    def yields_to(self, operands: Iterable[Any]) -> bool:
        return any(isinstance(x, StandIn) and x.precedence > self.precedence for x in operands)


class Symbolic(StandIn):
    """A stand-in that has no value while tracing."""


class Traced(Symbolic):
    """A traced array, a NumPy scalar, or if `is_weak` a Python number, which has no width.

    `is_array` tells an array without axes, which is mutable, from a scalar.
    """

    __hash__ = None  # type: ignore[assignment]
    memory: Memory
    is_weak: bool
    is_array: bool

    def __init__(
        self, value: Tensor | Memory, is_weak: bool = False, is_array: bool = False
    ) -> None:
        memory = value if isinstance(value, Memory) else Memory.fresh(value)
        is_array = is_array or bool(memory.value.shape)
        vars(self).update(memory=memory, is_weak=is_weak, is_array=is_array)

    def specimen(self) -> Any:
        """A real value of the type that this one stands for."""
        if self.is_array:
            return blank(self.shape, self.dtype)
        zero = self.dtype.type(0)
        return zero.item() if self.is_weak else zero

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """Makes `isinstance` and `np.isscalar` answer as they would for the real value."""
        return np.ndarray if self.is_array else type(self.specimen())

    def seen_through(self, lens: Lens) -> Traced:
        """A view. That of a scalar is a copy, since scalars are immutable."""
        if not self.is_array:
            return Traced(lens.read(self.memory.read()))
        return Traced(self.memory.view(lens), is_array=True)

    def aliased_as(self, value: Tensor) -> Traced:
        """An array that may share memory with this one, in a way that is not modelled."""
        return Traced(self.memory.alias(value), is_array=True) if self.is_array else Traced(value)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.memory.value.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.memory.value.dtype.numpy

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if any(issubclass(kind, StandIn) and kind.precedence for kind in types):
            return NotImplemented
        return call_function(function, args, kwargs)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **kwargs: Any) -> Any:
        if self.yields_to((*args, *kwargs.get("out", ()), kwargs.get("where"))):
            return NotImplemented
        name = f"{ufunc.__name__}.{method}".removesuffix(".__call__")
        return call(f"ufunc.{method}", name, (ufunc, *args), kwargs)

    def __getitem__(self, key: Any) -> Any:
        return call("getitem", "indexing", (self, key), {})

    def __setitem__(self, key: Any, value: Any) -> None:
        call("setitem", "assignment", (self, key, value), {})

    def __getattr__(self, name: str) -> Any:
        if name in _METHODS:
            return partial(getattr(np, name), self)
        if name in _PROPERTIES:
            return _PROPERTIES[name](self)
        raise _NoAttribute(unsupported(f"ndarray.{name}"))

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "flat" or (name in ("real", "imag") and self.dtype.kind == "c"):
            getattr(self, name)[...] = value
        else:
            raise _NoAttribute(f"cannot trace an assignment to .{name}; compute a new array")

    def conjugate(self: Any) -> Any:
        """Unlike the ufunc, it returns an array of real numbers itself."""
        if self.dtype.kind != "c":
            return self
        return Traced(self.memory.read().conjugate(), self.is_weak)

    conj = conjugate

    def astype(self: Any, dtype: Any, order: Any = "K", *, copy: bool = True) -> Any:
        return call_function(np.astype, (self, dtype), {"copy": copy})

    def reshape(self: Any, *shape: Any, **options: Any) -> Any:
        return np.reshape(self, shape[0] if len(shape) == 1 else shape, **options)

    def transpose(self: Any, *axes: Any) -> Any:
        return np.transpose(self, axes[0] if len(axes) == 1 else axes or None)

    def flatten(self: Any, order: Any = "C") -> Any:
        return np.ravel(self, order).copy()

    def fill(self, value: Any) -> None:
        self[...] = value

    def sort(self: Any, *args: Any, **kwargs: Any) -> None:
        self[...] = np.sort(self, *args, **kwargs)

    def copy(self, order: Any = "C") -> Any:
        copy = Traced(self.memory.read(), self.is_weak, self.is_array)
        copy.memory.is_contiguous = order == "C"
        return copy

    def item(self: Any) -> Any:
        if self.size != 1:
            raise Error(f"only an array of one element is a number, got shape {self.shape}")
        kind = type(self.dtype.type(0).item())
        return weakened(self.reshape(()).astype(kind))

    def tolist(self: Any) -> Any:
        return [part.tolist() for part in self] if self.shape else self.item()

    def __copy__(self, memo: object = None) -> Any:
        return self.copy("K")

    __deepcopy__ = __copy__

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("len() of unsized object")  # NumPy itself asks, and expects this
        return self.shape[0]

    def __iter__(self) -> Iterator[Any]:
        return (self[index] for index in range(len(self)))

    def __bool__(self) -> NoReturn:
        raise Error(
            f"Python cannot branch on it: {_UNKNOWN}. For `if`, write np.where(condition, a, b) or "
            "eqsat.cond; for `while`, eqsat.while_loop; for `and`, `or` and `not`, &, | and ~; "
            "for max and min of arrays, np.maximum and np.minimum"
        )

    def __index__(self) -> NoReturn:
        raise Error(
            f"Python needs an integer here, but {_UNKNOWN}. For range(n), write eqsat.fori_loop; "
            "for x[i:i + 3], x[i + np.arange(3)]. Sizes and axes must "
            "be fixed: bind them with functools.partial"
        )

    def __float__(self) -> NoReturn:
        raise Error(f"Python needs a number here, but {_UNKNOWN}. Use NumPy's functions. {_LIKE}")

    def __array__(self, dtype: Any = None, copy: Any = None) -> NoReturn:
        raise Error(
            f"NumPy needs a real array here, but {_UNKNOWN}. {_LIKE}. In code that is not "
            "followed, such as an operator or a property, write np.stack([x, y]) for "
            "np.array([x, y]), and np.asarray(table, like=i)[i] for table[i]"
        )

    def __round__(self: Any, digits: int | None = None) -> Any:
        if digits is not None:
            return call("round", "round", (self, digits), {})
        return weakened((np.rint(self) if self.dtype.kind == "f" else self).astype(int))

    def __format__(self, specification: str) -> str:
        if specification:
            raise Error(f"cannot format it: {_UNKNOWN}. Return it, and print the result")
        return repr(self)

    def __repr__(self) -> str:
        return f"<traced {self.dtype} of shape {self.shape}>"


def call_function(function: Any, args: Any, kwargs: Any) -> Any:
    """Calls the implementation of a NumPy function that is no ufunc, and handles `out=`."""
    name, options = f"{function.__module__}.{function.__name__}", dict(kwargs)
    out = options.pop("out", None)
    result = call(function, name, args, options)
    if out is not None:
        if not isinstance(out, Traced) or (out.shape, out.dtype) != (result.shape, result.dtype):
            raise Error(f"{name} needs {result!r} for out. {_LIKE}")
        out[...] = result
        return out
    if not isinstance(result, Traced) or result.shape:
        return result
    first = next(iter((*args, *options.values())))
    is_array = function in _MAKE_ARRAYS or (function in _KEEP_ARRAYS and first.is_array)
    if is_array == result.is_array:
        return result
    return Traced(result.memory.read(), is_array=is_array)


def is_symbolic(x: Any) -> bool:
    """Whether `x` is or contains something that has no value while tracing."""
    kind = type(x)
    if kind is tuple or kind is list:
        return any(map(is_symbolic, x))
    return any(map(is_symbolic, x.values())) if kind is dict else issubclass(kind, Symbolic)


def is_weak(x: object) -> bool:
    return x.is_weak if isinstance(x, Traced) else type(x) in (bool, int, float, complex)


def weakened(x: Traced) -> Traced:
    return Traced(x.memory.read(), is_weak=True)
