"""Traces a whole function."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from eqsat.errors import Error
from eqsat.frontends.tracer.control import Slot, stand_ins
from eqsat.frontends.tracer.core.scope import TraceScope

# Each of these registers the NumPy functions or the operators that it implements.
from eqsat.frontends.tracer.numpy import (  # noqa: F401
    arranging,
    creation,
    elementwise,
    matrices,
    operators,
    ordering,
    products,
    reductions,
    signals,
    ufuncs,
)
from eqsat.frontends.tracer.trees import leaves
from eqsat.ir.function import Function
from eqsat.ir.module import Module


def trace_function(function: Callable[..., Any], examples: Sequence[Any]) -> Module:
    try:
        slots = [Slot.of(x) for x in leaves(examples)]
    except Error as error:
        raise Error(f"{error}; bind other arguments with functools.partial") from None
    with TraceScope((slot.type for slot in slots), None).entered() as scope:
        try:
            result = function(*stand_ins(examples, slots, scope.parameters))
        except ValueError as error:
            # NumPy buries our advice when it fails to store a traced value in an element.
            if isinstance(error.__cause__, Error):
                raise error.__cause__.with_traceback(error.__traceback__) from None
            raise
        if result is None:
            raise Error("the function must return its results: a program writes to no argument")
        results = [Slot.of(x).holding(x) for x in leaves(result)]
    return Module((Function("main", scope.finish(results)),))
