"""`eqsat explain`."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from eqsat import api
from eqsat.cli.files import write_output
from eqsat.cli.options.optimization import add_extraction_options
from eqsat.cli.options.program import add_program_options, read_program
from eqsat.cli.options.saturation import (
    add_saturation_options,
    chosen_facts,
    chosen_limits,
    chosen_rules,
)
from eqsat.cli.options.syntax import Commands, command
from eqsat.optimizer.budget import StopReason

if TYPE_CHECKING:
    from eqsat.dsl.rule import Rule
    from eqsat.optimizer.report import Report

_WORTH_A_HINT = 0.8  # of the cost without fast math
_ADVICE = {
    StopReason.ROUND_LIMIT: "--max-rounds lets it go on.",
    StopReason.NODE_LIMIT: "--max-nodes lets the rules that are held back go on.",
    StopReason.TIME_LIMIT: "--time-limit lets it go on.",
    StopReason.CONFLICT: "Two different constants came out equal, so the last step was undone. "
    "Without --fast-math, that points to a wrong rule: try eqsat rules check.",
}


def add_command(commands: Commands) -> None:
    parser = command(commands, "explain", "show which rules optimize a program", _explain)
    add_program_options(parser)
    add_saturation_options(parser)
    add_extraction_options(parser, cost="portable")


def _explain(options: Namespace) -> None:
    module, rules, limits = read_program(options), chosen_rules(options), chosen_limits(options)
    by_name = {rule.name: rule for rule in rules}
    optimize = partial(
        api.optimize, module, rules, options.cost, options.extractor, assume=chosen_facts(options)
    )
    report = optimize(options.fast_math, limits).report
    paragraphs = [str(report), _ADVICE.get(report.stop_reason), "\n".join(_table(report, by_name))]
    if not options.fast_math and any(rule.requires_fast_math for rule in rules):
        paragraphs.append(_hint(report, optimize(True, limits).report, by_name))
    write_output(None, ("\n\n".join(filter(None, paragraphs)) + "\n").encode())


def _table(report: Report, rules: dict[str, Rule]) -> Iterator[str]:
    """The rules that gave the program come first, in the order of their first use."""
    if not report.rules:
        yield "No rule matched."
        return
    others = sorted(report.rules.keys() - report.used, key=lambda n: (-report.rules[n].applied, n))
    rows = [["rule", "used", "applied", "held back", "skipped", "ms", "defined at"]]
    for name in (*report.used, *others):
        use, rule = report.rules[name], rules[name]
        counts = report.used.get(name, 0), use.applied, use.held_back, use.skipped
        cells = (f"{number:,}" if number else "-" for number in counts)
        rows.append(
            [name, *cells, f"{1000 * use.seconds:.1f}", f"{rule.file}:{rule.location.line}"]
        )
    first, *widths, _ = (max(map(len, column)) for column in zip(*rows, strict=True))
    for name, *numbers, place in rows:
        yield "  ".join([name.ljust(first), *map(str.rjust, numbers, widths), place])


def _hint(exact: Report, fast: Report, rules: dict[str, Rule]) -> str | None:
    if fast.cost_after >= _WORTH_A_HINT * exact.cost_after:
        return None
    names = [name for name in fast.used if rules[name].requires_fast_math]
    change = f"from {exact.cost_after:,.0f} to {fast.cost_after:,.0f}"
    return f"--fast-math would lower the cost {change}" + (
        f", by {', '.join(names)}." if names else "."
    )
