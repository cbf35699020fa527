"""A thin wrapper of egglog's low-level bindings."""

from __future__ import annotations

import ctypes
import json
import os
import tempfile
from collections.abc import Hashable, Iterable, Iterator, Sequence
from importlib.metadata import version
from typing import Any, NamedTuple

from egglog import bindings

from eqsat.errors import Error

_IMPORTING_PROCESS = os.getpid()


class Row(NamedTuple):
    integers: tuple[int, ...]
    operands: list[Hashable]
    eclass: Hashable
    is_subsumed: bool


class Engine:
    """An egglog e-graph, for use in a `with` block."""

    def __enter__(self) -> Engine:
        self._egraph = bindings.EGraph()
        self._combinations = 0
        return self

    def __exit__(self, *_: object) -> None:
        if os.getpid() != _IMPORTING_PROCESS and version("egglog").startswith("13."):
            # Freeing waits for a thread of egglog's that a forked child lacks. Leak, or hang.
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._egraph))
        # egglog 13 must free it on the thread that made it, which the collector need not be on.
        del self._egraph

    def run(self, program: str) -> list[Any]:
        """Runs egglog commands. Keep `program` short: egglog 13 parses in quadratic memory."""
        return self._egraph.run_program(*self._egraph.parse_program(program))

    def step(self, ruleset: str) -> None:
        self.run(f"(run {ruleset} 1)")

    def step_together(self, rulesets: Sequence[str]) -> None:
        """Runs the rulesets in one iteration, so that the e-graph is rebuilt only once."""
        self._combinations += 1
        name = f"together{self._combinations}"
        self.run(f"(unstable-combined-ruleset {name} {' '.join(rulesets)})")
        self.step(name)

    def insert(self, relation: str, rows: Iterable[Sequence[int]]) -> None:
        """Adds rows to a relation through a file, which loads many times faster than commands."""
        try:
            with tempfile.NamedTemporaryFile("w", prefix="eqsat-") as facts:
                facts.write("".join("\t".join(map(str, row)) + "\n" for row in rows))
                facts.flush()
                self.run(f"(input {relation} {json.dumps(facts.name, ensure_ascii=False)})")
        except OSError as error:
            problem = f"cannot write a temporary file ({error.strerror})"
            raise Error(f"{problem}; set TMPDIR to a folder") from None

    def size(self, table: str) -> int:
        (output,) = self.run(f"(print-size {table})")
        return int(output.size)

    def sizes(self) -> dict[str, int]:
        (output,) = self.run("(print-size)")
        return dict(output.sizes)

    def integer_rows(self, relation: str) -> list[tuple[int, ...]]:
        """The rows of a relation of integers. Unlike `tables`, this does not copy the e-graph."""
        if not (size := self.size(relation)):
            return []
        (output,) = self.run(f"(print-function {relation} {size})")
        terms = output.termdag
        printed = (terms.to_string(call) for call, _ in output.terms)
        return [tuple(map(int, text.strip("()").split()[1:])) for text in printed]

    def tables(self, constructors: Iterable[str]) -> Iterator[list[Row]]:
        """The rows of constructors whose integer columns come first."""
        functions, as_integer = self._egraph.freeze().functions, self._egraph.value_to_i64
        for name in constructors:
            split = functions[name].input_sorts.count("i64")
            rows = ((row.inputs, row.output, row.subsumed) for row in functions[name].rows)
            yield [
                Row(tuple(map(as_integer, inputs[:split])), list(inputs[split:]), eclass, subsumed)
                for inputs, eclass, subsumed in rows
            ]
