"""What a user states about a program's arguments with `assume=`, before any rule file is read."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from eqsat.errors import Error, count, suggest
from eqsat.ir.function import Function

Stated: TypeAlias = tuple[tuple[int | str, str], ...]  # an argument's position or name, and a fact


def stated_facts(assume: Any) -> Stated:
    """From `{"A": "symmetric", 1: ["lower", "invertible"]}`, or None."""
    if not isinstance(assume, Mapping | None):
        raise Error(f"assume must be a dict of facts by argument, got {type(assume).__name__}")
    stated = []
    for argument, facts in (assume or {}).items():
        if type(argument) not in (int, str):
            raise Error(f"assume names an argument by position or name, got {argument!r:.60}")
        several = facts if isinstance(facts, list | tuple | set | frozenset) else [facts]
        if not all(isinstance(fact, str) for fact in several):
            raise Error(f"assume needs a fact such as 'symmetric', or a list, got {facts!r:.60}")
        stated += [(argument, fact) for fact in sorted(several)]
    return tuple(stated)


def position_of(argument: int | str, names: Sequence[str]) -> int:
    if isinstance(argument, int):
        if not 0 <= argument < len(names):
            takes = count(len(names), "argument")
            raise Error(f"assume names argument {argument}, but the program takes {takes}")
        return argument
    if (name := argument.removeprefix("%")) not in names:
        hint = suggest(name, names) or f"; the program takes {', '.join(names) or 'none'}"
        raise Error(f"assume names the unknown argument '{argument}'{hint}")
    return names.index(name)


def by_position(stated: Stated, function: Function) -> tuple[tuple[int, str], ...]:
    names, number = function.input_names, len(function.body.parameters)
    if len(names) != number:
        names = tuple(f"arg{position}" for position in range(number))
    return tuple((position_of(argument, names), fact) for argument, fact in stated)
