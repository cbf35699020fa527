"""Prints IR as StableHLO text, in the pretty form where an op has one."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeAlias

from eqsat.ir.function import EnclosingModule, Function
from eqsat.ir.graph import Node, Region
from eqsat.ir.literal import Literal
from eqsat.ir.ops import ELEMENTWISE, OPS
from eqsat.ir.ops.opaque import Foreign
from eqsat.ir.signature.nests import Nest, spell
from eqsat.ir.types import TensorType, Type, parts_of
from eqsat.mlir.print import forms
from eqsat.mlir.print.forms import commas
from eqsat.mlir.print.initial_values import combining, with_neutral_initial_values
from eqsat.mlir.print.linear_algebra import printable
from eqsat.mlir.syntax.abridged import restored
from eqsat.mlir.syntax.attributes import symbol
from eqsat.mlir.syntax.dense import write_dense
from eqsat.progress import report_progress

_Types: TypeAlias = "Sequence[Nest[TensorType]]"

_OPS_BETWEEN_REPORTS = 4096


def print_functions(functions: Sequence[Function]) -> Iterator[str]:
    """In chunks, so that the digits of the weights need never be in memory together."""
    omitted = {mark: x for function in functions for mark, x in function.scope.omitted.items()}
    ops = sum(len(function.body.nodes) for function in functions)
    printed = itertools.count(1)

    def count_op() -> None:
        if not (number := next(printed)) % _OPS_BETWEEN_REPORTS:
            report_progress("printing", min(1, number / max(1, ops)) / 2)

    def printer(lines: list[str]) -> _Printer:
        return _Printer(lines, omitted, count_op)

    groups = itertools.groupby(functions, lambda function: function.scope)
    text = "\n// -----\n\n".join(_module(scope, members, printer) for scope, members in groups)
    done, total = 0, len(text) + sum(2 * literal.type.bytes for literal in omitted.values())
    for chunk in restored(text, omitted):
        yield chunk
        done += len(chunk)
        report_progress("printing", (1 + min(1, done / max(1, total))) / 2)


def _module(
    scope: EnclosingModule, functions: Iterable[Function], printer: Callable[[list[str]], _Printer]
) -> str:
    attributes = scope.attributes and f"attributes {scope.attributes}"
    lines = [*scope.aliases, _words("module", scope.name and symbol(scope.name), attributes, "{")]
    lines += (_indented(f"  {declaration}", "  ") for declaration in scope.declarations)
    for function in printable(list(functions)):
        printer(lines).function(function)
    lines.append("}")
    if scope.resources:
        blobs = ",\n      ".join(scope.resources)
        lines.append(
            f"{{-#\n  dialect_resources: {{\n    builtin: {{\n      {blobs}\n    }}\n  }}\n#-}}"
        )
    return "\n".join([*lines, ""])


def _indented(text: str, indent: str) -> str:
    return text.replace("\n", f"\n{indent}")


def _words(*words: str | None) -> str:
    return " ".join(filter(None, words))


def _annotated(items: Iterable[str], attributes: Sequence[str]) -> str:
    return commas(_words(*pair) for pair in itertools.zip_longest(items, attributes))


def _results(type: Type) -> Type:
    parts = parts_of(type)
    return parts[0] if len(parts) == 1 else type


def _signature(node: Node, operands: Sequence[Type]) -> str:
    if str(OPS[node.op].mlir).startswith("chlo."):
        return f"{commas(operands)} -> {node.type}"
    uniform = node.op in ELEMENTWISE and all(operand == node.type for operand in operands)
    if not operands or (uniform and node.op not in ("compare", "select", "bitcast")):
        return str(node.type)
    return f"({commas(operands)}) -> {node.type}"


class _Printer:
    """Prints one function, whose values all get distinct names."""

    def __init__(
        self, lines: list[str], omitted: dict[str, Literal], count_op: Callable[[], None]
    ) -> None:
        self.lines = lines
        self.omitted = omitted
        self.count_op = count_op
        self.values = (f"%{number}" for number in itertools.count())
        self.arguments = (f"%arg{number}" for number in itertools.count())
        self.indent = "  "

    def line(self, text: str) -> None:
        self.lines.append(self.indent + text)

    def define(self, number: int, text: str) -> list[str]:
        """Prints an op with that many results, and gives their names."""
        name = next(self.values) if number else ""
        self.line({0: "", 1: f"{name} = "}.get(number, f"{name}:{number} = ") + text)
        return [name] if number == 1 else [f"{name}#{index}" for index in range(number)]

    def function(self, function: Function) -> None:
        body = function.body
        parameters = function.tupled_arguments or body.parameters
        types = function.tupled_results or body.result_types
        names, typed = self.declare(parameters)
        results = _annotated(map(spell, types), function.result_attributes)
        if len(types) > 1 or any(function.result_attributes):
            results = f"({results})"
        header = _words(
            "func.func private" if function.is_private else "func.func",
            f"{symbol(function.name)}({_annotated(typed, function.argument_attributes)})",
            results and f"-> {results}",
            function.attributes and f"attributes {function.attributes}",
        )
        self.line(f"{header} {{")
        self.indent += "  "
        returned = self.nodes(body, self.unpack(parameters, names))
        self.close("return", self.pack(types, iter(returned)), types, "}")

    def declare(self, types: _Types) -> tuple[list[str], list[str]]:
        names = [next(self.arguments) for _ in types]
        return names, [f"{name}: {spell(type)}" for name, type in zip(names, types, strict=True)]

    def close(self, terminator: str, names: list[str], types: _Types, closing: str) -> None:
        self.line(
            _words(terminator, commas(names), (names and f": {commas(map(spell, types))}") or "")
        )
        self.indent = self.indent[:-2]
        self.line(closing)

    def nested(self, region: Region, arguments: list[str], closing: str) -> None:
        self.indent += "  "
        self.close("stablehlo.return", self.nodes(region, arguments), region.result_types, closing)

    def unpack(self, types: _Types, names: Sequence[str]) -> list[str]:
        """The names of the leaves of tuples."""
        leaves = []
        for type, name in zip(types, names, strict=True):
            if not isinstance(type, tuple):
                leaves.append(name)
                continue
            for index, part in enumerate(type):
                text = f"stablehlo.get_tuple_element {name}[{index}] : ({spell(type)})"
                leaves += self.unpack([part], self.define(1, f"{text} -> {spell(part)}"))
        return leaves

    def pack(self, types: _Types, leaves: Iterator[str]) -> list[str]:
        names = []
        for type in types:
            if isinstance(type, tuple):
                parts = commas(self.pack(type, leaves))
                names += self.define(1, _words("stablehlo.tuple", parts, f": {spell(type)}"))
            else:
                names.append(next(leaves))
        return names

    def nodes(self, region: Region, arguments: list[str]) -> list[str]:
        region = with_neutral_initial_values(region)
        names = [[argument] for argument in arguments]
        for node in region.nodes[len(arguments) :]:
            self.count_op()
            if node.op == "project":
                names.append([names[node.operands[0]][node.attrs["index"]]])
            else:
                operands = [names[operand][0] for operand in node.operands]
                names.append(self.op(node, operands, region.operand_types(node)))
        return [names[result][0] for result in region.results]

    def op(self, node: Node, operands: list[str], types: Sequence[Type]) -> list[str]:
        if node.op == "opaque":
            return self.foreign(node.attrs["foreign"], operands)
        if node.op == "while":
            return self.loop(node, operands)
        if node.op in forms.GENERIC:
            return self.generic(node, operands, types)
        if node.op == "constant":
            items = f" {write_dense(node.attrs['value'], self.omitted)}"
        else:
            items = forms.PRETTY.get(node.op, forms.OPERANDS_ONLY)(operands, node.attrs)
        text = f"{OPS[node.op].mlir}{items} : {_signature(node, types)}"
        return self.define(len(parts_of(node.type)), text)

    def foreign(self, foreign: Foreign, operands: list[str]) -> list[str]:
        if foreign.tupled_operands:
            operands = self.pack(foreign.tupled_operands, iter(operands))
        text = "".join(operands[p] if isinstance(p, int) else p for p in foreign.pieces)
        names = self.define(len(foreign.results), _indented(text, self.indent))
        return self.unpack(foreign.results, names)

    def loop(self, node: Node, operands: list[str]) -> list[str]:
        types = parts_of(node.type)
        state, _ = self.declare(types)
        pairs = commas(f"{name} = {value}" for name, value in zip(state, operands, strict=False))
        head = _words(f"stablehlo.while({pairs})", pairs and f": {commas(types)}")
        names = self.define(len(types), head)
        self.line("cond {")
        for region, closing in zip(node.attrs.regions, ("} do {", "}"), strict=True):
            self.nested(region, state + operands[len(state) :], closing)
        return names

    def generic(self, node: Node, operands: list[str], types: Sequence[Type]) -> list[str]:
        regions, is_branch = node.attrs.regions, node.op in ("if", "case")
        if "combiner" in node.attrs:
            regions = (combining(node.attrs["combiner"], node.tensor.with_shape(())),)
        own = 1 if is_branch else len(operands)  # the rest are captures
        properties = forms.properties(node.op, node.attrs)
        head = f'"{OPS[node.op].mlir}"({commas(operands[:own])}){properties}'
        signature = f": ({commas(types[:own])}) -> {_results(node.type)}"
        names = self.define(len(parts_of(node.type)), f"{head} {'({' if regions else signature}")
        for number, region in enumerate(regions, 1):
            arguments = operands[own:]
            if not is_branch:
                arguments, typed = self.declare(region.parameters)
                self.line(f"^bb0({commas(typed)}):")
            self.nested(region, arguments, "}, {" if number < len(regions) else f"}}) {signature}")
        return names
