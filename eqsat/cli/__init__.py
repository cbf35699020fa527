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
    try:
        from eqsat.cli import commands  # after parsing, so that --help is quick

        {"opt": commands.opt, "run": commands.run}[options.command](options)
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
    if hasattr(signal, "SIGPIPE"):
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # `eqsat opt ... | head` ends quietly
    sys.exit(main())
