"""The program object that users hold."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from eqsat.errors import Error
from eqsat.ir.function import Function
from eqsat.notebook import listing


@dataclass(frozen=True, repr=False)
class Module:
    """An immutable tensor program. `str(module)` is its StableHLO text."""

    functions: tuple[Function, ...]  # the public ones, with every call inlined

    @property
    def entry(self) -> Function:
        """`@main`, or else the only public function."""
        candidates = [each for each in self.functions if each.name == "main"] or self.functions
        if len(candidates) == 1:
            return candidates[0]
        if (modules := len({function.scope.index for function in candidates})) > 1:
            raise Error(f"cannot tell which of {modules} modules to run; save one on its own")
        names = ", ".join(f"@{function.name}" for function in candidates)
        raise Error(f"cannot tell which of {names} to run; name one @main")

    def __str__(self) -> str:
        return "".join(self._text())

    def __repr__(self) -> str:
        parts = (f"@{f.name} of {f.body.op_count} ops" for f in self.functions)
        return f"<eqsat.Module with {', '.join(parts)}>"

    def _repr_html_(self) -> str:
        return listing(self._text())

    def _text(self) -> Iterable[str]:
        # The IR's one import from above, put off so that holding a module loads no MLIR code.
        from eqsat.mlir.print.printer import print_functions

        return print_functions(self.functions)
