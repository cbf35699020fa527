"""Makes a Python function of a program, with the code in `call.ll`."""

from __future__ import annotations

import ctypes
import os
import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from importlib.resources import files

import numpy as np

from eqsat.ir.types import TensorType
from eqsat.runtime import jit
from eqsat.runtime.binary import CALL_BACK, CHECK_SIGNALS, TICK
from eqsat.runtime.callbacks import run_callback

_GATEWAYS = CALL_BACK, CHECK_SIGNALS, TICK
_METH_FASTCALL = 0x80
_NEW_FUNCTION = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p
)


class _MethodDefinition(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("function", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("documentation", ctypes.c_char_p),
    )


@cache
def _library() -> tuple[Mapping[str, int], _MethodDefinition]:
    source = (files(__package__) / "call.ll").read_text(encoding="utf-8")
    python = {
        name: ctypes.cast(ctypes.pythonapi[name], ctypes.c_void_p).value or 0
        for name in re.findall(r"^declare \w+ @(Py\w+)", source, re.MULTILINE)
    }
    python["run_callback"] = id(jit.immortal(run_callback))
    library = jit.load(
        jit.compile_modules([source], jit.host_target()), ["call", "end_period", *_GATEWAYS], python
    )
    # A child has no timer thread.
    os.register_at_fork(after_in_child=partial(jit.procedure(library["end_period"]), None))
    # Every NativeFunction points at the library and the definition, even during shutdown.
    return jit.immortal((library, _MethodDefinition(b"call", library["call"], _METH_FASTCALL)))


def python_gateways() -> dict[str, int]:
    """The addresses through which a running program enters Python."""
    return {name: _library()[0][name] for name in _GATEWAYS}


class NativeFunction:
    """A program as a CPython builtin. `call(*arrays)` returns False unless the types match."""

    def __init__(
        self,
        program: int,
        fixed: Sequence[int],
        types: Sequence[TensorType],
        is_long: bool,
        foreign: type | None,
    ) -> None:
        self._fixed = np.array(fixed, np.uint64)
        words = [
            program,
            self._fixed.ctypes.data,
            id(np.ndarray),
            object.__basicsize__,
            is_long,
            len(types),
            id(foreign) if foreign else 0,
        ]
        for type in types:
            words += id(type.dtype.numpy), type.dtype.bytes, type.rank, *type.shape
        self._signature = np.array(words, np.uint64)
        self.call: Callable[..., bool] = _NEW_FUNCTION(("PyCFunction_NewEx", ctypes.pythonapi))(
            ctypes.addressof(_library()[1]), self._signature.ctypes.data, None
        )
