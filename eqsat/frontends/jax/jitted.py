"""The decorated function, which keeps one compiled program for each signature."""

from __future__ import annotations

import functools
import threading
import types
from collections.abc import Callable, Hashable, Sequence
from operator import attrgetter
from typing import Any, ClassVar, NoReturn, Protocol

import jax
from jax._src.array import ArrayImpl
from jax._src.config import disable_jit, trace_context
from jax._src.core import trace_state_clean

from eqsat.errors import Error
from eqsat.frontends.jax.assuming import Leaf, about_leaves
from eqsat.frontends.jax.static import Names, Positions, StaticArguments
from eqsat.ir.signature.stated import Stated

Flat = Callable[..., Sequence[Any]]  # from the leaves of the arguments to those of the result
_type_of = attrgetter("aval")


class Backend(Protocol):
    ignores_placement: ClassVar[bool]  # if so, the signature of arrays is just their types

    def signature(self, leaves: Sequence[Any]) -> Hashable:
        """All that a compiled program assumes of its arguments."""

    def examples(self, leaves: Sequence[Any]) -> Sequence[Any]:
        """What to trace the function on, in the place of these arguments."""

    def compile(self, traced: Any, stated: Stated) -> Flat:
        """The program for a `jax.stages.Traced`. `stated` has facts about its leaves."""


class Jitted:
    def __init__(
        self,
        function: Callable[..., Any],
        backend: Backend,
        positions: Positions,
        names: Names,
        stated: Stated = (),
    ) -> None:
        functools.update_wrapper(self, function, updated=())
        self._function = function
        self._backend = backend
        self._stated = stated
        self._static = StaticArguments(function, positions, names)
        self._nested = jax.jit(
            function, static_argnums=(*self._static.positions,), static_argnames=self._static.names
        )
        self._programs: dict[Hashable, tuple[Flat, Any]] = {}
        # The same for calls with nothing but arrays by position, which skip flattening.
        self._by_types: dict[Hashable, tuple[Flat, Any]] = {}
        self._compiling = threading.RLock()

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        # Under a transformation, the function is part of a program that someone else compiles.
        if not trace_state_clean() or disable_jit.value:
            return self._nested(*args, **kwargs)
        found = None
        if self._by_types and not kwargs:
            try:  # noqa: SIM105 - `suppress` takes a microsecond
                found = self._by_types.get((trace_context(), *map(_type_of, args)))
            except (AttributeError, TypeError):
                pass
        if found is None:
            found, args = self._looked_up(args, kwargs)
        program, result_tree = found
        return result_tree.unflatten(program(*args))

    def _looked_up(
        self, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[tuple[Flat, Any], tuple[Any, ...]]:
        """The program with the structure of its result, and the leaves of the arguments."""
        static, dynamic = self._static.split(args, kwargs)
        leaves, tree = jax.tree_util.tree_flatten(dynamic)
        try:
            # The context has the settings that change a trace, such as x64.
            key = static, tree, self._backend.signature(leaves), trace_context()
            found = self._programs.get(key)
        except (TypeError, OverflowError) as error:
            raise Error(
                "each argument must be a pytree of arrays and numbers, or else be hashable and "
                f"named in static_argnums or static_argnames: {error}"
            ) from None
        if found is None:
            with self._compiling:
                if key not in self._programs:
                    self._programs[key] = self._compile(static, tree, leaves)
                found = self._programs[key]
        is_plain = not (static or kwargs) and all(type(x) is ArrayImpl for x in args)
        if is_plain and self._backend.ignores_placement:
            self._by_types[trace_context(), *map(_type_of, args)] = found
        return found, tuple(leaves)

    def _compile(self, static: Any, tree: Any, leaves: Sequence[Any]) -> tuple[Flat, Any]:
        args, kwargs = self._static.join(static, tree.unflatten(self._backend.examples(leaves)))
        traced = self._nested.trace(*args, **kwargs)  # JAX may have the trace already
        stated = self._stated
        if stated:
            marked = self._static.join(static, tree.unflatten(map(Leaf, range(len(leaves)))))
            stated = about_leaves(stated, self._function, *marked)
        return self._backend.compile(traced, stated), traced.out_tree

    def __get__(self, instance: object, owner: type | None = None) -> Callable[..., Any]:
        return self if instance is None else types.MethodType(self, instance)

    def __reduce__(self) -> NoReturn:
        raise Error(
            "a function from eqsat.jit cannot be pickled or saved, since it holds Python code, "
            "such as its callbacks; pickle the plain function, or save a program of eqsat.compile"
        )

    def __copy__(self, memo: object = None) -> Jitted:
        return self  # as for any function

    __deepcopy__ = __copy__

    def __repr__(self) -> str:
        return f"<eqsat.jit of {self._function!r}>"
