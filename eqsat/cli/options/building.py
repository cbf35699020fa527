"""The options of the commands that make native code, and the build that they ask for."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from functools import partial
from typing import TYPE_CHECKING

from eqsat.cli.options.optimization import add_optimization_options, optimized

if TYPE_CHECKING:
    from eqsat.compiled.options import Options
    from eqsat.compiled.program import FixedProgram
    from eqsat.ir.graph import Region
    from eqsat.ir.module import Module


def add_build_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--no-optimize", action="store_true", help="compile the program as it is")
    add("--check-bounds", action="store_true", help="make an index out of range an error")
    add_optimization_options(parser, cost="cpu")


def backend_options(options: Namespace) -> Options:
    """All but those of the optimizer."""
    from eqsat.compiled.options import Options

    return Options(
        optimize=not options.no_optimize, threads=options.threads, check_bounds=options.check_bounds
    )


def built_program(module: Module, options: Namespace) -> FixedProgram:
    from eqsat.compiled.program import FixedProgram

    return FixedProgram.of(module, backend_options(options), partial(_optimized_body, options))


def body_to_compile(module: Module, options: Namespace) -> Region:
    from eqsat.compiled.stages import to_compile

    return to_compile(module, backend_options(options), partial(_optimized_body, options))[0]


def _optimized_body(options: Namespace, module: Module) -> Region:
    return optimized(module, options).module.entry.body
