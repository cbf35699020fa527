"""Decides what a followed function calls in place of each callee.

| Callee | What is called |
|---|---|
| The user's function, method or class | An instrumented copy, with the same globals and closure |
| NumPy | Itself, with lists of traced values stacked. New arrays are workspaces. |
| Parts of SciPy, `math`, some builtins | The tracer's version, if an argument is traced |
| Another package | Itself on real arrays, or an instrumented copy if an argument is traced |
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import cache, partial
from types import FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from eqsat.errors import Error
from eqsat.frontends.tracer.core.array import Traced, call_function, is_symbolic
from eqsat.frontends.tracer.core.dispatch import IMPLEMENTATIONS, call, unsupported
from eqsat.frontends.tracer.core.operands import for_promotion, has_traced, traced
from eqsat.frontends.tracer.core.scope import is_tracing
from eqsat.frontends.tracer.core.workspace import Table, Workspace, call_method, forward, plain
from eqsat.frontends.tracer.following.instrumenting import Hooks, instrumented
from eqsat.frontends.tracer.following.origins import Origin, origin_of
from eqsat.frontends.tracer.following.python import REPLACEMENTS
from eqsat.frontends.tracer.numpy.masks import Picked

# NumPy does not dispatch these on the argument that may be traced.
_UNDISPATCHED = {
    *(np.array, np.asarray, np.asanyarray, np.ascontiguousarray, np.asfortranarray),
    *(np.full, np.full_like, np.take, np.pad),
}
# For these, a list is several arrays.
_TAKE_LISTS = {
    *(np.concatenate, np.stack, np.hstack, np.vstack, np.dstack, np.column_stack),
    *(np.block, np.select, np.linalg.multi_dot),
}
# What these leave uninitialized would become a constant of the program.
_ZEROED = {np.empty: np.zeros, np.empty_like: np.zeros_like}


def followed(callee: Any, caller: str = "") -> Any:
    """What to call in place of `callee`, from code of the package `caller`."""
    if not is_tracing() or not callable(callee):
        return callee
    if (replacement := REPLACEMENTS.get(id(callee))) is not None:
        return replacement
    kind = type(callee)
    if kind is FunctionType:
        return _function(callee, caller)
    if kind is MethodType:
        return MethodType(followed(callee.__func__, caller), callee.__self__)
    if kind is partial:
        return partial(followed(callee.func, caller), *callee.args, **callee.keywords)
    if type(method := kind.__call__) is FunctionType and _is_followed(method, caller):
        return MethodType(_copy(method), callee)
    if isinstance(callee, type) and method is type.__call__:
        initializer = getattr(callee, "__init__", None)
        if type(initializer) is FunctionType and _is_followed(initializer, caller):
            return partial(_construct, callee, _copy(initializer))
    return _foreign(callee)


def _package(function: FunctionType) -> str:
    return str(function.__globals__.get("__name__", "")).partition(".")[0]


def _is_followed(function: FunctionType, caller: str) -> bool:
    origin = origin_of(function.__code__.co_filename)
    if origin is Origin.USER or (origin is Origin.INSTALLED and _package(function) == caller):
        return True
    wrapped = getattr(function, "__wrapped__", None)  # a library's decorator on the user's function
    return type(wrapped) is FunctionType and _is_followed(wrapped, caller)


def _function(function: FunctionType, caller: str) -> Any:
    if _is_followed(function, caller):
        return _copy(function)
    match origin_of(function.__code__.co_filename):
        case Origin.SYSTEM:
            return function
        case Origin.INSTALLED:
            return partial(_call_installed, function)
    return partial(_call_numerical, function)


def _copy(function: FunctionType) -> FunctionType:
    code = instrumented(function.__code__, _hooks(_package(function)))
    copy = FunctionType(
        code, function.__globals__, function.__name__, function.__defaults__, function.__closure__
    )
    copy.__kwdefaults__ = function.__kwdefaults__
    return copy


@cache
def _hooks(package: str) -> Hooks:
    return Hooks(lambda callee: followed(callee, package), _subscript, _published)


def _subscript(operands: tuple[Any, Any]) -> tuple[Any, Any]:
    container, key = operands
    if type(container) is np.ndarray and has_traced(key):
        return key, Table(container)
    if (container is np.r_ or container is np.c_) and has_traced(key):
        return (), _joined(container is np.c_, plain(key) if type(key) is tuple else (key,))
    return key, container


def _joined(as_columns: bool, items: tuple[Any, ...]) -> Any:
    """`np.c_[items]` or `np.r_[items]`."""
    if any(isinstance(x, str) for x in items):
        raise Error("cannot trace np.r_ or np.c_ with a string; use np.concatenate")
    parts = [np.r_[x] if type(x) is slice else x for x in items]
    dtype = np.result_type(*map(for_promotion, parts))
    arrays = [np.atleast_1d(traced(x, dtype)) for x in parts]
    if as_columns:
        return np.concatenate([x[:, None] if x.ndim == 1 else x for x in arrays], -1)
    return np.concatenate(arrays)


def _published(value: Any) -> Any:
    """A global outlives the trace, and other threads see it."""
    return plain(value) if type(value) is Workspace else value


def _construct(cls: Any, initializer: FunctionType, /, *args: Any, **kwargs: Any) -> Any:
    instance = cls.__new__(cls, *args, **kwargs)
    if isinstance(instance, cls):
        is_ours = type(instance).__init__ is cls.__init__
        (initializer if is_ours else type(instance).__init__)(instance, *args, **kwargs)
    return instance


def _foreign(callee: Any) -> Any:
    """For compiled functions and methods, and for a library's classes and callable objects."""
    owner = getattr(callee, "__self__", None)
    if type(owner) is np.ndarray:
        return partial(call_method, owner, callee.__name__)
    if callee is np.ndarray:
        return _new_ndarray
    if isinstance(callee, type) and issubclass(callee, np.number | np.bool):
        return partial(_scalar, callee)
    is_method = owner is not None and not isinstance(owner, ModuleType)
    module = type(owner).__module__ if is_method else getattr(callee, "__module__", None)
    package = str(module or type(callee).__module__).partition(".")[0]
    if package in ("numpy", "scipy"):
        return partial(_call_numerical, callee)
    file = getattr(sys.modules.get(package), "__file__", None)
    if callee is memoryview or (file and origin_of(file) is Origin.INSTALLED):
        return partial(_call_on_real_arrays, callee)
    return callee


