"""Arguments by name."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from eqsat.errors import Error, count, suggest
from eqsat.ir.signature.ports import Port


def in_order(inputs: Sequence[Port], arguments: Sequence[Any], named: Mapping[str, Any]) -> Any:
    """One argument for each input, from those given by position and those given by name."""
    names = [port.name for port in inputs]
    rest = dict.fromkeys(names[len(arguments) :])
    for name in named:
        if name in rest:
            continue
        if name in names:
            raise Error(f"argument '{name}' is given both by position and by name")
        hint = suggest(name, names) or f"; it takes {', '.join(names) or 'none'}"
        raise Error(f"the program has no input named '{name}'{hint}")
    missing = [name for name in rest if name not in named]
    if missing or len(arguments) > len(names):
        given = len(arguments) + len(named)
        lacking = f"; missing: {', '.join(missing)}" if missing else ""
        raise Error(f"the program takes {count(len(names), 'argument')}, got {given}{lacking}")
    return [*arguments, *(named[name] for name in rest)]


def awaits_out(inputs: Sequence[Port], arguments: Sequence[Any]) -> bool:
    """Whether an input is called `out` and not given by position. The keyword then means it."""
    return any(port.name == "out" for port in inputs[len(arguments) :])
