"""`eqsat opt`."""

from __future__ import annotations

from argparse import Namespace

from eqsat.cli.files import write_output
from eqsat.cli.options.optimization import add_optimization_options, optimized
from eqsat.cli.options.program import add_program_options, read_program
from eqsat.cli.options.syntax import Commands, command
from eqsat.errors import Error


def add_command(commands: Commands) -> None:
    parser = command(commands, "opt", "print the optimized program", _opt)
    add_program_options(parser)
    add = parser.add_argument
    add("-o", "--output", metavar="FILE", help="write the program here")
    add("--dump-egraph", metavar="FILE", help="write the e-graph as .json or Graphviz .dot")
    add_optimization_options(parser, cost="portable")


def _opt(options: Namespace) -> None:
    from eqsat.mlir.print.printer import print_functions

    dump = options.dump_egraph
    if dump is not None and not dump.endswith((".json", ".dot")):
        raise Error(f"an e-graph is written to a .json or .dot file, not {dump}")
    if dump:
        from eqsat.extract.choices import cost_model
        from eqsat.extract.formats.graphviz import write_dot
        from eqsat.extract.formats.serialized import write_egraph
        from eqsat.extract.pricing import Priced

        options.cost = cost_model(options.cost)  # one instance prices both the program and the dump
    result = optimized(read_program(options), options)
    if dump and dump.endswith(".json"):
        write_output(dump, write_egraph(Priced.of(result.egraph, options.cost)).encode())
    elif dump:
        write_output(dump, write_dot(result.egraph, result.module.entry.body).encode())
    write_output(options.output, map(str.encode, print_functions(result.module.functions)))
