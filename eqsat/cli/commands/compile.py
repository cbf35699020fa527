"""`eqsat compile`."""

from __future__ import annotations

from argparse import Namespace
from dataclasses import replace
from typing import TYPE_CHECKING

from eqsat.cli.files import note
from eqsat.cli.options.building import add_build_options, backend_options, built_program
from eqsat.cli.options.program import add_program_options, chosen_sizes, open_program
from eqsat.cli.options.saturation import changed_rules, chosen_facts, chosen_limits
from eqsat.cli.options.syntax import Commands, add_threads_option, command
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
    add_build_options(parser)


def _compile(options: Namespace) -> None:
    if options.output == "-":
        raise Error("a compiled program is written to a file, not to standard output")
    program = _program(options)
    with unwinding_on_interrupt():
        program.save(options.output)


def _program(options: Namespace) -> Program:
    from eqsat.compiled.program import specializing
    from eqsat.compiled.templates import DocumentTemplate
    from eqsat.ir.module import Module
    from eqsat.ir.signature.stated import stated_facts

    sizes, document = chosen_sizes(options), open_program(options)
    if isinstance(found := document.module_or_interface(sizes), Module):
        return built_program(found, options)
    names = ", ".join(port.name for port in found.inputs if port.is_open)
    note(f"note: the sizes of {names} are open, so the program is built when it is called")
    later = replace(
        backend_options(options),
        rules=changed_rules(options),
        cost=options.cost,
        extractor=options.extractor,
        fast_math=options.fast_math,
        limits=chosen_limits(options),
        assume=stated_facts(chosen_facts(options)),
    )
    return specializing(DocumentTemplate(document, found), later)
