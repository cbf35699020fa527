"""The few things that eqsat asks of egglog, through its low-level bindings."""

from __future__ import annotations

import json
from collections.abc import Hashable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from egglog import bindings


class Row(NamedTuple):
    integers: tuple[int, ...]
    operands: list[Hashable]
    eclass: Hashable


class Engine:
    """An egglog e-graph. It must stay on the thread that made it."""

    def __init__(self, scratch: Path) -> None:
        self._egraph = bindings.EGraph()
        self._facts = scratch / "facts.tsv"

    def run(self, program: str) -> list[Any]:
        """Keep `program` short: egglog 13 parses in quadratic memory."""
        return self._egraph.run_program(*self._egraph.parse_program(program))

    def step(self, *rulesets: str) -> None:
        for ruleset in rulesets:
            self.run(f"(run {ruleset} 1)")

    def insert(self, relation: str, rows: Iterable[Sequence[int]]) -> None:
        """A file loads about 30 times as fast as commands do."""
        self._facts.write_text("".join("\t".join(map(str, row)) + "\n" for row in rows))
        self.run(f"(input {relation} {json.dumps(str(self._facts), ensure_ascii=False)})")

    def sizes(self) -> dict[str, int]:
        (output,) = self.run("(print-size)")
        return dict(output.sizes)

    def integer_rows(self, relation: str, size: int) -> list[tuple[int, ...]]:
        """Unlike `tables`, this does not copy the rest of the e-graph."""
        (output,) = self.run(f"(print-function {relation} {size})")
        terms = output.termdag
        printed = (terms.to_string(call) for call, _ in output.terms)
        return [tuple(map(int, text.strip("()").split()[1:])) for text in printed]

    def tables(self, constructors: Iterable[str]) -> Iterator[list[Row]]:
        """The rows of constructors whose integer columns come first."""
        functions, as_integer = self._egraph.freeze().functions, self._egraph.value_to_i64
        for name in constructors:
            split = functions[name].input_sorts.count("i64")
            rows = ((row.inputs, row.output) for row in functions[name].rows)
            yield [
                Row(tuple(map(as_integer, inputs[:split])), list(inputs[split:]), eclass)
                for inputs, eclass in rows
            ]