def _call_on_real_arrays(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    return function(*plain(args), **plain(kwargs))


def _call_installed(function: FunctionType, /, *args: Any, **kwargs: Any) -> Any:
    if is_symbolic((args, kwargs)):
        return _copy(function)(*args, **kwargs)
    return _call_on_real_arrays(function, *args, **kwargs)


def _call_numerical(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    is_hashable = type(function).__hash__ is not None
    if not is_symbolic((args, kwargs)):
        if not is_hashable or function not in _ZEROED:
            return forward(function, args, kwargs)
        return forward(_ZEROED[function], args, kwargs)
    if isinstance(function, np.ufunc) or isinstance(getattr(function, "__self__", None), np.ufunc):
        is_at = function.__name__ == "at"  # whose second argument is a key
        return function(*(args if is_at else map(_stacked, args)), **kwargs)
    if is_hashable and function in IMPLEMENTATIONS:
        if function in _UNDISPATCHED:
            options = {name: x for name, x in kwargs.items() if name != "like"}
            return call_function(function, plain(args), plain(options))
        args = args if function in _TAKE_LISTS else tuple(map(_stacked, args))
        return forward(function, args, kwargs)
    return _call_library(function, args, kwargs)


def _stacked(x: Any) -> Any:
    return traced(x) if type(x) in (list, tuple) and has_traced(x) else x


def _call_library(function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    """A function that NumPy does not dispatch. It may still work, by calling those that it does."""
    named = type(function) if isinstance(function, np.vectorize) else function
    name = getattr(named, "__name__", type(function).__name__)
    for module in ("scipy.linalg", "scipy.special"):
        key = f"{module}.{name}"
        if key in IMPLEMENTATIONS and getattr(sys.modules.get(module), name, None) is function:
            return call(key, key, plain(args), plain(kwargs))
    try:
        return forward(function, args, kwargs)
    except Error as error:
        parts = str(getattr(function, "__module__", "")).split(".")
        public = ".".join([*(part for part in parts if not part.startswith("_")), name])
        if public in error.message:
            raise
        raise Error(unsupported(public)) from error


def _new_ndarray(shape: Any, dtype: Any = float, *args: Any, **kwargs: Any) -> Any:
    if args or kwargs.keys() - {"order"}:
        return _call_on_real_arrays(np.ndarray, shape, dtype, *args, **kwargs)
    return forward(np.zeros, (shape, dtype), kwargs)


def _scalar(kind: Any, /, *args: Any) -> Any:
    """`np.float32(x)` and the like."""
    if len(args) == 1 and isinstance(args[0], Picked):
        return args[0].astype(kind)
    if len(args) == 1 and has_traced(args[0]):
        return Traced(traced(args[0], kind).memory.read())
    return forward(kind, args, {})
