"""Splits a file into its modules, each with the aliases and resources that it can see."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from lark import Token

from eqsat.ir.function import EnclosingModule
from eqsat.mlir.read.verbatim import cut, cut_alias, references
from eqsat.mlir.syntax import attributes as read
from eqsat.mlir.syntax.abridged import mentioned
from eqsat.mlir.syntax.patterns import COMMENT, STRING
from eqsat.mlir.syntax.tree import Definition, Lines, Operation, Signature, TokenError
from eqsat.mlir.syntax.types import Written, read_type

# mlir-opt's marker, which the header of a pass dump also starts with.
_MARKER = re.compile(
    rf"// -----(?:[ \t]*+\n|{COMMENT})(?:\s++|{COMMENT}|#[\w$.]++\s*+=\s*+loc\b[^\n]*+)*+"
)
_BLOB = re.compile(rf'({STRING}|(?<![\w$.\-])[\w$.\-]++)\s*:\s*("0x[^"]*+")')
_STRUCTURAL = ("sym_name", "sym_visibility", "function_type", "arg_attrs", "res_attrs")


@dataclass
class Unit:
    """One module as it was written."""

    lines: Lines
    attributes: dict[str, Any]
    aliases: dict[str, Definition]
    resources: dict[str, str]  # by how they are referred to: dense_resource<name>
    functions: dict[str, Operation] = field(default_factory=dict)
    others: list[Operation] = field(default_factory=list)
    calls_lapack: bool = False  # set when such a call is read

    def __post_init__(self) -> None:
        self.text = self.lines.source.text
        self._values = {name: alias.value for name, alias in self.aliases.items()}

    def add(self, operation: Operation) -> None:
        if operation.name != "func.func":
            if operation.results or operation.operands or operation.name == "func.return":
                raise TokenError(operation.token, f"expected a function, got {operation.name}")
            self.others.append(operation)
            return
        if not isinstance(operation.attributes.get("function_type"), Signature):
            raise TokenError(operation.token, "this function has no function_type")
        name = read.unquote(operation.attributes.get("sym_name"))
        if name in self.functions:
            raise TokenError(operation.token, f"{read.symbol(name)} is defined twice")
        self.functions[name] = operation

    def type(self, token: Token) -> Written:
        return read_type(token, self._values)

    def resolve(self, value: Any) -> Any:
        """What an attribute stands for, if it is an alias."""
        for _ in self._values:
            if not isinstance(value, Token) or value not in self._values:
                break
            value = self._values[value]
        return value

    def scope(self, index: int, printed: Iterable[str], texts: Iterable[str]) -> EnclosingModule:
        """With all that `texts` refer to, except the functions that are `printed` anyway."""
        attributes = carried_attributes(self.attributes)
        others = [self._text(operation) for operation in self.others]
        pending, kept = [attributes, *others, *texts], dict.fromkeys(map(read.symbol, printed), "")
        carried = pending.copy()
        while pending:
            for name in references(pending.pop()):
                name = read.symbol(read.unquote(Token("SYMBOL", name))) if name[0] == "@" else name
                if name not in kept:
                    kept[name] = self._definition(name)
                    pending.append(kept[name])

        def texts_of(names: Iterable[str]) -> tuple[str, ...]:
            return tuple(filter(None, map(kept.get, names)))

        return EnclosingModule(
            index,
            read.unquote(self.attributes["sym_name"]) if "sym_name" in self.attributes else None,
            attributes,
            texts_of(self.aliases),
            (*others, *texts_of(map(read.symbol, self.functions))),
            texts_of(self.resources),
            self.calls_lapack,
            mentioned([*carried, *kept.values()], self.lines.source.omitted),
        )

    def _definition(self, name: str) -> str:
        if alias := self.aliases.get(name):
            return cut_alias(self.text, alias)
        if name in self.resources:
            return f"{name[name.index('<') + 1 : -1]}: {self.resources[name]}"
        function = name[0] == "@" and self.functions.get(read.unquote(Token("SYMBOL", name)))
        return self._text(function) if function else ""

    def _text(self, operation: Operation) -> str:
        return "".join(map(str, cut(self.text, operation, {})))


def carried_attributes(attributes: dict[str, Any]) -> str:
    kept = {name: value for name, value in attributes.items() if name not in _STRUCTURAL}
    return read.render(kept) if kept else ""


def split_units(lines: Lines, items: Sequence[Operation | Definition]) -> Iterator[Unit]:
    starts = {match.end() for match in _MARKER.finditer(lines.source.text)}
    chunks: list[list[Operation | Definition]] = [[]]
    for item in items:
        if item.start in starts:
            chunks.append([])
        chunks[-1].append(item)
    for chunk in chunks:
        yield from _units(lines, chunk)


def _units(lines: Lines, chunk: Sequence[Operation | Definition]) -> Iterator[Unit]:
    aliases: dict[str, Definition] = {}
    resources: dict[str, str] = {}
    for item in chunk:
        if isinstance(item, Definition) and item.token.type == "RESOURCES":
            resources |= {f"dense_resource<{k}>": blob for k, blob in _BLOB.findall(item.token)}
        elif isinstance(item, Definition):
            aliases[str(item.token)] = item
    operations = [item for item in chunk if isinstance(item, Operation)]
    pending: list[tuple[dict[str, Any], list[Operation]]] = [({}, operations)] * bool(operations)
    while pending:
        attributes, operations = pending.pop()
        if operations and all(operation.name == "builtin.module" for operation in operations):
            for module in reversed(operations):
                body = [inner for region in module.regions for inner in region.operations]
                pending.append((attributes | module.attributes, body))
            continue
        unit = Unit(lines, attributes, aliases, resources)
        for operation in operations:
            unit.add(operation)
        yield unit
