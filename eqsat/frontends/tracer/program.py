"""Traces a whole function."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from typing import Any

from eqsat.errors import Error
from eqsat.frontends.tracer.control import Slot, stand_ins
from eqsat.frontends.tracer.core.scope import UNROLLING, TraceScope
from eqsat.frontends.tracer.diagnostics import located_errors
from eqsat.frontends.tracer.following.calls import followed
from eqsat.frontends.tracer.numpy import catalog  # noqa: F401
from eqsat.frontends.tracer.trees import leaves
from eqsat.ir.function import Function
from eqsat.ir.module import Module

_MANY_OPS = 50_000


def trace_function(
    function: Callable[..., Any], examples: Sequence[Any], keywords: Sequence[str] = ()
) -> Module:
    """The last of the `examples` are passed by the names in `keywords`."""
    try:
        slots = [Slot.of(x) for x in leaves(examples)]
    except Error as error:
        raise Error(f"{error}; bind other arguments with functools.partial") from None
    with TraceScope((slot.type for slot in slots), None).entered() as scope:
        values, count = stand_ins(examples, slots, scope.parameters), len(examples) - len(keywords)
        with located_errors():
            named = dict(zip(keywords, values[count:], strict=True))
            result = followed(function)(*values[:count], **named)
        if result is None:
            raise Error("the function must return its results: a program writes to no argument")
        results = [Slot.of(x).holding(x) for x in leaves(result)]
    region = scope.finish(results)
    if region.op_count > _MANY_OPS:
        message = f"the trace has {region.op_count:,} ops, and will be slow to build. {UNROLLING}"
        warnings.warn(message, stacklevel=3)
    return Module((Function("main", region),))
