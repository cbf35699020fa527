"""What a comparison found, and its forms as text."""

from __future__ import annotations

import csv
import io
import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from eqsat.comparison.page import write_page
from eqsat.ir.module import Module
from eqsat.ir.snapshot import Snapshot
from eqsat.optimizer.budget import StopReason

_FORMAT = 1
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


@dataclass(frozen=True, kw_only=True)
class Row:
    model: str | None  # None for the input, as are the extractor and its time
    extractor: str | None
    program: int  # equal for equal programs; the input is 0
    module: Module
    ops: int
    costs: Mapping[str, float]  # under each model
    extraction_seconds: float | None
    lower_bound: float | None
    optimal: bool | None
    run_seconds: float  # the median of several rounds
    spread_seconds: float  # their interquartile range
    mismatch: str | None  # how its results differ from the interpreter's


@dataclass(frozen=True, repr=False)
class Comparison:
    rows: tuple[Row, ...]
    stop_reason: StopReason
    egraph: Snapshot = field(compare=False)

    def __str__(self) -> str:
        table = self._table()
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        aligners = [str.ljust] * 2 + [str.rjust] * (len(widths) - 3) + [str.ljust]
        lines = (zip(aligners, cells, widths, strict=True) for cells in table)
        return "\n".join("  ".join(f(cell, w) for f, cell, w in line).rstrip() for line in lines)

    def __repr__(self) -> str:
        return f"<eqsat comparison of {len(self.rows)} rows>"

    def to_json(self) -> str:
        rows = [_record(row) for row in self.rows]
        for row in rows:  # JSON has no infinity
            row["costs"] = {k: v if math.isfinite(v) else None for k, v in row["costs"].items()}
        data = {"version": _FORMAT, "stop_reason": self.stop_reason, "rows": rows}
        return json.dumps(data, indent=1) + "\n"

    def to_csv(self) -> str:
        records = [{k: _csv_cell(v) for k, v in _record(row).items()} for row in self.rows]
        for record in records:
            costs = record.pop("costs")
            record.update({_csv_cell(f"cost_{name}"): cost for name, cost in costs.items()})
        text = io.StringIO()
        writer = csv.DictWriter(text, list(records[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(records)
        return text.getvalue()

    def to_html(self) -> str:
        programs = {row.program: row.module for row in self.rows}
        rows = json.loads(self.to_json())["rows"]
        return write_page(self._table(), rows, list(programs.values()), self.egraph)

    def _table(self) -> list[list[str]]:
        first = self.rows[0]
        times = ["extraction", "run time", "spread", "speed-up"]
        table = [["model", "extractor", "program", "ops", *first.costs, *times, "check"]]
        for row in self.rows:
            extraction = row.extraction_seconds
            costs = (
                _cost(cost) + "*" * (name == row.model and bool(row.optimal))
                for name, cost in row.costs.items()
            )
            cells = [
                *(row.model or "input", row.extractor or "", str(row.program), f"{row.ops:,}"),
                *costs,
                "" if extraction is None else _duration(extraction),
                _duration(row.run_seconds),
                f"{row.spread_seconds / row.run_seconds:.0%}",
                f"{first.run_seconds / row.run_seconds:.2f}x",
                "DIFFERS" if row.mismatch else "ok",
            ]
            table.append(cells)
        return table


def _record(row: Row) -> dict[str, Any]:
    return {each.name: getattr(row, each.name) for each in fields(row) if each.name != "module"}


def _csv_cell(value: Any) -> Any:
    """An apostrophe keeps a spreadsheet from reading text as a formula."""
    if not isinstance(value, str):
        return value
    text = f"'{value}" if value.startswith(_FORMULA_STARTS) else value
    return text.replace("\r", "\n")  # Python 3.11 leaves a CR unquoted, where it starts a new row


def _cost(cost: float) -> str:
    for suffix, scale in (("T", 1e12), ("G", 1e9), ("M", 1e6), ("k", 1e3)):
        if 10_000 <= abs(cost) < 1e15 and abs(cost) >= scale:
            return f"{cost / scale:.4g}{suffix}"
    return f"{cost:.4g}"


def _duration(seconds: float) -> str:
    units = (("s", 1.0), ("ms", 1e-3), ("us", 1e-6))
    unit, scale = next((each for each in units if seconds >= 0.9995 * each[1]), units[-1])
    return f"{seconds / scale:.3g} {unit}"
