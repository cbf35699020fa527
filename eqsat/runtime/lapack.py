"""Finds the BLAS and LAPACK routines that generated code calls, in SciPy's Cython interface."""

from __future__ import annotations

import ctypes
import os
import threading
from collections.abc import Iterable
from functools import cache, partial
from importlib import import_module
from importlib.resources import files
from typing import Any

from eqsat.errors import Error
from eqsat.runtime import jit
from eqsat.runtime.binary import ENTER_LAPACK, LAPACK_PREFIX, LEAVE_LAPACK

# The functions that get and set the number of threads, in the libraries that SciPy is built with.
_THREAD_CONTROLS = (
    ("scipy_openblas_get_num_threads", "scipy_openblas_set_num_threads"),
    ("openblas_get_num_threads", "openblas_set_num_threads"),
    ("flexiblas_get_num_threads", "flexiblas_set_num_threads"),
    ("MKL_Get_Max_Threads", "MKL_Set_Num_Threads"),
)
_OPENMP = 2  # from openblas_get_parallel

_lock = threading.Lock()
_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def lapack_symbols(routines: Iterable[str]) -> dict[str, int]:
    """The addresses that code which calls these routines, such as "dgetrf", is linked against."""
    symbols = {LAPACK_PREFIX + routine: _address(routine) for routine in routines}
    if not symbols:
        return {}
    with _lock:
        return symbols | _thread_limiter()


def _interface(name: str) -> Any:
    return import_module(f"scipy.linalg.cython_{name}")


def _address(routine: str) -> int:
    capsules = _interface("lapack").__pyx_capi__ | _interface("blas").__pyx_capi__
    if routine not in capsules:
        raise Error(f"this SciPy has no LAPACK routine {routine}")
    signature = _capsule_name(capsules[routine])
    if b"int *" not in signature:
        raise Error("native code needs a SciPy whose Cython LAPACK has 32-bit integers")
    return int(_capsule_pointer(capsules[routine], signature))


def blas_library() -> ctypes.CDLL:
    return ctypes.CDLL(_interface("blas").__file__)  # a look-up also searches what it links to


def thread_controls() -> tuple[Any, Any] | None:
    """The library's functions that get and set its number of threads for the whole process."""
    library = blas_library()
    for name in ("scipy_openblas_get_parallel", "openblas_get_parallel"):
        if hasattr(library, name) and getattr(library, name)() == _OPENMP:
            return None  # each thread has its own setting, which another could not restore
    for get, set in _THREAD_CONTROLS:
        if hasattr(library, get) and hasattr(library, set):
            return getattr(library, get), getattr(library, set)
    return None


_UNLIMITED = f"""
define void @{ENTER_LAPACK}(i32 %threads) {{ ret void }}
define void @{LEAVE_LAPACK}() {{ ret void }}
define void @after_fork(ptr %unused) {{ ret void }}"""


@cache
def _thread_limiter() -> dict[str, int]:
    source, imports = _UNLIMITED, {}
    if controls := thread_controls():
        source = (files(__package__) / "lapack.ll").read_text(encoding="utf-8")
        addresses = (ctypes.cast(each, ctypes.c_void_p).value or 0 for each in controls)
        imports = dict(zip(("get_blas_threads", "set_blas_threads"), addresses, strict=True))
    code = jit.compile_modules([source], jit.host_target())
    library = jit.immortal(jit.load(code, [ENTER_LAPACK, LEAVE_LAPACK, "after_fork"], imports))
    os.register_at_fork(after_in_child=partial(jit.procedure(library["after_fork"]), None))
    return {name: library[name] for name in (ENTER_LAPACK, LEAVE_LAPACK)}
