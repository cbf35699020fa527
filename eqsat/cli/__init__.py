"""The `eqsat` command. Results go to standard output, and all else to standard error."""

from __future__ import annotations

import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

from eqsat.cli.options import build_parser
from eqsat.errors import Error


def main(arguments: Sequence[str] | None = None) -> int:
    options = build_parser().parse_args(arguments)
    from eqsat.cli import commands  # after parsing, so that --help is quick

    try:
        {"opt": commands.opt, "run": commands.run}[options.command](options)
    except Error as error:
        print(error if error.location else f"eqsat: error: {error}", file=sys.stderr)
        return 1
    except MemoryError:
        print("eqsat: error: not enough memory", file=sys.stderr)
        return 1
    return 0


def console() -> NoReturn:
    # Python's own handlers print a traceback, and cannot run while native code does.
    for name in ("SIGINT", "SIGPIPE"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.SIG_DFL)
    sys.exit(main())
