"""The command line's syntax."""

from __future__ import annotations

import argparse
from collections.abc import Callable, Sequence
from typing import Any

from eqsat.budget import Limits


class _CommandParser(argparse.ArgumentParser):
    """Lets options stand between the program and its inputs."""

    _is_mixing = False

    def parse_known_args(self, args: Sequence[str] | None = None, namespace: Any = None) -> Any:  # type: ignore[override]
        if self._is_mixing:
            return super().parse_known_args(args, namespace)
        self._is_mixing = True
        try:
            return self.parse_known_intermixed_args(args, namespace)
        finally:
            self._is_mixing = False


def _at_least(least: int, kind: Callable[[str], float] = int) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not (value := kind(text)) >= least:
            raise argparse.ArgumentTypeError(f"must be {least} or more")
        return value

    return number


def build_parser() -> argparse.ArgumentParser:
    # No abbreviations: a new flag would make a working one ambiguous.
    parser = argparse.ArgumentParser(
        prog="eqsat",
        description="Optimize StableHLO by equality saturation, and run it as native code.",
        allow_abbrev=False,
    )
    commands = parser.add_subparsers(dest="command", required=True, parser_class=_CommandParser)

    def command(name: str, summary: str, output: str) -> argparse.ArgumentParser:
        new = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        new.add_argument("program", help="a StableHLO file, or - for standard input")
        new.add_argument("-o", "--output", metavar="FILE", help=output)
        _add_optimization_options(new)
        return new

    command("opt", "print the optimized program", "write the program here")

    run = command("run", "compile a program and run it", "write the results to a .npy or .npz file")
    run.add_argument(
        "inputs",
        nargs="*",
        default=[],
        help=".npy or .npz files of the arguments (default: random)",
    )
    run.add_argument(
        "--seed", type=_at_least(0), default=0, help="for random arguments (default: 0)"
    )
    run.add_argument("--check", action="store_true", help="compare with the reference interpreter")
    run.add_argument("--time", action="store_true", help="measure the time of a call")
    run.add_argument("--threads", type=_at_least(1), metavar="N", help="default: one for each core")
    run.add_argument("--no-optimize", action="store_true", help="compile the program as it is")
    return parser


def _add_optimization_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("optimization").add_argument
    add("--rules", action="append", default=[], metavar="FILE", help="add rules; may be repeated")
    add("--no-default-rules", action="store_true", help="use only the rules of --rules")
    add("--fast-math", action="store_true", help="allow identities of real numbers")
    add("--report", action="store_true", help="show ops, cost and why saturation stopped")
    add(
        "--max-rounds",
        type=_at_least(0),
        default=Limits().rounds,
        metavar="N",
        help="default: %(default)s",
    )
    add("--max-nodes", type=_at_least(0), metavar="N", help="default: grows with the program")
    add("--time-limit", type=_at_least(0, float), metavar="SECONDS", help="for saturation")
