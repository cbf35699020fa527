"""An equality-saturation optimizer and native CPU compiler for tensor programs."""

import importlib
from typing import TYPE_CHECKING

from eqsat.api import (
    compare,
    compile,
    cond,
    default_rules,
    fori_loop,
    from_torch,
    interpret,
    jit,
    load,
    load_compiled,
    load_rules,
    optimize,
    parse,
    trace,
    while_loop,
)
from eqsat.errors import Error
from eqsat.optimizer.budget import Limits

if TYPE_CHECKING:
    from eqsat.dsl.rule import Rule
    from eqsat.ir.module import Module
    from eqsat.optimizer.result import Result
else:

    def __getattr__(name):
        """The types for annotations, whose modules are slow to import."""
        homes = {"Module": "ir.module", "Result": "optimizer.result", "Rule": "dsl.rule"}
        if name not in homes:
            raise AttributeError(f"module 'eqsat' has no attribute {name!r}")
        return getattr(importlib.import_module(f"eqsat.{homes[name]}"), name)


__version__ = "0.1.0"
__all__ = [
    "Error",
    "Limits",
    "Module",
    "Result",
    "Rule",
    "compare",
    "compile",
    "cond",
    "default_rules",
    "fori_loop",
    "from_torch",
    "interpret",
    "jit",
    "load",
    "load_compiled",
    "load_rules",
    "optimize",
    "parse",
    "trace",
    "while_loop",
]
