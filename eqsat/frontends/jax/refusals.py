"""Points an error at the line of the user's Python that caused it, not at text they never saw."""

from __future__ import annotations

import linecache
import os
import re
import site
import sysconfig
import traceback
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from jax.stages import Lowered
from jaxlib.mlir import ir

from eqsat import errors
from eqsat.errors import Error, Location, Source
from eqsat.frontends.jax.reading import SOURCE_NAME

XLA_ADVICE = 'backend="xla" can run it'

# MLIR prints a location as "jit(f)/eig"(callsite("f"("/a.py":15:11 to :28) at ...)), callee first.
_FRAME = re.compile(r'"([^"]+)":(\d+):(\d+)')
_PRIMITIVE = re.compile(r'loc\("(?:[^"]*/)?(\w+):?"')


class _Frame(NamedTuple):
    file: str
    line: int
    column: int | None  # from 0


def refusal(message: str, cause: BaseException | None = None) -> Error:
    """An error at the user's call. If JAX raised `cause` while lowering, JAX knows which call."""
    traced = cause and cause.__cause__
    summaries = traceback.extract_tb(traced.__traceback__) if traced else []
    return Error(message, _users_location(_innermost_first(summaries)))


def relocated(error: Error, lowered: Lowered, advice: str | None = None) -> Error:
    """An error about the text of `lowered`, moved to the call that made the op in question."""
    if error.location and error.location.source.name != SOURCE_NAME:
        return error  # as in a file of rules
    module: Any = lowered.compiler_ir("stablehlo")
    op = error.location and _op_on_line(module, error.location.line)
    places = [str(each.location) for each in _with_callers(module, op)] if op is not None else []
    frames = [
        _Frame(file, int(line), int(column))
        for place in places
        for file, line, column in _FRAME.findall(place)
    ]
    primitive = _PRIMITIVE.match(places[0]) if places else None
    message = f"in JAX's {primitive[1]}: {error.message}" if primitive else error.message
    return type(error)(f"{message}; {advice}" if advice else message, _users_location(frames))


def _ops(module: Any) -> list[Any]:
    ops = []

    def visit(op: Any) -> ir.WalkResult:
        ops.append(op)
        return ir.WalkResult.ADVANCE

    module.operation.walk(visit)
    return ops


def _op_on_line(module: Any, line: int) -> Any:
    """Parsing the text again gives the same ops, with their places in the text as locations."""
    twin = ir.Module.parse(str(module), module.context)
    for op, parsed in zip(_ops(module), _ops(twin), strict=True):
        if (frame := _FRAME.search(str(parsed.location))) and int(frame[2]) == line:
            return op
    return None


def _with_callers(module: Any, op: Any) -> Iterator[Any]:
    """The op, a call of its function, and so on. A location ends at its function's boundary."""
    calls = [each for each in _ops(module) if each.name == "func.call"]
    callers = {call.attributes["callee"].value: call for call in reversed(calls)}
    while op is not None:
        yield op
        while op is not None and op.name != "func.func":
            op = op.parent
        op = None if op is None else callers.get(op.attributes["sym_name"].value)


def _innermost_first(summaries: Iterable[traceback.FrameSummary]) -> list[_Frame]:
    return [_Frame(each.filename, each.lineno or 1, each.colno) for each in summaries][::-1]


def _users_location(frames: list[_Frame]) -> Location | None:
    """The first of `frames`, or else of the running stack, that is in no installed package."""
    folders = [os.path.dirname(errors.__file__), sysconfig.get_path("stdlib")]
    folders += [*site.getsitepackages(), site.getusersitepackages()]
    libraries = tuple(os.path.join(folder, "") for folder in folders)
    candidates = [*frames, *_innermost_first(traceback.extract_stack())]
    own = (each for each in candidates if not each.file.startswith((*libraries, "<frozen")))
    if (frame := next(own, frames[0] if frames else None)) is None:
        return None
    source = Source(frame.file, "".join(linecache.getlines(frame.file)))
    if (column := frame.column) is None:
        text = linecache.getline(frame.file, frame.line)
        column = len(text) - len(text.lstrip())
    return Location(source, frame.line, column + 1)
