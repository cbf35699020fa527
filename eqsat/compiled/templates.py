"""Programs whose sizes are open: each makes a module for the arguments of a call."""

from __future__ import annotations

import inspect
import pickle
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from inspect import Parameter
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from eqsat.compiled.arguments import awaits_out, in_order
from eqsat.errors import Error
from eqsat.frontends.tracer.names import leaf_names
from eqsat.frontends.tracer.trees import leaves
from eqsat.ir.module import Module
from eqsat.ir.signature.arguments import check_arguments
from eqsat.ir.signature.ports import Interface, Port
from eqsat.ir.signature.sizes import Sizes
from eqsat.ir.types import Ints

if TYPE_CHECKING:
    from eqsat.frontends.loading import Document

_VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
_PLACEHOLDERS = ("None", "-1", "*")  # some exporters give such a name to every open size


class Call(NamedTuple):
    key: Hashable  # nested tuples of strings and integers: all that the module depends on
    arrays: Sequence[Any]
    module: Callable[[], Module]


@dataclass(frozen=True)
class DocumentTemplate:
    document: Document
    interface: Interface

    def awaits_out(self, arguments: Sequence[Any]) -> bool:
        return awaits_out(self.interface.inputs, arguments)

    def bind(self, arguments: Sequence[Any], named: Mapping[str, Any]) -> Call:
        if named or len(arguments) != len(self.interface.inputs):
            arguments = in_order(self.interface.inputs, arguments, named)
        try:
            shapes = tuple([x.shape if type(x) is np.ndarray else _shape(x) for x in arguments])
        except (ValueError, TypeError) as error:
            raise Error(f"an argument cannot be read as an array: {error}") from None
        return Call(shapes, arguments, partial(self._module, shapes, arguments))

    def _module(self, shapes: Sequence[Ints], arguments: Sequence[Any]) -> Module:
        _check_shapes(self.interface.inputs, shapes)
        module = self.document.module(Sizes(None, list(shapes)))
        check_arguments(module.entry.body.parameters, arguments)  # before the long part
        return module


def _shape(x: Any) -> Ints:
    return tuple(np.shape(x))


def _check_shapes(inputs: Sequence[Port], shapes: Sequence[Ints]) -> None:
    bound: dict[str, tuple[int, str]] = {}
    for port, shape in zip(inputs, shapes, strict=True):
        port.check(shape)
        for name, size in zip(port.shape or (), shape, strict=False):
            if not isinstance(name, str) or name in _PLACEHOLDERS:
                continue
            if bound.setdefault(name, (size, port.name))[0] != size:
                earlier, owner = bound[name]
                raise Error(f"{name} is {earlier} in '{owner}' but {size} in '{port.name}'")


@dataclass(frozen=True)
class FunctionTemplate:
    """A NumPy function. Once saved it is gone, and once pickled it is its pickle."""

    function: Callable[..., Any] | bytes | None
    signature: inspect.Signature

    @property
    def interface(self) -> Interface:
        named = [p.name for p in self.signature.parameters.values() if p.kind not in _VARIADIC]
        return Interface(tuple(Port(name, None, None) for name in named), ())

    def awaits_out(self, arguments: Sequence[Any]) -> bool:
        parameter = self.signature.parameters.get("out")
        if parameter is None or parameter.default is not Parameter.empty:
            return False
        is_keyword = parameter.kind is Parameter.KEYWORD_ONLY
        return is_keyword or awaits_out(self.interface.inputs, arguments)

    def bind(self, arguments: Sequence[Any], named: Mapping[str, Any]) -> Call:
        if named:
            arguments, named = self._normalized(arguments, named)
        trees = arguments, named
        is_flat = not named and all(type(x) is np.ndarray for x in arguments)
        arrays = arguments if is_flat else leaves(trees)
        key = tuple(map(_structure, arguments)), _structure(named)
        return Call(key, arrays, partial(self._module, arguments, named))

    def pickled_function(self) -> bytes | None:
        """None for a function that pickle cannot take, such as a lambda."""
        if not callable(self.function):
            return self.function
        try:
            return pickle.dumps(self.function)
        except (pickle.PicklingError, AttributeError, TypeError):
            return None

    def _normalized(
        self, arguments: Sequence[Any], named: Mapping[str, Any]
    ) -> tuple[tuple[Any, ...], dict[str, Any]]:
        try:
            bound = self.signature.bind(*arguments, **named)
        except TypeError as error:
            raise Error(f"the function cannot take these arguments: {error}") from None
        return bound.args, bound.kwargs

    def _module(self, arguments: Sequence[Any], named: Mapping[str, Any]) -> Module:
        from eqsat.frontends.tracer.program import trace_function

        self._normalized(arguments, named)
        function = self._callable()
        module = trace_function(function, (*arguments, *named.values()), list(named))
        names = leaf_names(function, arguments)
        for name, value in named.items():
            names += (name,) if len(parts := leaves(value)) == 1 else ("",) * len(parts)
        return replace(module, functions=(replace(module.entry, input_names=names),))

    def _callable(self) -> Callable[..., Any]:
        if callable(self.function):
            return self.function
        problem = "the program was not called with arguments of these types before it was saved"
        if self.function is None:
            raise Error(f"{problem}, and its Python function could not be saved with it")
        try:
            function: Callable[..., Any] = pickle.loads(self.function)
        except (ImportError, AttributeError) as error:
            raise Error(f"{problem}, and its Python function is not here: {error}") from None
        return function


def _structure(tree: Any) -> Hashable:
    """What tracing sees of an argument."""
    kind = type(tree).__name__
    if isinstance(tree, dict):
        return kind, *((repr(key), _structure(part)) for key, part in tree.items())
    if isinstance(tree, tuple | list):
        return kind, *map(_structure, tree)
    if isinstance(dtype := getattr(tree, "dtype", None), np.dtype):
        return kind, tuple(tree.shape), dtype.str
    return kind if isinstance(tree, int | float | complex) else (kind, repr(tree))


Template = DocumentTemplate | FunctionTemplate
