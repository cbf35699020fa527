"""Opens the saved program of `eqsat run --compiled`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Callable

import numpy as np

from eqsat.cli.options.building import add_build_options
from eqsat.cli.options.program import chosen_sizes
from eqsat.compiled.program import FixedProgram, OpenProgram, restored
from eqsat.errors import Error
from eqsat.ir.signature.ports import Interface, Port
from eqsat.ir.types import Array
from eqsat.runtime.saved.archive import map_archive


def saved_program(options: Namespace, given: Callable[[], list[Array]]) -> FixedProgram:
    """Open sizes are bound by the `given` arguments, or else by --shape and --dim."""
    _refuse_build_options(options)
    program, sizes = (
        restored(map_archive(options.program), None, options.threads),
        chosen_sizes(options),
    )
    inputs = sizes.applied_to(Interface(program.inputs, ())).inputs
    sizes.check_used()
    if isinstance(program, OpenProgram):
        return program.specialized(*(given() if options.inputs else map(_example, inputs)))
    assert isinstance(program, FixedProgram)
    return program


def _refuse_build_options(options: Namespace) -> None:
    add_build_options(parser := ArgumentParser())
    for name, default in vars(parser.parse_args([])).items():
        if getattr(options, name) != default:
            flag = name.replace("_", "-")
            raise Error(f"--{flag} has no effect on a compiled program; give it to eqsat compile")


def _example(port: Port) -> Array:
    if port.is_open or port.dtype is None:
        raise Error(f"the sizes of '{port.name}' are open; give input files, --dim or --shape")
    return np.empty([int(size or 0) for size in port.shape or ()], port.dtype)
