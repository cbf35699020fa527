"""Arrays that NumPy makes during a trace, into which a traced value may yet be stored.

A workspace wraps a real array and forwards everything to it, so it serves as a shape, an index or a
condition. The first store of a traced value promotes it: the object itself becomes a `Traced`, and
so does each live view of it.

    out = np.zeros((2, 3))    a workspace
    row = out[0]              another, which remembers that it is out[0]
    row += x                  out becomes a traced constant, and row is made again from it

It is no subclass of `ndarray`, since compiled code would go on reading a subclass's stale memory.
"""

from __future__ import annotations

import gc
import operator
import weakref
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from eqsat.errors import Error
from eqsat.frontends.tracer.core.array import StandIn, Traced, is_symbolic
from eqsat.frontends.tracer.core.memory import FOREIGN_ARRAY, OUTER_ARRAY
from eqsat.frontends.tracer.core.operands import tensor
from eqsat.frontends.tracer.core.scope import TraceScope, current, is_tracing

# The functions and methods that write to their first argument.
_WRITERS = (np.copyto, np.fill_diagonal, np.put, np.putmask, np.place, np.put_along_axis)
_WRITING_METHODS = {"fill", "put", "sort", "partition"}
_set_class = object.__dict__["__class__"].__set__


@dataclass
class _Family:
    """A workspace and the views of it, oldest first."""

    scope: TraceScope
    members: weakref.WeakValueDictionary[int, Workspace] = field(
        default_factory=weakref.WeakValueDictionary
    )
    count: int = 0


class _Recipe(NamedTuple):
    """The call that made a view, to be repeated once its base is traced."""

    function: Any
    args: Sequence[Any]
    kwargs: Mapping[str, Any]
    part: int | None = None  # of several results

    def repeat(self, convert: Callable[[Any], Any] = lambda x: x) -> Any:
        result = self.function(*convert(self.args), **convert(self.kwargs))
        return result if self.part is None else result[self.part]


class Workspace(StandIn):
    precedence = 2
    __hash__ = None  # type: ignore[assignment]
    _array: np.ndarray[Any, Any]
    _family: _Family
    _recipe: _Recipe | None  # for a view

    def __init__(self, array: Any, family: _Family, recipe: _Recipe | None) -> None:
        vars(self).update(_array=array, _family=family, _recipe=recipe)
        family.members[family.count] = self
        family.count += 1

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return np.ndarray

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.array(self._array, dtype, copy=copy)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        # `plain` sees into lists, but not into a deque or a named tuple.
        parts = [list(x) if isinstance(x, deque | tuple) and _holds(x, self) else x for x in args]
        return forward(function, tuple(parts), kwargs)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **kwargs: Any) -> Any:
        return forward(getattr(ufunc, method), args, kwargs, writes=method == "at")

    def __getitem__(self, key: Any) -> Any:
        if not is_symbolic(key):
            return forward(operator.getitem, (self, key), {})
        result = Table(self)[key]
        if isinstance(result, Traced) and result.memory.source and self._family.scope is current():
            _promote(self)  # the result is a view, which may be written to
            return self[key]
        return result

    def __setitem__(self, key: Any, value: Any) -> None:
        forward(operator.setitem, (self, key, value), {}, writes=True)

    def __iter__(self) -> Iterator[Any]:
        return (self[index] for index in range(len(self)))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # such as __array_interface__, which would hide an alias
            raise AttributeError(name)
        value = getattr(self._array, name)
        if name == "flat" and is_tracing():
            return Flat(self)
        if isinstance(value, np.ndarray) and name != "base":
            return forward(getattr, (self, name), {})
        return partial(call_method, self, name) if callable(value) else value

    def __setattr__(self, name: str, value: Any) -> None:
        forward(setattr, (self, name, value), {}, writes=True)

    def __copy__(self, memo: object = None) -> Any:
        return self.copy("K")

    __deepcopy__ = __copy__

    def __bytes__(self) -> bytes:
        return bytes(self._array)


class Flat:
    """`array.flat`, of a workspace or a traced array."""

    def __init__(self, array: Any) -> None:
        self._array = array

    def __getitem__(self, key: Any) -> Any:
        if is_symbolic((self._array, key)):
            return self._array.flatten()[key].copy()
        return forward(lambda a, key: a.flat[key], (self._array, key), {})

    def __setitem__(self, key: Any, value: Any) -> None:
        if not is_symbolic((self._array, key, value)):
            forward(lambda a, *pair: a.flat.__setitem__(*pair), (self._array, key, value), {}, True)
            return
        elements = self._array.flatten()
        elements[key] = value
        self._array[...] = elements.reshape(self._array.shape)

    def __len__(self) -> int:
        return int(self._array.size)

    def __iter__(self) -> Iterator[Any]:
        return (self._array[at] for at in np.ndindex(self._array.shape))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.array(self._array, dtype).ravel()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if is_symbolic(self._array):
            raise Error(f"cannot trace flat.{name}; use .ravel()")
        return getattr(plain(self._array).flat, name)


class Table:
    """A real array under a traced index. It is read as a constant, which cannot be written."""

    def __init__(self, array: Any) -> None:
        self._array = array

    def __getitem__(self, key: Any) -> Any:
        constant = Traced(tensor(self._array))
        constant.memory.freeze(partial(self._check_unchanged, constant.memory.value.literal))
        return constant[key]

    def _check_unchanged(self, literal: Any) -> None:
        if isinstance(self._array, Traced) or tensor(self._array).literal != literal:
            raise Error("this is a view of an array that was changed since; call .copy() on it")


