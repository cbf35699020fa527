"""The program object that users hold."""

from __future__ import annotations

from dataclasses import dataclass

from eqsat.errors import Error
from eqsat.ir.graph import Function
from eqsat.mlir.printer import print_module


@dataclass(frozen=True, repr=False)
class Module:
    """An immutable tensor program. `str(module)` is its StableHLO text."""

    functions: tuple[Function, ...]  # the public ones, with every call inlined
    name: str | None = None
    attributes: str = ""

    @property
    def entry(self) -> Function:
        """`@main`, or else the only public function."""
        for function in self.functions:
            if function.name == "main" or len(self.functions) == 1:
                return function
        names = ", ".join(f"@{function.name}" for function in self.functions)
        raise Error(f"cannot tell which of {names} to run; name one @main")

    def __str__(self) -> str:
        return print_module(self.functions, self.name, self.attributes)

    def __repr__(self) -> str:
        parts = (f"@{f.name} of {f.body.op_count} ops" for f in self.functions)
        return f"<eqsat.Module with {', '.join(parts)}>"
