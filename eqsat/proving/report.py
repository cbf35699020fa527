"""Verdicts as text and as JSON."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Sequence
from typing import Any

from eqsat.dsl.rule import Rule
from eqsat.errors import Error, count
from eqsat.proving.axioms import Axiom
from eqsat.proving.prove import Outcome

Row = dict[str, Any]


def _numbers(rule: Rule) -> str:
    return "real numbers" if rule.requires_fast_math else "IEEE floats and bit-vectors"


def line(rule: Rule, outcome: Outcome) -> str:
    if outcome.verdict == "refuted":
        return str(Error(str(outcome.reason), rule.location))
    if outcome.verdict == "unknown":
        return f"{rule.name}: unknown: {outcome.reason}"
    shapes = f"every extent up to rank {outcome.max_rank}" if outcome.max_rank else "any shape"
    operands = f" and {outcome.max_operands} concatenated operands" if outcome.max_operands else ""
    axioms = f"; axioms: {', '.join(outcome.axioms)}" if outcome.axioms else ""
    return f"{rule.name}: proved for {shapes}{operands}, over {_numbers(rule)}{axioms}"


def row(rule: Rule, outcome: Outcome) -> Row:
    return {
        "name": rule.name,
        "file": rule.file,
        "verdict": outcome.verdict,
        "max_rank": outcome.max_rank,
        "max_operands": outcome.max_operands,
        "numbers": _numbers(rule),
        "axioms": outcome.axioms,
        "reason": outcome.reason,
        "program": outcome.program,
    }


def as_json(rows: Sequence[Row]) -> str:
    used = {name: Axiom[name].value for each in rows for name in each["axioms"]}
    return json.dumps({"version": 1, "rules": rows, "axioms": used}, indent=1) + "\n"


def summary(rows: Sequence[Row]) -> str:
    counts = Counter(each["verdict"] for each in rows)
    parts = (f"{counts[verdict]} {verdict}" for verdict in ("proved", "refuted", "unknown"))
    return f"{count(len(rows), 'rule')}: {', '.join(parts)}"
