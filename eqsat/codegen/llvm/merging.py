"""Function merging: kernels that differ only in constants share one function.

An index, a scalar of the program and the address of a function are *marked* in a function's text.
Kernels whose text is otherwise equal read the constants in which they differ from a table, their
first argument. So x[0:8] + y and x[8:16] + y, and the steps of any unrolled loop, compile once.
"""

from __future__ import annotations

from collections.abc import Container, Iterator, Mapping, Sequence
from typing import NamedTuple

TABLE = "%constants"

_MARK = "`"
# Each constant in the table takes a register, and hides its value from LLVM.
_CONSTANTS_PER_MERGE = 4


def marked(type: str, text: str) -> str:
    """A constant that may be replaced by a value of the same type."""
    return f"{_MARK}{type}{_MARK}{text}{_MARK}"


def is_marked(name: str) -> bool:
    return name[0] == _MARK


def unmarked(name: str) -> str:
    return name.split(_MARK)[2]


def table_of(function: str) -> str:
    return f"{function}.constants"


class Definition(NamedTuple):
    name: str
    declaration: str
    text: str


class _Source(NamedTuple):
    name: str
    pieces: list[str]  # of code, and between each two of those a constant's type and its text

    @property
    def constants(self) -> list[tuple[str, str]]:
        return list(zip(self.pieces[1::3], self.pieces[2::3], strict=True))


def merged(functions: Mapping[str, str], freely: Container[str] = ()) -> list[Definition]:
    """The definitions that are left of `functions`, which maps each text to its name.

    Those named in `freely` merge however many of their constants differ.
    """
    alike: dict[object, list[_Source]] = {}
    for text, name in functions.items():
        pieces = text.split(_MARK)
        key = (*pieces[::3], *pieces[1::3]) if TABLE in pieces[0] else name
        alike.setdefault(key, []).append(_Source(name, pieces))
    groups = [group for sources in alike.values() for group in _worth_merging(sources, freely)]
    symbols = {}
    for group in groups:
        for source in group:
            table = f"@{table_of(source.name)}"
            symbols[f"@{source.name}"] = f"@{group[0].name}"
            symbols[table] = table if len(group) > 1 else "poison"
    return [definition for group in groups for definition in _definitions(group, symbols)]


def _worth_merging(sources: list[_Source], freely: Container[str]) -> list[list[_Source]]:
    if len(sources) == 1 or sources[0].name in freely:
        return [sources]
    columns = set(zip(*(source.constants for source in sources), strict=True))
    varying = sum(len(set(column)) > 1 for column in columns)
    is_worth = varying <= _CONSTANTS_PER_MERGE * (len(sources) - 1)
    return [sources] if is_worth else [[source] for source in sources]


def _definitions(group: Sequence[_Source], symbols: Mapping[str, str]) -> Iterator[Definition]:
    """The one function of a group, and the table of each member if there are several."""
    name, pieces = group[0].name, list(group[0].pieces)
    rows = ([symbols.get(text, text) for text in source.pieces[2::3]] for source in group)
    slots: dict[tuple[str, tuple[str, ...]], int] = {}
    for place, column in zip(range(1, len(pieces), 3), zip(*rows, strict=True), strict=True):
        type, pieces[place], pieces[place + 1] = pieces[place], "", column[0]
        if len(set(column)) > 1:
            pieces[place + 1] = f"%c{slots.setdefault((type, column), len(slots))}"
    header, body = "".join(pieces).split(" {\n", 1)
    if len(group) > 1:
        record = f"{{{', '.join(type for type, _ in slots)}}}"
        loads = (f"  %c{slot} = extractvalue {record} %all, {slot}\n" for slot in slots.values())
        body = f"  %all = load {record}, ptr {TABLE}\n{''.join(loads)}{body}"
        for number, source in enumerate(group):
            table = table_of(source.name)
            fields = ", ".join(f"{type} {column[number]}" for type, column in slots)
            text = f"@{table} = constant {record} {{{fields}}}"
            yield Definition(table, f"@{table} = external constant i8", text)
    signature = f"void @{name}{header}"
    yield Definition(name, f"declare {signature}", f"define {signature} {{\n{body}")
