"""`eqsat rules check`, `eqsat rules prove` and `eqsat rules list`."""

from __future__ import annotations

import importlib.util
import os
from argparse import Namespace
from typing import TYPE_CHECKING

from eqsat import api
from eqsat.cli.files import note, write_output
from eqsat.cli.options.syntax import Commands, at_least, command
from eqsat.cli.signals import unwinding_on_interrupt
from eqsat.errors import Error, count
from eqsat.progress import report_progress

if TYPE_CHECKING:
    from eqsat.dsl.rule import Rule

_SEPARATOR = "// -----\n"  # as MLIR's tools split a file


def add_command(commands: Commands) -> None:
    parser = command(commands, "rules", "check, prove or list rules", _rules)
    add = parser.add_argument
    add("verb", choices=list(_VERBS), help="test each on its own instances, prove it, or name it")
    add("files", nargs="*", metavar="FILE", help="default: the default rules")
    add("--only", action="append", metavar="NAME", help="rules or files; may have * or be repeated")
    add("--jobs", type=at_least(1), default=os.cpu_count() or 1, metavar="N", help="processes")
    add = parser.add_argument_group("check").add_argument
    add(
        "--instances",
        type=at_least(1),
        default=100,
        metavar="N",
        help="default: %(default)s a rule",
    )
    add("--seed", type=int, default=0, metavar="N", help="default: %(default)s")
    add = parser.add_argument_group("prove").add_argument
    add("--json", action="store_true", help="print the verdicts as JSON")


def _rules(options: Namespace) -> None:
    if options.json and options.verb != "prove":
        raise Error("--json is an option of 'eqsat rules prove'")
    _VERBS[options.verb](options)


def _chosen(options: Namespace) -> list[Rule]:
    from eqsat.dsl.library import distinct, named

    loaded = (rule for path in options.files for rule in api.load_rules(path))
    rules = distinct(loaded if options.files else api.default_rules())
    return named(rules, options.only) if options.only else list(rules)


@unwinding_on_interrupt()  # to end the other processes
def _check(options: Namespace) -> None:
    from eqsat.checking.check import check_rules

    rules, failures, instances, separator = _chosen(options), 0, 0, ""
    outcomes = check_rules(rules, options.instances, options.seed, options.jobs)
    for number, outcome in enumerate(outcomes, 1):
        report_progress("checking rules", number / len(rules))
        instances += outcome.instances
        for text in outcome.notes:
            note(text)
        if outcome.error:
            note(outcome.error)
            failures += 1
        if outcome.program:
            write_output(None, (separator + outcome.program).encode())
            separator = _SEPARATOR
    if separator:
        note(
            "note: a rule that holds for some types says so, as in (x: float), and one that holds "
            "only for real numbers starts with 'rule NAME requires fast_math:'"
        )
    if failures:
        raise Error(f"{failures} of {count(len(rules), 'rule')} failed")
    note(f"{count(len(rules), 'rule')} passed, on {instances:,} instances")


@unwinding_on_interrupt()
def _prove(options: Namespace) -> None:
    if importlib.util.find_spec("z3") is None:
        raise Error("eqsat rules prove needs Z3: pip install 'eqsat[prove]'")
    from eqsat.proving import report
    from eqsat.proving.prove import prove_rules

    rules, rows, separator = _chosen(options), [], ""
    for rule, outcome in zip(rules, prove_rules(rules, options.jobs), strict=True):
        rows.append(report.row(rule, outcome))
        report_progress("proving rules", len(rows) / len(rules))
        if not options.json:
            note(report.line(rule, outcome))
            if outcome.program:
                write_output(None, (separator + outcome.program).encode())
                separator = _SEPARATOR
    if options.json:
        write_output(None, report.as_json(rows).encode())
    if any(row["verdict"] == "refuted" for row in rows):
        raise Error(report.summary(rows))
    note(report.summary(rows))


def _list(options: Namespace) -> None:
    rules = _chosen(options)
    width = max((len(rule.name) for rule in rules), default=0)
    lines = (
        f"{rule.name:{width}}  {'fast_math' if rule.requires_fast_math else 'exact':9}  "
        f"{rule.file}:{rule.location.line}\n"
        for rule in rules
    )
    write_output(None, "".join(lines).encode())


_VERBS = {"check": _check, "prove": _prove, "list": _list}
