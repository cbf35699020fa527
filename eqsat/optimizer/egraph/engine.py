"""The few things that eqsat asks of egglog, through its low-level bindings."""

from __future__ import annotations

import ctypes
import importlib.util
import json
import os
import sys
import tempfile
import threading
from collections.abc import Callable, Iterable, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

from eqsat.errors import Error

if TYPE_CHECKING:
    from egglog import bindings

_IMPORTING_PROCESS = os.getpid()
_BINDINGS = "egglog.bindings"
_importing = threading.Lock()  # the extension panics if it is loaded twice


def _module(spec: ModuleSpec | None, lazily: bool = False) -> Any:
    if spec is None or spec.loader is None:
        raise Error("optimizing needs egglog, which is not installed")
    if lazily:
        spec.loader = importlib.util.LazyLoader(spec.loader)
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _bindings() -> Any:
    """The extension module alone. egglog's package, which is slow to import, runs on first use."""
    with _importing:
        if "egglog" not in sys.modules:
            spec = importlib.util.find_spec("egglog")
            folders = (spec and spec.submodule_search_locations) or []
            extension = _module(PathFinder.find_spec(_BINDINGS, folders))
            _module(spec, lazily=True).bindings = extension
        return sys.modules.get(_BINDINGS) or importlib.import_module(_BINDINGS)


class Engine:
    """An egglog e-graph, for use in a `with` block."""

    def __enter__(self) -> Engine:
        self._egraph: bindings.EGraph = _bindings().EGraph()
        self.integer: Callable[[Any], int] = self._egraph.value_to_i64
        return self

    def __exit__(self, *_: object) -> None:
        if os.getpid() != _IMPORTING_PROCESS and version("egglog").startswith("13."):
            # Freeing waits for a thread of egglog's that a forked child lacks. Leak, or hang.
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._egraph))
        # egglog 13 must free it on the thread that made it, which the collector need not be on.
        del self._egraph, self.integer

    def run(self, program: str) -> list[Any]:
        """Keep `program` short: egglog 13 parses in quadratic memory."""
        return self._egraph.run_program(*self._egraph.parse_program(program))

    def step(self, ruleset: str) -> None:
        self.run(f"(run {ruleset} 1)")

    def insert(self, relation: str, rows: Iterable[Sequence[int]]) -> None:
        """Through a file, which loads many times as fast as commands do."""
        try:
            with tempfile.NamedTemporaryFile("w", prefix="eqsat-") as facts:
                facts.write("".join("\t".join(map(str, row)) + "\n" for row in rows))
                facts.flush()
                self.run(f"(input {relation} {json.dumps(facts.name, ensure_ascii=False)})")
        except OSError as error:
            problem = f"cannot write a temporary file ({error.strerror})"
            raise Error(f"{problem}; set TMPDIR to a folder") from None

    def sizes(self) -> dict[str, int]:
        (output,) = self.run("(print-size)")
        return dict(output.sizes)

    def tables(self) -> dict[str, Any]:
        """A copy of every table. Each has `rows`, with `inputs`, `output` and `subsumed`."""
        return dict(self._egraph.freeze().functions)
