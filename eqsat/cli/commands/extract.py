"""`eqsat extract`."""

from __future__ import annotations

import json
import sys
import time
from argparse import Namespace

from eqsat.cli.files import write_output
from eqsat.cli.options.optimization import EXTRACTORS
from eqsat.cli.options.syntax import Commands, at_least, command


def add_command(commands: Commands) -> None:
    summary = "choose the cheapest terms of a serialized e-graph"
    add = command(commands, "extract", summary, _extract).add_argument
    add("egraph", help="a JSON file in the format of egraph-serialize, or - for standard input")
    add("--extractor", default="auto", metavar="NAME", help=f"{EXTRACTORS} (default: auto)")
    add(
        "--time-limit",
        type=at_least(0, float),
        metavar="SECONDS",
        help="let auto and ilp search this long for the optimum (default: a fixed amount of work)",
    )
    add("--json", action="store_true", help="print the choices, the cost and the bound as JSON")
    add("-o", "--output", metavar="FILE", help="write the answer here")


def _extract(options: Namespace) -> None:
    start = time.monotonic()
    from eqsat.extract.choices import extractor_named
    from eqsat.extract.formats.serialized import read_egraph
    from eqsat.text import decode, read_source, read_stream

    method, name = extractor_named(options.extractor), options.egraph
    if name == "-":
        egraph = read_egraph(decode("<stdin>", read_stream("<stdin>", sys.stdin.buffer)))
    else:
        egraph = read_egraph(read_source(name))
    seconds = options.time_limit and max(0.0, start + options.time_limit - time.monotonic())
    choice, bound, optimal = method.solve(egraph.problem, seconds)
    choices, cost = egraph.choices(choice), egraph.problem.cost(choice)
    if options.json:
        answer = {"choices": choices, "cost": cost, "optimal": optimal, "lower_bound": bound}
        lines = [json.dumps(answer)]
    else:
        lines = [
            f"cost         {cost:.10g}",
            f"lower bound  {'unknown' if bound is None else format(bound, '.10g')}",
            f"optimal      {'proved' if optimal else 'not proved'}",
            *(f"{eclass} -> {node}" for eclass, node in choices.items()),
        ]
    write_output(options.output, "\n".join([*lines, ""]).encode(errors="backslashreplace"))
