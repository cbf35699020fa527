"""`eqsat rules check` and `eqsat rules list`."""

from __future__ import annotations

import os
from argparse import Namespace
from typing import TYPE_CHECKING

from eqsat import api
from eqsat.cli.files import note, write_output
from eqsat.cli.options import Commands, at_least, command
from eqsat.cli.signals import unwinding_on_interrupt
from eqsat.errors import Error, count
from eqsat.progress import report_progress

if TYPE_CHECKING:
    from eqsat.dsl.rule import Rule


def add_command(commands: Commands) -> None:
    parser = command(commands, "rules", "check or list rules", _rules)
    add = parser.add_argument
    add("verb", choices=["check", "list"], help="test each on its own instances, or name each")
    add("files", nargs="*", metavar="FILE", help="default: the default rules")
    add("--only", action="append", metavar="NAME", help="rules or files; may have * or be repeated")
    add = parser.add_argument_group("check").add_argument
    add(
        "--instances",
        type=at_least(1),
        default=100,
        metavar="N",
        help="default: %(default)s a rule",
    )
    add("--jobs", type=at_least(1), default=os.cpu_count() or 1, metavar="N", help="processes")
    add("--seed", type=int, default=0, metavar="N", help="default: %(default)s")


def _rules(options: Namespace) -> None:
    (_check if options.verb == "check" else _list)(options)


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
            separator = "// -----\n"  # as MLIR's tools split a file
    if separator:
        note(
            "note: a rule that holds for some types says so, as in (x: float), and one that holds "
            "only for real numbers starts with 'rule NAME requires fast_math:'"
        )
    if failures:
        raise Error(f"{failures} of {count(len(rules), 'rule')} failed")
    note(f"{count(len(rules), 'rule')} passed, on {instances:,} instances")


def _list(options: Namespace) -> None:
    rules = _chosen(options)
    width = max((len(rule.name) for rule in rules), default=0)
    lines = (
        f"{rule.name:{width}}  {'fast_math' if rule.requires_fast_math else 'exact':9}  "
        f"{rule.file}:{rule.location.line}\n"
        for rule in rules
    )
    write_output(None, "".join(lines).encode())
