"""Names the inputs of a traced function after its parameters."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Sequence
from inspect import Parameter
from typing import Any


def signature_of(function: Callable[..., Any]) -> inspect.Signature:
    try:
        return inspect.signature(function)
    except (ValueError, TypeError):  # some functions of NumPy's have none
        return inspect.Signature([Parameter("arg", Parameter.VAR_POSITIONAL)])


def leaf_names(function: Callable[..., Any], examples: Sequence[Any]) -> tuple[str, ...]:
    """One for each array. Those in a container are `name.0`, `name.key` and so on."""
    try:
        bound = signature_of(function).bind(*examples)
    except TypeError:  # a decorator may give its wrapper a signature that is not its own
        return ()
    return tuple(leaf for name, tree in bound.arguments.items() for leaf in _names(name, tree))


def _names(name: str, tree: Any) -> Iterator[str]:
    if isinstance(tree, dict | tuple | list):
        for key, part in tree.items() if isinstance(tree, dict) else enumerate(tree):
            yield from _names(f"{name}.{key}", part)
    else:
        yield name
