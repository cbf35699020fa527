"""`eqsat run`."""

from __future__ import annotations

import timeit
from argparse import Namespace
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import TYPE_CHECKING, Any

from eqsat import api
from eqsat.cli.files import note, write_output
from eqsat.cli.options.building import add_build_options, body_to_compile, built_program
from eqsat.cli.options.program import add_program_options, read_program
from eqsat.cli.options.syntax import Commands, add_threads_option, at_least, command
from eqsat.errors import Error
from eqsat.progress import report_progress

if TYPE_CHECKING:
    from eqsat.ir.graph import Region
    from eqsat.ir.module import Module
    from eqsat.ir.types import Array, TensorType


def add_command(commands: Commands) -> None:
    parser = command(commands, "run", "compile a program and run it", _run)
    add_program_options(parser)
    add = parser.add_argument
    add(
        "inputs",
        nargs="*",
        default=[],
        help=".npy or .npz files of the arguments (default: random)",
    )
    add("-o", "--output", metavar="FILE", help="write the results to a .npy or .npz file")
    add("--seed", type=at_least(0), default=0, help="for random arguments (default: 0)")
    add("--check", action="store_true", help="compare with the reference interpreter")
    add("--time", action="store_true", help="measure the time of a call")
    add_threads_option(parser)
    add("--compiled", action="store_true", help="the program is a saved one, which you trust")
    add("--profile", action="store_true", help="measure the time of each kernel")
    add("--emit", choices=["llvm", "asm"], help="print the generated code, and do not run it")
    add_build_options(parser)


def _run(options: Namespace) -> None:
    from eqsat.cli.arrays import read_arguments

    given = cache(partial(read_arguments, options.inputs))
    (_run_saved if options.compiled else _run_source)(options, given)


def _run_source(options: Namespace, given: Callable[[], list[Array]]) -> None:
    from eqsat.ir.ops.opaque import check_runnable

    module = read_program(options)
    check_runnable(module.entry.body)
    if options.emit:
        _emit(body_to_compile(module, options), options)
        return
    body = module.entry.body
    arguments = _arguments(body.parameters, len(body.results), given, options)
    program = built_program(module, options)
    _call(program, arguments, lambda: module, options)
    if options.profile:
        _profile(program.build.body(), arguments, options)


def _run_saved(options: Namespace, given: Callable[[], list[Array]]) -> None:
    from eqsat.cli.saved import saved_program
    from eqsat.ir.function import Function
    from eqsat.ir.module import Module

    program = saved_program(options, given)
    binary, body = program.build.binary, program.build.body
    options.threads = program.build.threads
    if options.emit:
        _emit(body(), options)
        return
    results = len(program.build.results)  # a fault may follow them

    def reference() -> Module:
        return Module((Function("main", replace(body(), results=body().results[:results])),))

    arguments = _arguments(binary.parameters, results, given, options)
    _call(program, arguments, reference, options)
    if options.profile:
        _profile(body(), arguments, options)


def _arguments(
    types: Sequence[TensorType], results: int, given: Callable[[], list[Array]], options: Namespace
) -> list[Array]:
    from eqsat.cli import arrays
    from eqsat.ir.signature.arguments import check_arguments
    from eqsat.ir.signature.samples import random_arguments

    if options.output:
        arrays.check_output_name(options.output, results)
    if options.inputs:
        return check_arguments(types, given())
    return random_arguments(types, options.seed)


def _call(
    function: Callable[..., Any],
    arguments: list[Array],
    reference: Callable[[], Module],
    options: Namespace,
) -> None:
    import numpy as np

    from eqsat.cli import arrays
    from eqsat.ir.types import DType, TensorType

    report_progress("running", 0.0)
    results = _as_list(function(*arguments))
    if options.check:
        from eqsat.reference.agreement import disagreement

        report_progress("checking against the interpreter", 0.0)
        if problem := disagreement(results, _as_list(api.interpret(reference(), *arguments))):
            raise Error(f"native code and the interpreter disagree: {problem}")
        note("check: native code agrees with the interpreter")
    if options.output:
        write_output(options.output, arrays.serialize(options.output, results))
    else:
        for number, result in enumerate(results):
            type = TensorType(result.shape, DType.of(result))
            write_output(None, f"result {number}: {type}\n{np.array2string(result)}\n".encode())
    if options.time:
        note(f"time: {_time(lambda: function(*arguments))}")


def _emit(body: Region, options: Namespace) -> None:
    from eqsat.codegen.inspection import generated_code

    write_output(options.output, generated_code(body, options.threads, options.emit).encode())


def _profile(body: Region, arguments: list[Array], options: Namespace) -> None:
    from eqsat.codegen.inspection import profile

    note(profile(body, options.threads, arguments))


def _as_list(results: Any) -> list[Any]:
    return list(results) if isinstance(results, tuple) else [results]


def _time(call: Callable[[], object]) -> str:
    timer = timeit.Timer(call)
    calls = max(1, timer.autorange()[0] // 4)
    times = sorted(total / calls for total in timer.repeat(9, calls))
    unit, scale = ("s", 1.0) if times[0] >= 1 else ("ms", 1e3) if times[0] >= 1e-3 else ("us", 1e6)
    fastest, median = times[0] * scale, times[len(times) // 2] * scale
    return f"{fastest:.3g} {unit} a call (fastest of 9 runs of {calls}; median {median:.3g} {unit})"
