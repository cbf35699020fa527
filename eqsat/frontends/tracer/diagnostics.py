"""Points the tracer's errors at the user's own call."""

from __future__ import annotations

import linecache
import re
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from eqsat.errors import Error, Location, Source
from eqsat.frontends.tracer.following.origins import Origin, origin_of

_STAND_IN = re.compile(r"\b(Traced|Picked|Workspace)\b")


@contextmanager
def located_errors() -> Iterator[None]:
    try:
        yield
    except Error as error:
        _locate(error)
        raise
    except (ValueError, TypeError, IndexError) as error:
        # NumPy buries our error when it fails to convert a value, and Python has its own words.
        if isinstance(error.__cause__, Error):
            ours = error.__cause__
        elif _STAND_IN.search(str(error)):
            ours = Error(f"cannot trace this, since it needs a real array or number: {error}")
        else:
            raise
        _locate(ours.with_traceback(error.__traceback__))
        raise ours from None


def _locate(error: Error) -> None:
    """At the innermost frame of the user's code, or else of an installed package."""
    frames = traceback.extract_tb(error.__traceback__)
    for origin in (Origin.USER, Origin.INSTALLED):
        for frame in reversed(frames):
            if error.location is None and frame.lineno and origin_of(frame.filename) is origin:
                source = Source(frame.filename, "".join(linecache.getlines(frame.filename)))
                error.location = Location(source, frame.lineno, (frame.colno or 0) + 1)
