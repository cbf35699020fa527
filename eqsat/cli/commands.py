"""What each command does."""

from __future__ import annotations

import signal
import sys
import timeit
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from eqsat import api
from eqsat.budget import Limits, StopReason
from eqsat.cli import arrays
from eqsat.cli.files import read_program, write_output
from eqsat.errors import Error
from eqsat.ir.arguments import check_arguments
from eqsat.ir.types import Array
from eqsat.mlir.module import Module
from eqsat.reference.agreement import disagreement


def opt(options: Namespace) -> None:
    module = _optimized(read_program(options.program), options)
    write_output(options.output, str(module).encode())


def run(options: Namespace) -> None:
    module = read_program(options.program)
    body = module.entry.body
    if options.output:
        arrays.check_output_name(options.output, len(body.results))
    if options.inputs:
        arguments = check_arguments(body.parameters, arrays.read_arguments(options.inputs))
    else:
        arguments = arrays.random_arguments(body.parameters, options.seed)
    program = module if options.no_optimize else _optimized(module, options)
    function = api.compile(program, optimize=False, threads=options.threads)
    with _interruptible():
        results = _as_list(function(*arguments))
    if options.check:
        if problem := disagreement(results, _as_list(api.interpret(module, *arguments))):
            raise Error(f"native code and the interpreter disagree: {problem}")
        _note("check: native code agrees with the interpreter")
    if options.output:
        write_output(options.output, arrays.serialize(options.output, results))
    else:
        for number, (type, result) in enumerate(zip(body.result_types, results, strict=True)):
            print(f"result {number}: {type}\n{np.array2string(result)}", flush=True)
    if options.time:
        _note(f"time: {_time(lambda: function(*arguments))}")


@contextmanager
def _interruptible() -> Iterator[None]:
    """Python's handler cannot run while native code does, so let Ctrl-C end the process."""
    previous = signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)


def _note(message: object) -> None:
    print(message, file=sys.stderr)


def _as_list(results: Any) -> list[Array]:
    return list(results) if isinstance(results, tuple) else [results]


def _optimized(module: Module, options: Namespace) -> Module:
    rules = [] if options.no_default_rules else [*api.default_rules()]
    rules += (rule for path in options.rules for rule in api.load_rules(path))
    limits = Limits(rounds=options.max_rounds, nodes=options.max_nodes, seconds=options.time_limit)
    result = api.optimize(module, rules, fast_math=options.fast_math, limits=limits)
    if options.report:
        _note(result.report)
    elif (reason := result.report.stop_reason) is not StopReason.SATURATED:
        _note(f"note: saturation stopped early ({reason}); this is the best program found")
    return result.module


def _time(call: Callable[[], object]) -> str:
    timer = timeit.Timer(call)
    calls = max(1, timer.autorange()[0] // 4)
    times = sorted(total / calls for total in timer.repeat(9, calls))
    unit, scale = ("s", 1.0) if times[0] >= 1 else ("ms", 1e3) if times[0] >= 1e-3 else ("us", 1e6)
    fastest, median = times[0] * scale, times[len(times) // 2] * scale
    return f"{fastest:.3g} {unit} a call (fastest of 9 runs of {calls}; median {median:.3g} {unit})"
