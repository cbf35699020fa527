"""`eqsat run`."""

from __future__ import annotations

import timeit
from argparse import Namespace
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from eqsat import api
from eqsat.cli.files import note, write_output
from eqsat.cli.optimization import add_optimization_options, optimized
from eqsat.cli.options import Commands, at_least, command
from eqsat.cli.program import add_program_options, read_program
from eqsat.errors import Error
from eqsat.progress import report_progress

if TYPE_CHECKING:
    from eqsat.ir.module import Module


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
    add(
        "--threads",
        type=at_least(1),
        metavar="N",
        help="default: EQSAT_THREADS, or one for each core",
    )
    add("--no-optimize", action="store_true", help="compile the program as it is")
    add("--profile", action="store_true", help="measure the time of each kernel")
    add("--emit", choices=["llvm", "asm"], help="print the generated code, and do not run it")
    add_optimization_options(parser, cost="cpu")


def _run(options: Namespace) -> None:
    import numpy as np

    from eqsat.cli import arrays
    from eqsat.ir.arguments import check_arguments
    from eqsat.ir.ops.opaque import check_runnable
    from eqsat.ir.samples import random_arguments
    from eqsat.reference.agreement import disagreement

    module = read_program(options)
    body = module.entry.body
    check_runnable(body)
    if options.emit:
        _emit(_program(module, options), options)
        return
    if options.output:
        arrays.check_output_name(options.output, len(body.results))
    if options.inputs:
        arguments = check_arguments(body.parameters, arrays.read_arguments(options.inputs))
    else:
        arguments = random_arguments(body.parameters, options.seed)
    program = _program(module, options)
    function = api.compile(program, optimize=False, threads=options.threads)
    report_progress("running", 0.0)
    results = _as_list(function(*arguments))
    if options.check:
        report_progress("checking against the interpreter", 0.0)
        if problem := disagreement(results, _as_list(api.interpret(module, *arguments))):
            raise Error(f"native code and the interpreter disagree: {problem}")
        note("check: native code agrees with the interpreter")
    if options.output:
        write_output(options.output, arrays.serialize(options.output, results))
    else:
        for number, (type, result) in enumerate(zip(body.result_types, results, strict=True)):
            write_output(None, f"result {number}: {type}\n{np.array2string(result)}\n".encode())
    if options.time:
        note(f"time: {_time(lambda: function(*arguments))}")
    if options.profile:
        from eqsat.codegen.inspection import profile

        note(profile(program.entry.body, options.threads, arguments))


def _program(module: Module, options: Namespace) -> Module:
    return module if options.no_optimize else optimized(module, options).module


def _emit(program: Module, options: Namespace) -> None:
    from eqsat.codegen.inspection import generated_code

    code = generated_code(program.entry.body, options.threads, options.emit)
    write_output(options.output, code.encode())


def _as_list(results: Any) -> list[Any]:
    return list(results) if isinstance(results, tuple) else [results]


def _time(call: Callable[[], object]) -> str:
    timer = timeit.Timer(call)
    calls = max(1, timer.autorange()[0] // 4)
    times = sorted(total / calls for total in timer.repeat(9, calls))
    unit, scale = ("s", 1.0) if times[0] >= 1 else ("ms", 1e3) if times[0] >= 1e-3 else ("us", 1e6)
    fastest, median = times[0] * scale, times[len(times) // 2] * scale
    return f"{fastest:.3g} {unit} a call (fastest of 9 runs of {calls}; median {median:.3g} {unit})"
