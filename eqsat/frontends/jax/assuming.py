"""Takes `assume=` from a function's parameters to those of the lowered program."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import jax

from eqsat.errors import Error
from eqsat.ir.module import Module
from eqsat.ir.signature.stated import Stated, position_of


@dataclass(frozen=True)
class Leaf:
    """Stands for the array at this position among the leaves of a call."""

    position: int


def about_leaves(
    stated: Stated, function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]
) -> Stated:
    """For a call whose arrays are `Leaf`s. A fact about a pytree holds for each of its arrays."""
    try:
        bound = inspect.signature(function).bind(*args, **kwargs)
        named = {**bound.arguments, **bound.kwargs}
        positional = [*bound.args]
    except (TypeError, ValueError):  # no signature, or a call that JAX will refuse
        named, positional = dict(kwargs), list(args)
    found: list[tuple[int | str, str]] = []
    for argument, fact in stated:
        if isinstance(argument, int):
            value = positional[position_of(argument, [""] * len(positional))]
        else:
            value = list(named.values())[position_of(argument, list(named))]
        if not (leaves := [x for x in jax.tree_util.tree_leaves(value) if isinstance(x, Leaf)]):
            raise Error(f"assume names argument {argument!r}, which is static or holds no array")
        found += ((leaf.position, fact) for leaf in leaves)
    return tuple(found)


def about_parameters(stated: Stated, lowered: Any, leaves: int, module: Module) -> Stated:
    """JAX drops the arguments that a program does not read, and puts the others last."""
    if not stated:
        return ()
    lowering = lowered._lowering
    first = len(lowering.const_args) + len(jax.tree_util.tree_leaves(lowered.args_info)) - leaves
    kept = [at - first for at in sorted(lowering.compile_args["kept_var_idx"]) if at >= first]
    start = len(module.entry.body.parameters) - len(kept)
    places = {leaf: place for place, leaf in enumerate(kept, start)}
    return tuple((places[int(leaf)], fact) for leaf, fact in stated if leaf in places)
