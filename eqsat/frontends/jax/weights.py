"""Takes the large arrays that a function closes over past MLIR, which copies them many times."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import jax
import numpy as np

from eqsat.frontends.jax.jitted import Flat
from eqsat.ir.builder import Builder
from eqsat.ir.building.constants import LARGEST_SMALL_CONSTANT
from eqsat.ir.literal import Literal
from eqsat.ir.module import Module
from eqsat.ir.types import DType, TensorType

_DTYPES = [dtype.numpy for dtype in DType]


def with_weights_as_arguments(closed: Any) -> tuple[Flat, list[Any], list[Any]]:
    """The closed jaxpr as a function that takes its weights first, those, and their types."""
    types = [variable.aval for variable in closed.jaxpr.constvars]
    places = [
        place
        for place, type in enumerate(types)
        if type.size > LARGEST_SMALL_CONSTANT and type.dtype in _DTYPES
    ]

    def function(*arguments: Any) -> Any:
        given = dict(zip(places, arguments, strict=False))
        constants = [given.get(place, value) for place, value in enumerate(closed.consts)]
        return jax.core.eval_jaxpr(closed.jaxpr, constants, *arguments[len(places) :])

    return function, [closed.consts[place] for place in places], [types[place] for place in places]


def with_weights_bound(module: Module, tokens: int, weights: Sequence[Any]) -> Module:
    """The module without its first parameters, `tokens` tokens and the weights, or token results.

    It is valid only while the weights stay as they are, and so is for compiling at once.
    """
    body, bound = module.entry.body, [*[False] * tokens, *weights]
    builder = Builder(body.parameters[len(bound) :])
    constants = map(builder.constant, map(_literal, body.parameters, bound))
    results = builder.inline(body, [*constants, *range(len(builder.parameters))])
    body = builder.finish(results[tokens:])
    return Module((replace(module.entry, body=body, argument_attributes=(), result_attributes=()),))


def _literal(type: TensorType, weight: Any) -> Literal:
    # Whoever reads it gets a copy, so compiled code does not see what happens to the array later.
    return Literal.derived(type, partial(np.array, weight, type.dtype.numpy, order="C"))
