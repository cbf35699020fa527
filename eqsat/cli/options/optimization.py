"""The options of the commands that optimize a program, and the optimization that they ask for."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from eqsat import api
from eqsat.cli.files import note
from eqsat.cli.options.saturation import (
    add_saturation_options,
    changed_rules,
    chosen_facts,
    chosen_limits,
)

if TYPE_CHECKING:
    from eqsat.ir.module import Module
    from eqsat.optimizer.result import Result

COST_MODELS = "size, flops, bytes, cpu, portable, measured, or FILE.py:NAME"
EXTRACTORS = "auto, tree, greedy or ilp"


def add_extraction_options(parser: ArgumentParser, cost: str) -> None:
    add = parser.add_argument_group("extraction").add_argument
    add("--cost", default=cost, metavar="MODEL", help=f"{COST_MODELS} (default: {cost})")
    add("--extractor", default="auto", metavar="NAME", help=f"{EXTRACTORS} (default: auto)")


def add_optimization_options(parser: ArgumentParser, cost: str) -> None:
    """`cost` is the default cost model."""
    add_saturation_options(parser)
    add_extraction_options(parser, cost)
    help = "show ops, cost and why saturation stopped"
    parser.add_argument("--report", action="store_true", help=help)


def optimized(module: Module, options: Namespace) -> Result:
    rules, limits = changed_rules(options), chosen_limits(options)
    result = api.optimize(
        module,
        rules,
        options.cost,
        options.extractor,
        options.fast_math,
        limits,
        assume=chosen_facts(options),
    )
    if options.report:
        note(result.report)
    elif (reason := result.report.stop_reason).is_early:
        note(f"note: saturation stopped early ({reason}); this is the best program found")
    return result
