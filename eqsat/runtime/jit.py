"""Compiles LLVM IR to machine code and loads it into this process."""

from __future__ import annotations

import concurrent.futures
import ctypes
import itertools
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, lru_cache, partial
from typing import Any, TypeVar

import llvmlite
import llvmlite.binding as llvm

from eqsat.cache import cached_value
from eqsat.errors import Error
from eqsat.runtime.target import Target

T = TypeVar("T")

_LARGEST_REMEMBERED = 1 << 16  # characters of a module

_library_numbers = itertools.count()  # ORC never lets a name be used again
_lock = threading.Lock()  # over the linker
_idle_machines: dict[Target, list[Any]] = {}


@cache
def host_target() -> Target:
    triple = llvm.get_process_triple()
    if not triple.startswith(("x86_64", "aarch64", "arm64")) or "windows" in triple:
        raise Error(f"native code needs Linux or macOS on x86-64 or ARM64, not {triple}")
    try:
        features = llvm.get_host_cpu_features().flatten()
    except RuntimeError:  # some systems only name the processor, which then implies them
        features = ""
    return Target(triple, llvm.get_host_cpu_name(), features)


def _new_machine(target: Target) -> Any:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    return llvm.Target.from_triple(target.triple).create_target_machine(
        cpu=target.cpu, features=target.features, opt=3, reloc="pic", codemodel="small"
    )


@contextmanager
def _machine(target: Target) -> Iterator[Any]:
    """Borrows a target machine. Each serves one thread at a time, and is faster when reused."""
    idle = _idle_machines.setdefault(target, [])
    try:
        machine = idle.pop()
    except IndexError:
        machine = _new_machine(target)
    yield machine
    idle.append(machine)


def compile_modules(
    sources: Sequence[str],
    target: Target,
    threads: int = 1,
    progress: Callable[[float], None] = lambda _: None,
) -> list[bytes]:
    """An object file for each source, cached. Ctrl-C waits only for modules already begun."""

    def compile_all() -> list[bytes]:
        one, objects = partial(_object_code, target=target), []
        with ExitStack() as stack:
            results: Iterable[bytes] = map(one, sources)
            if min(threads, len(sources)) > 1:
                with suppress(RuntimeError):  # no more threads, as when Python has begun to exit
                    pool = concurrent.futures.ThreadPoolExecutor(threads)
                    stack.callback(pool.shutdown, cancel_futures=True)
                    results = pool.map(one, sources)
            for code in results:
                objects.append(code)
                progress(len(objects) / len(sources))
        return objects

    key = "objects", repr((llvmlite.__version__, llvm.llvm_version_info, target)), *sources
    return cached_value(map(str.encode, key), (), compile_all)


def _object_code(source: str, target: Target) -> bytes:
    """Small modules, such as the GEMM microkernels, recur from one program to the next."""
    if len(source) <= _LARGEST_REMEMBERED:
        return _remembered_code(source, target)
    return _compile(source, target, _emit_object)


@lru_cache(256)
def _remembered_code(source: str, target: Target) -> bytes:
    return _compile(source, target, _emit_object)


def compile_to_text(source: str, target: Target) -> str:
    return _compile(source, target, lambda machine, module: str(machine.emit_assembly(module)))


def _compile(source: str, target: Target, emit: Callable[[Any, Any], T]) -> T:
    """Compiles one module. Kernels come vectorized, so a few clean-up passes are enough."""
    with (
        _machine(target) as machine,
        llvm.create_context() as context,
        llvm.parse_assembly(source, context) as module,
    ):
        module.triple, module.data_layout = target.triple, str(machine.target_data)
        module.verify()
        passes = llvm.create_new_module_pass_manager()
        passes.add_always_inliner_pass()
        passes.add_sroa_pass()
        passes.add_simplify_cfg_pass()
        options = llvm.create_pipeline_tuning_options()
        passes.run(module, llvm.create_pass_builder(machine, options))
        return emit(machine, module)


def _emit_object(machine: Any, module: Any) -> bytes:
    """Emits object code outside llvmlite's global lock, so that modules compile in parallel.

    No other thread has this context or machine. If llvmlite's internals change, it takes the lock.
    """
    library = llvm.ffi.lib
    try:
        unlocked = library.LLVMPY_TargetMachineEmitToMemory._cfn
        is_known = len(unlocked.argtypes) == 4
    except (AttributeError, TypeError):
        is_known = False
    if not is_known:
        return bytes(machine.emit_object(module))
    with llvm.ffi.OutputString() as error:
        if not (buffer := unlocked(machine, module, 1, error)):
            raise RuntimeError(str(error))
    try:
        size = library.LLVMPY_GetBufferSize(buffer)
        return ctypes.string_at(library.LLVMPY_GetBufferStart(buffer), size)
    finally:
        library.LLVMPY_DisposeMemoryBuffer(buffer)


def immortal(value: T) -> T:
    """Leaks a reference to `value`, which native code needs during interpreter shutdown."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(value))
    return value


@cache
def _linker() -> Any:
    machine = immortal(_new_machine(host_target()))
    # JITLink keeps an object's sections together, as the small code model needs.
    return immortal(llvm.create_lljit_compiler(machine, use_jit_link=True))


def load(
    objects: Iterable[bytes], exports: Iterable[str], imports: Mapping[str, int] | None = None
) -> Mapping[str, int]:
    """Links `objects` and returns the addresses of `exports`. Freeing those unloads the code."""
    builder = llvm.JITLibraryBuilder().add_current_process()
    for code in objects:
        builder.add_object_img(code)
    for name in exports:
        builder.export_symbol(name)
    for name, address in (imports or {}).items():
        builder.import_symbol(name, address)
    with _lock:
        library: Mapping[str, int] = builder.link(_linker(), f"eqsat{next(_library_numbers)}")
    return library


def procedure(address: int) -> Callable[[Any], None]:
    """A native function of one pointer, which runs without the GIL."""
    return ctypes.CFUNCTYPE(None, ctypes.c_void_p)(address)
