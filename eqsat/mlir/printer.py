"""Prints IR as StableHLO text, in the pretty form where an op has one."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Sequence

from eqsat.ir.graph import Attrs, Function, Node, Region
from eqsat.ir.ops import ELEMENTWISE, OPS
from eqsat.ir.ops.control import PREDICATE
from eqsat.ir.types import Type, parts_of
from eqsat.mlir.attributes import symbol
from eqsat.mlir.dense import write_dense


def print_module(functions: Iterable[Function], name: str | None, attributes: str) -> str:
    header = _words("module", name and symbol(name), attributes and f"attributes {attributes}", "{")
    lines = [header]
    for function in functions:
        _Printer(lines).function(function)
    return "\n".join([*lines, "}", ""])


def _words(*words: str | None) -> str:
    return " ".join(filter(None, words))


def _commas(items: Iterable[object]) -> str:
    return ", ".join(map(str, items))


def _annotated(items: Iterable[object], attributes: Sequence[str]) -> str:
    pairs = itertools.zip_longest(map(str, items), attributes)
    return _commas(_words(*pair) for pair in pairs)


def _slice(operands: list[str], attrs: Attrs) -> str:
    ranges = zip(attrs["start"], attrs["limit"], attrs["stride"], strict=True)
    parts = (f"{low}:{high}" + (f":{step}" if step != 1 else "") for low, high, step in ranges)
    return f" {operands[0]} [{_commas(parts)}]"


def _dot(operands: list[str], attrs: Attrs) -> str:
    items = list(operands)
    if attrs["batch"][0]:
        items.append("batching_dims = {} x {}".format(*map(list, attrs["batch"])))
    items.append("contracting_dims = {} x {}".format(*map(list, attrs["contract"])))
    if attrs["precision"] != "DEFAULT":
        items.append(f"precision = [{_commas([attrs['precision']] * 2)}]")
    return f" {_commas(items)}"


def _reduce(operands: list[str], attrs: Attrs) -> str:
    return (
        f"({operands[0]} init: {operands[1]}) applies {OPS[attrs['combiner']].mlir} "
        f"across dimensions = {list(attrs['axes'])}"
    )


def _compare(operands: list[str], attrs: Attrs) -> str:
    order = ["TOTALORDER"] if attrs["order"] == "total" else []
    return f" {_commas([attrs['direction'], *operands, *order])}"


# What stands between the op's name and its types, where that is more than the operands.
_ITEMS: dict[str, Callable[[list[str], Attrs], str]] = {
    "constant": lambda _, attrs: f" {write_dense(attrs['value'])}",
    "iota": lambda _, attrs: f" dim = {attrs['axis']}",
    "transpose": lambda operands, attrs: f" {operands[0]}, dims = {list(attrs['permutation'])}",
    "broadcast": lambda operands, attrs: f" {operands[0]}, dims = {list(attrs['axes'])}",
    "slice": _slice,
    "dot": _dot,
    "reduce": _reduce,
    "compare": _compare,
}


def _function_type(operands: Sequence[Type], result: Type) -> str:
    results = parts_of(result)
    return f"({_commas(operands)}) -> {results[0] if len(results) == 1 else result}"


def _signature(node: Node, operands: Sequence[Type]) -> str:
    if str(OPS[node.op].mlir).startswith("chlo."):
        return f"{_commas(operands)} -> {node.type}"
    uniform = node.op in ELEMENTWISE and all(operand == node.type for operand in operands)
    if not operands or (uniform and node.op not in ("compare", "select")):
        return str(node.type)
    return _function_type(operands, node.type)


class _Printer:
    """Prints one function, whose values all get distinct names."""

    def __init__(self, lines: list[str]) -> None:
        self.lines = lines
        self.values = (f"%{number}" for number in itertools.count())
        self.arguments = (f"%arg{number}" for number in itertools.count())

    def function(self, function: Function) -> None:
        body = function.body
        names = [next(self.arguments) for _ in body.parameters]
        typed = (f"{name}: {type}" for name, type in zip(names, body.parameters, strict=True))
        results = _annotated(body.result_types, function.result_attributes)
        if len(body.results) > 1 or any(function.result_attributes):
            results = f"({results})"
        header = _words(
            f"func.func {symbol(function.name)}({_annotated(typed, function.argument_attributes)})",
            results and f"-> {results}",
            function.attributes and f"attributes {function.attributes}",
        )
        self.lines.append(f"  {header} {{")
        self.region(body, names, "    ", "return")
        self.lines.append("  }")

    def region(self, region: Region, arguments: list[str], indent: str, terminator: str) -> None:
        names = list(arguments)
        for node in region.nodes[len(arguments) :]:
            operands = [names[operand] for operand in node.operands]
            if node.op == "project":
                several = len(parts_of(region.operand_types(node)[0])) > 1
                names.append(f"{operands[0]}#{node.attrs['index']}" if several else operands[0])
                continue
            names.append(next(self.values))
            number = len(parts_of(node.type))
            head = indent + {0: "", 1: f"{names[-1]} = "}.get(number, f"{names[-1]}:{number} = ")
            if node.op == "while":
                self.loop(head, node, operands, indent)
            elif node.op == "if":
                self.branch(head, node, operands, indent)
            else:
                items = _ITEMS.get(node.op, lambda values, _: f" {_commas(values)}")
                signature = _signature(node, region.operand_types(node))
                self.lines.append(
                    f"{head}{OPS[node.op].mlir}{items(operands, node.attrs)} : {signature}"
                )
        results = _commas(names[result] for result in region.results)
        returned = results and f"{results} : {_commas(region.result_types)}"
        self.lines.append(indent + _words(terminator, returned))

    def nested(self, region: Region, arguments: list[str], indent: str, closing: str) -> None:
        self.region(region, arguments, f"{indent}  ", "stablehlo.return")
        self.lines.append(indent + closing)

    def loop(self, head: str, node: Node, operands: list[str], indent: str) -> None:
        types = parts_of(node.type)
        state = [next(self.arguments) for _ in types]
        pairs = _commas(f"{name} = {value}" for name, value in zip(state, operands, strict=False))
        self.lines.append(
            _words(f"{head}stablehlo.while({pairs})", pairs and f": {_commas(types)}")
        )
        self.lines.append(f"{indent}cond {{")
        for region, closing in zip(node.attrs.regions, ("} do {", "}"), strict=True):
            self.nested(region, state + operands[len(state) :], indent, closing)

    def branch(self, head: str, node: Node, operands: list[str], indent: str) -> None:
        self.lines.append(f'{head}"stablehlo.if"({operands[0]}) ({{')
        closings = "}, {", f"}}) : {_function_type([PREDICATE], node.type)}"
        for region, closing in zip(node.attrs.regions, closings, strict=True):
            self.nested(region, operands[1:], indent, closing)
