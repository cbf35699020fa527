"""The `eqsat` command. Results go to standard output, and all else to standard error.

Each command is a module of `commands/`, and `options/` has the flags that they share. A command
imports what is heavy only when it runs, so that `--help` is quick.
"""

from __future__ import annotations

import argparse
import gc
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

from eqsat import __version__
from eqsat.cache import caching
from eqsat.cli.commands import compare, compile, explain, extract, opt, rules, run
from eqsat.cli.options.syntax import CommandParser
from eqsat.cli.progress_bar import showing_progress
from eqsat.cli.signals import end_on_signals
from eqsat.errors import Error


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="eqsat",
        description="Optimize StableHLO by equality saturation, and run it as native code.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"eqsat {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, parser_class=CommandParser)
    for module in (opt, run, compile, explain, compare, extract, rules):
        module.add_command(commands)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    options = build_parser().parse_args(arguments)
    try:
        with showing_progress(), caching(not getattr(options, "no_cache", False)):
            options.action(options)
    except Error as error:
        print(error if error.location else f"eqsat: error: {error}", file=sys.stderr)
        return 1
    except MemoryError:
        print("eqsat: error: not enough memory", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    return 0


def console() -> NoReturn:
    end_on_signals()
    gc.set_threshold(100_000)  # a program is many small objects and no cycle
    sys.exit(main())
