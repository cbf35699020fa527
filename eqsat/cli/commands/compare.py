"""`eqsat compare`."""

from __future__ import annotations

from argparse import Namespace

from eqsat.cli.files import note, write_output
from eqsat.cli.options.optimization import COST_MODELS, EXTRACTORS
from eqsat.cli.options.program import add_program_options, read_program
from eqsat.cli.options.saturation import (
    add_saturation_options,
    chosen_facts,
    chosen_limits,
    chosen_rules,
)
from eqsat.cli.options.syntax import Commands, at_least, command
from eqsat.errors import Error
from eqsat.optimizer.budget import StopReason

_FORMATS = {"json": "JSON", "csv": "CSV", "html": "a page with a chart, programs and the e-graph"}


def add_command(commands: Commands) -> None:
    summary = "extract under several cost models, and time what each chooses"
    parser = command(commands, "compare", summary, _compare)
    add_program_options(parser)
    add = parser.add_argument
    add("inputs", nargs="*", default=[], help=".npy or .npz files of arguments (default: random)")
    add(
        "--cost",
        action="append",
        metavar="MODEL",
        help=f"{COST_MODELS}; repeat it or use commas (default: the first four)",
    )
    add(
        "--extractor",
        action="append",
        metavar="NAME",
        help=f"{EXTRACTORS}; repeat it or use commas (default: auto)",
    )
    add("--threads", type=at_least(1), metavar="N", help="default: one for each core")
    for name, what in _FORMATS.items():
        help = f"write {what} to FILE, or else in place of the table"
        add(f"--{name}", nargs="?", const="-", metavar="FILE", help=help)
    add("-o", "--output", metavar="FILE", help="write here in place of standard output")
    add_saturation_options(parser)


def _compare(options: Namespace) -> None:
    from eqsat.cli.arrays import read_arguments
    from eqsat.comparison.experiment import Experiment
    from eqsat.ir.signature.stated import stated_facts

    files = {name: file for name in _FORMATS if (file := getattr(options, name)) is not None}
    printed = [name for name, file in files.items() if file == "-"]
    if len(printed) > 1:
        raise Error(f"--{printed[0]} and --{printed[1]} cannot share one output; give each a file")
    for name, file in files.items():
        if file.endswith((".mlir", ".npy", ".npz")):
            raise Error(f"--{name} would overwrite {file}; put the option after the inputs")
    experiment = Experiment(
        read_program(options),
        _listed(options.cost),
        _listed(options.extractor),
        read_arguments(options.inputs) if options.inputs else None,
        options.threads,
    )
    comparison = experiment.run(
        chosen_rules(options),
        options.fast_math,
        chosen_limits(options),
        stated_facts(chosen_facts(options)),
    )
    for name, file in files.items():
        text = getattr(comparison, f"to_{name}")()
        write_output(options.output if file == "-" else file, text.encode())
    if not printed:
        write_output(options.output, f"{comparison}\n".encode())
    if comparison.stop_reason is not StopReason.SATURATED:
        note(f"note: saturation stopped early ({comparison.stop_reason})")
    for row in comparison.rows:
        if row.mismatch:
            raise Error(f"program {row.program} and the interpreter disagree: {row.mismatch}")


def _listed(values: list[str] | None) -> list[str] | None:
    return values and [name for value in values for name in value.split(",")]
