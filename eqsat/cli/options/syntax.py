"""What the syntax of every command has in common."""

from __future__ import annotations

import argparse
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias


class CommandParser(argparse.ArgumentParser):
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


Commands: TypeAlias = "argparse._SubParsersAction[CommandParser]"


def command(
    commands: Commands, name: str, summary: str, action: Callable[[argparse.Namespace], None]
) -> argparse.ArgumentParser:
    # No abbreviations: a new flag would make a working one ambiguous.
    parser = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
    parser.set_defaults(action=action)
    return parser


def add_threads_option(parser: argparse.ArgumentParser) -> None:
    help = "default: EQSAT_THREADS, or one for each core"
    parser.add_argument("--threads", type=at_least(1), metavar="N", help=help)


def at_least(least: int, kind: Callable[[str], float] = int) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not (value := kind(text)) >= least:
            raise argparse.ArgumentTypeError(f"must be {least} or more")
        return value

    return number
