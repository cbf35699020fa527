"""The instruction list of one function: all that values and pointers need in order to emit code."""

from __future__ import annotations

import itertools

from eqsat.runtime.target import Target


class Emitter:
    """Appends instructions and names their results. `assembler.Function` adds control flow."""

    def __init__(self, target: Target, declarations: dict[str, str]) -> None:
        self.target = target
        self._declarations = declarations  # of the whole module, by name
        self._lines: list[str] = []
        self._numbers = itertools.count()

    def fresh(self, prefix: str) -> str:
        return f"{prefix}{next(self._numbers)}"

    def emit(self, instruction: str) -> None:
        self._lines.append(instruction)

    def assign(self, instruction: str) -> str:
        name = self.fresh("%v")
        self._lines.append(f"{name} = {instruction}")
        return name

    def external_call(self, callee: str, result: str, *arguments: object) -> str:
        """Declares `callee`, and returns the instruction that calls it.

        An argument is a value, a pointer, or text such as "i32 0".
        """
        types = (getattr(a, "type", None) or str(a).split()[0] for a in arguments)
        self._declarations[callee] = f"declare {result} @{callee}({', '.join(types)})"
        return f"call {result} @{callee}({', '.join(map(str, arguments))})"