def _holds(container: Any, item: Any) -> bool:
    return type(container) is not tuple and any(x is item for x in container)


def plain(x: Any) -> Any:
    """`x` with real arrays for its workspaces. A container that has none is returned itself."""
    kind = type(x)
    if kind is Workspace:
        return x._array
    if kind not in (list, tuple, dict):
        return x
    old = x.values() if kind is dict else x
    parts = [plain(part) for part in old]
    if all(map(operator.is_, parts, old)):
        return x
    return dict(zip(x, parts, strict=True)) if kind is dict else kind(parts)


def forward(
    function: Any, args: Sequence[Any], kwargs: Mapping[str, Any], writes: bool = False
) -> Any:
    """Calls `function` on real arrays, and returns workspaces for those that it makes.

    If `writes`, it changes its first argument. Whatever gets a traced value is promoted first.
    """
    out = kwargs.get("out")
    targets = [*(out if type(out) is tuple else [out])]
    if writes or any(function is each for each in _WRITERS):
        targets += args[:1]
    is_traced = is_symbolic((args, kwargs))
    for target in targets:
        if type(target) is Workspace and is_tracing():
            if current().is_within(target._family.scope):
                raise Error(OUTER_ARRAY)
            if is_traced:
                _promote(target)
    result = function(*plain(args), **plain(kwargs))
    if is_traced:
        return result
    given = [x for x in (*args, *kwargs.values(), *targets) if isinstance(x, np.ndarray)]

    if type(result) in (tuple, list) and result and type(result[0]) is np.ndarray:
        recipes = (_Recipe(function, args, kwargs, part) for part in range(len(result)))
        return type(result)(map(partial(_wrapped, given), result, recipes))
    return _wrapped(given, result, _Recipe(function, args, kwargs))


def call_method(array: Any, name: str, /, *args: Any, **kwargs: Any) -> Any:
    """Of a workspace or a real array."""
    writes = name in _WRITING_METHODS
    if is_symbolic((args, kwargs)) and not writes:
        array = Traced(tensor(array))
    return forward(lambda a, *xs, **kw: getattr(a, name)(*xs, **kw), (array, *args), kwargs, writes)


def _wrapped(given: Sequence[Any], result: Any, recipe: _Recipe) -> Any:
    if type(result) is not np.ndarray:
        return result
    for x in given:
        if plain(x) is result:
            return x
    if not is_tracing() or result.dtype.kind not in "biufc":
        return result
    for x in given if result.base is not None else ():
        if _owner(plain(x)) is _owner(result):
            return Workspace(result, x._family, recipe) if type(x) is Workspace else result
    return Workspace(result, _Family(current()), None)


def _owner(array: Any) -> Any:
    """The array that holds the memory. NumPy makes it the base of every view."""
    return array.base if isinstance(array.base, np.ndarray) else array


def _is_as_made(view: Workspace) -> bool:
    """Whether its recipe still gives it. An argument or a `.shape` may have been changed since."""
    assert view._recipe is not None
    return bool(view._recipe.repeat(plain).__array_interface__ == view._array.__array_interface__)


def _promote(workspace: Workspace) -> None:
    root, *views = members = list(workspace._family.members.values())  # views keep the root alive
    if workspace._family.scope is not current() or not all(map(_is_as_made, views)):
        raise Error(FOREIGN_ARRAY)
    value, owner = tensor(root._array), weakref.ref(_owner(root._array))
    is_owned = _owner(root._array).flags.owndata
    contiguous = [x._array.flags.c_contiguous for x in members]
    for member, is_contiguous in zip(members, contiguous, strict=True):
        recipe = member._recipe
        state = vars(Traced(value, is_array=True) if recipe is None else recipe.repeat())
        _set_class(member, Traced)
        vars(member).clear()
        vars(member).update(state)
        member.memory.is_contiguous = is_contiguous
    if owner() is not None:
        gc.collect()
    # Any other reference to the memory would go on seeing the old values.
    if owner() is not None or not is_owned:
        raise Error(FOREIGN_ARRAY)


def _forwarded(function: Any, writes: bool = False) -> Callable[..., Any]:
    return lambda *operands: forward(function, operands, {}, writes)


def _reflected(function: Any) -> Callable[..., Any]:
    return lambda x, y: forward(function, (y, x), {})


def _direct(name: str) -> Callable[..., Any]:
    return lambda x, *args, **kwargs: getattr(x._array, name)(*plain(args), **kwargs)


for _name in [
    "add",
    "sub",
    "mul",
    "truediv",
    "floordiv",
    "mod",
    "pow",
    "matmul",
    "and",
    "or",
    "xor",
    "lshift",
    "rshift",
]:
    _function = getattr(operator, f"__{_name}__")
    setattr(Workspace, f"__{_name}__", _forwarded(_function))
    setattr(Workspace, f"__r{_name}__", _reflected(_function))
    setattr(Workspace, f"__i{_name}__", _forwarded(getattr(operator, f"__i{_name}__"), True))
for _name in ["lt", "le", "gt", "ge", "eq", "ne", "neg", "pos", "abs", "invert"]:
    setattr(Workspace, f"__{_name}__", _forwarded(getattr(operator, _name)))
for _name, _method in [("divmod", _forwarded(divmod)), ("rdivmod", _reflected(divmod))]:
    setattr(Workspace, f"__{_name}__", _method)
for _name in [
    "len",
    "bool",
    "int",
    "float",
    "complex",
    "index",
    "contains",
    "str",
    "repr",
    "format",
    "reduce_ex",
    "dlpack",
]:
    setattr(Workspace, f"__{_name}__", _direct(f"__{_name}__"))
