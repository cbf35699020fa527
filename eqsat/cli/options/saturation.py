"""The options that choose the rules and their budget."""

from __future__ import annotations

import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from typing import TYPE_CHECKING

from eqsat import api
from eqsat.cli.files import note
from eqsat.cli.options.syntax import at_least
from eqsat.optimizer.budget import Limits

if TYPE_CHECKING:
    from eqsat.dsl.rule import Rule


def add_saturation_options(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("saturation").add_argument
    add("--rules", action="append", default=[], metavar="FILE", help="add rules; may be repeated")
    add("--no-default-rules", action="store_true", help="use only the rules of --rules")
    add(
        "--disable",
        action="append",
        default=[],
        metavar="NAME",
        help="switch off a rule or a rule file; may have * or be repeated",
    )
    add(
        "--assume",
        action="append",
        default=[],
        type=_assumption,
        metavar="ARG=FACT",
        help="a fact about an argument, by position or name: 0=positive_definite; may be repeated",
    )
    add("--fast-math", action="store_true", help="allow identities of real numbers")
    add(
        "--max-rounds",
        type=at_least(0),
        default=Limits().rounds,
        metavar="N",
        help="default: %(default)s",
    )
    add("--max-nodes", type=at_least(0), metavar="N", help="default: grows with the program")
    add("--exhaustive", action="store_true", help="saturate everywhere, whatever that gains")
    add(
        "--time-limit", type=at_least(0, float), metavar="SECONDS", help="then take the best so far"
    )


def chosen_rules(options: Namespace) -> list[Rule]:
    from eqsat.dsl.library import named
    from eqsat.errors import shorten

    own = [rule for path in options.rules for rule in api.load_rules(path)]
    rules = own if options.no_default_rules else [*api.default_rules(), *own]
    disabled = named(rules, options.disable)
    idle = [rule.name for rule in own if rule.requires_fast_math and rule not in disabled]
    if idle and not options.fast_math:
        note(f"note: without --fast-math, these rules do not run: {shorten(', '.join(idle))}")
    return api.rules_in_force(rule for rule in rules if rule not in disabled)


def changed_rules(options: Namespace) -> list[Rule] | None:
    """None for the default rules, which a cached build need not load."""
    is_changed = options.rules or options.no_default_rules or options.disable
    return chosen_rules(options) if is_changed else None


def chosen_limits(options: Namespace) -> Limits:
    return Limits(
        rounds=options.max_rounds,
        nodes=options.max_nodes,
        seconds=options.time_limit,
        exhaustive=options.exhaustive,
    )


def chosen_facts(options: Namespace) -> dict[int | str, list[str]]:
    facts: dict[int | str, list[str]] = {}
    for argument, fact in options.assume:
        facts.setdefault(argument, []).append(fact)
    return facts


def _assumption(text: str) -> tuple[int | str, str]:
    argument, _, fact = text.rpartition("=")
    if not (argument and fact):
        raise ArgumentTypeError(f"expected an argument and a fact, as in 0=symmetric, got '{text}'")
    return int(argument) if re.fullmatch("[0-9]{1,9}", argument) else argument, fact
