"""What `eqsat.optimize` returns."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from eqsat.ir.module import Module
from eqsat.ir.snapshot import Snapshot
from eqsat.notebook import listing
from eqsat.optimizer.report import Report


@dataclass(frozen=True, repr=False)
class Result:
    module: Module
    report: Report
    _saturate: Callable[[], Snapshot]

    @cached_property
    def egraph(self) -> Snapshot:
        """The saturated e-graph of the entry function's top level."""
        return self._saturate()

    def __repr__(self) -> str:
        return f"<eqsat.Result: {self.module!r}\n{self.report}>"

    def _repr_html_(self) -> str:
        return listing(str(self.report)) + self.module._repr_html_()
