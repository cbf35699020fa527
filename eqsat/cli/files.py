"""Where a command's output goes."""

from __future__ import annotations

import sys
from collections.abc import Iterable

from eqsat.cli.progress_bar import hide_progress
from eqsat.cli.signals import unwinding_on_interrupt
from eqsat.errors import Error
from eqsat.files import replacing
from eqsat.progress import watching


def note(message: object) -> None:
    hide_progress()
    print(message, file=sys.stderr)


def write_output(name: str | None, content: bytes | Iterable[bytes]) -> None:
    chunks = [content] if isinstance(content, bytes) else content
    if name is not None and name != "-":
        with unwinding_on_interrupt(), replacing(name) as file:
            file.writelines(chunks)
        return
    try:
        hide_progress()
        with watching(None):  # a bar would be drawn into the text
            sys.stdout.buffer.writelines(chunks)
        sys.stdout.buffer.flush()
    except OSError as error:
        raise Error(f"cannot write {name or 'the output'}: {error.strerror}") from None
