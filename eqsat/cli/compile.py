"""`eqsat compile`."""

from __future__ import annotations

from argparse import Namespace
from typing import TYPE_CHECKING

from eqsat import api
from eqsat.cli.files import note
from eqsat.cli.optimization import add_optimization_options, optimized
from eqsat.cli.options import Commands, add_threads_option, command
from eqsat.cli.program import add_program_options, chosen_sizes, open_program
from eqsat.cli.saturation import changed_rules, chosen_facts, chosen_limits
from eqsat.cli.signals import unwinding_on_interrupt
from eqsat.errors import Error

if TYPE_CHECKING:
    from eqsat.compiled.program import Program


def add_command(commands: Commands) -> None:
    parser = command(commands, "compile", "compile a program and save it", _compile)
    add_program_options(parser)
    add = parser.add_argument
    add("-o", "--output", metavar="FILE", required=True, help="for eqsat run --compiled")
    add_threads_option(parser)
    add("--no-optimize", action="store_true", help="compile the program as it is")
    add_optimization_options(parser, cost="cpu")


def _compile(options: Namespace) -> None:
    if options.output == "-":
        raise Error("a compiled program is written to a file, not to standard output")
    program = _program(options)
    with unwinding_on_interrupt():
        program.save(options.output)


def _program(options: Namespace) -> Program:
    from eqsat.compiled.options import Options
    from eqsat.compiled.program import specializing
    from eqsat.compiled.templates import DocumentTemplate
    from eqsat.ir.module import Module
    from eqsat.ir.ops.opaque import check_runnable
    from eqsat.ir.stated import stated_facts

    sizes, document = chosen_sizes(options), open_program(options)
    if isinstance(found := document.module_or_interface(sizes), Module):
        check_runnable(found.entry.body)
        module = found if options.no_optimize else optimized(found, options).module
        return api.compile(module, optimize=False, threads=options.threads)
    names = ", ".join(port.name for port in found.inputs if port.is_open)
    note(f"note: the sizes of {names} are open, so the program is built when it is called")
    later = Options(
        optimize=not options.no_optimize,
        rules=changed_rules(options),
        cost=options.cost,
        extractor=options.extractor,
        fast_math=options.fast_math,
        limits=chosen_limits(options),
        assume=stated_facts(chosen_facts(options)),
        threads=options.threads,
    )
    return specializing(DocumentTemplate(document, found), later)
