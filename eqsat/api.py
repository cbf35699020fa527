"""The public functions. Each imports what it needs, so that `import eqsat` stays light."""

from __future__ import annotations

import importlib.util
import io
import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeAlias

from eqsat.cache import caching
from eqsat.errors import Error, suggest
from eqsat.optimizer.budget import Limits

if TYPE_CHECKING:
    from onnx import ModelProto

    from eqsat.comparison.results import Comparison
    from eqsat.compiled.options import Options
    from eqsat.compiled.program import Program
    from eqsat.dsl.rule import Rule
    from eqsat.frontends.loading import Document
    from eqsat.ir.module import Module
    from eqsat.ir.signature.sizes import Dims, Shapes
    from eqsat.ir.signature.stated import Stated
    from eqsat.optimizer.result import Result

    Assume: TypeAlias = Mapping[Any, str | Sequence[str]]

_LONGEST_PATH = 4096
_TORCH_OPTIONS: dict[str, Any] = {
    "fast_math": False,
    "rules": None,
    "cost": "cpu",
    "threads": None,
    "check_bounds": True,
}


def load(
    path: str | os.PathLike[str], dims: Dims | None = None, shapes: Shapes | None = None
) -> Module:
    """Read StableHLO, ONNX, linalg or the torch dialect, whichever the file holds.

    `?` sizes are bound by `shapes`, a list with a shape or None for each argument or a dict by
    their positions or names, and by `dims`, a dict of the sizes that have names.
    """
    from eqsat.frontends.loading import load_file

    _refuse_torch_model(path)
    return load_file(path, dims, shapes)


def parse(text: str, dims: Dims | None = None, shapes: Shapes | None = None) -> Module:
    """Read MLIR text. `dims` and `shapes` are those of `load`."""
    from eqsat.frontends.loading import load_text

    _expect(isinstance(text, str), "StableHLO text", text)
    if os.path.isfile(text[:_LONGEST_PATH]):
        raise Error(f"parse takes a program's text; for the file, call eqsat.load({text!r})")
    return load_text(text, dims, shapes)


def trace(function: Callable[..., Any], /, *examples: Any) -> Module:
    """The program that a NumPy function computes for arguments shaped like the examples."""
    from eqsat.frontends.tracer.names import leaf_names
    from eqsat.frontends.tracer.program import trace_function

    _refuse_torch_model(function)
    _expect_functions(function)
    module = trace_function(function, examples)
    named = replace(module.entry, input_names=leaf_names(function, examples))
    return replace(module, functions=(named,))


def from_torch(model: Any, /, *examples: Any) -> Module:
    """The program of a `torch.nn.Module` or an `ExportedProgram`, with a copy of its weights.

    `examples` are its arguments, whose shapes the module takes. An exported program needs none.
    """
    if importlib.util.find_spec("torch") is None:
        raise Error("eqsat.from_torch needs PyTorch: pip install torch")
    from eqsat.frontends.torch.exported import read_program

    return read_program(model, examples)


def cond(
    predicate: Any, on_true: Callable[..., Any], on_false: Callable[..., Any], /, *operands: Any
) -> Any:
    """`on_true(*operands) if predicate else on_false(*operands)`, in a form for `trace`."""
    from eqsat.frontends.tracer import control

    _expect_functions(on_true, on_false)
    return control.cond(predicate, on_true, on_false, *operands)


def while_loop(condition: Callable[[Any], Any], body: Callable[[Any], Any], state: Any, /) -> Any:
    """`while condition(state): state = body(state)`, in a form that `trace` records."""
    from eqsat.frontends.tracer import control

    _expect_functions(condition, body)
    return control.while_loop(condition, body, state)


def fori_loop(start: Any, stop: Any, body: Callable[[Any, Any], Any], state: Any, /) -> Any:
    """`for i in range(start, stop): state = body(i, state)`, in a form that `trace` records."""
    from eqsat.frontends.tracer import control

    _expect_functions(body)
    return control.fori_loop(start, stop, body, state)


def default_rules() -> Sequence[Rule]:
    """The built-in rules."""
    from eqsat.dsl.defaults import builtin_rules

    return builtin_rules()


def load_rules(path: str | os.PathLike[str]) -> Sequence[Rule]:
    """Read and check a file of rules."""
    from eqsat.dsl.library import read_rules
    from eqsat.text import read_source

    return read_rules(read_source(path))


def optimize(
    module: Module,
    rules: Iterable[Rule] | None = None,
    cost: object = "portable",
    extractor: str = "auto",
    fast_math: bool = False,
    limits: Limits | None = None,
    *,
    cache: bool = True,
    assume: Assume | None = None,
) -> Result:
    """Saturate `module` with `rules` and extract the cheapest program found.

    The result has the new `module`, which never costs more than the input, a `report`, and the
    `egraph`. Rules that require fast math run only with `fast_math=True`. With `cache=False`, the
    disk cache is neither read nor written. `assume` states facts about arguments, by their
    position or name: `{"A": "positive_definite", 1: ["lower", "invertible"]}`.
    """
    from eqsat.compiled.stages import optimized

    _expect_module(module)
    return optimized(module, _options(rules, cost, extractor, fast_math, limits, cache, assume))


def compare(
    module: Module,
    costs: Iterable[object] | None = None,
    extractors: Iterable[str] | None = None,
    *,
    arguments: Sequence[Any] | None = None,
    rules: Iterable[Rule] | None = None,
    fast_math: bool = False,
    limits: Limits | None = None,
    threads: int | None = None,
    assume: Assume | None = None,
) -> Comparison:
    """Saturate the entry function once, and extract under each cost model and extractor.

    Each program is compiled, checked against the interpreter and timed, on `arguments` or else on
    random ones. The result has `rows`, prints as a table, and has `to_json`, `to_csv`, `to_html`.
    """
    from eqsat.comparison.experiment import Experiment
    from eqsat.ir.signature.stated import stated_facts

    _expect_module(module)
    _expect_flags(fast_math=fast_math)
    _expect(isinstance(arguments, Sequence | None), "a sequence of arrays", arguments)
    experiment = Experiment(module, costs, extractors, arguments, threads)
    return experiment.run(rules_in_force(rules), fast_math, _limits(limits), stated_facts(assume))


def compile(
    module: Module | str | os.PathLike[str] | bytes | Callable[..., Any] | ModelProto,
    optimize: bool = True,
    fast_math: bool = False,
    threads: int | None = None,
    *,
    rules: Iterable[Rule] | None = None,
    cost: object = "cpu",
    extractor: str = "auto",
    limits: Limits | None = None,
    cache: bool = True,
    assume: Assume | None = None,
    check_bounds: bool = False,
) -> Program:
    """Compile a module, a file, its bytes, an `onnx.ModelProto` or a NumPy function.

    The result takes NumPy arrays, by position or by name, and returns one array for one result
    and else a tuple. With `out=` it fills the given arrays. Each call binds the sizes that are
    open. `threads` defaults to `EQSAT_THREADS`, or else to the number of cores that this process
    may use. With `check_bounds`, a call raises an error for an index out of range. The other
    options are those of `optimize`.
    """
    from eqsat.compiled.program import FixedProgram, Program, of_document, of_function
    from eqsat.ir.module import Module

    _refuse_torch_model(module)
    _expect_flags(optimize=optimize, check_bounds=check_bounds)
    options = _options(rules, cost, extractor, fast_math, limits, cache, assume)
    options = replace(options, optimize=optimize, threads=threads, check_bounds=check_bounds)
    if isinstance(module, Module):
        return FixedProgram.of(module, options)
    if callable(module) and not isinstance(module, Program):
        return of_function(module, options)
    with caching(cache):
        return of_document(_document(module), options)


def load_compiled(path: str | os.PathLike[str]) -> Program:
    """Open a file of `program.save`. It has machine code: trust it as you would a library."""
    from concurrent.futures import ThreadPoolExecutor

    from eqsat.runtime.saved.archive import map_archive

    # The checksum needs no GIL, and takes about as long as the first import of the runtime.
    with ThreadPoolExecutor(1) as pool:
        archive = pool.submit(map_archive, path)
        from eqsat.compiled.program import restored

    return restored(archive.result())


def jit(
    function: Callable[..., Any] | None = None,
    /,
    backend: str = "native",
    fast_math: bool = False,
    *,
    static_argnums: int | Iterable[int] = (),
    static_argnames: str | Iterable[str] = (),
    rules: Iterable[Rule] | None = None,
    cost: object = None,
    extractor: str = "auto",
    limits: Limits | None = None,
    cache: bool = True,
    assume: Assume | None = None,
    check_bounds: bool = False,
) -> Callable[..., Any]:
    """Like `jax.jit`, but optimized by eqsat, and run as native code or by `backend="xla"`.

    Without a function, it returns a decorator. The options from `rules` on are those of `compile`;
    `cost` defaults to `cpu` for native code, and to `portable` for XLA.
    """
    _refuse_torch_model(function)
    if backend not in ("native", "xla"):
        raise Error(f"unknown backend {backend!r}; choose 'native' or 'xla'")
    _expect_flags(check_bounds=check_bounds)
    if check_bounds and backend == "xla":
        raise Error("check_bounds needs backend='native'; for XLA, see jax.experimental.checkify")
    if cost is None:
        cost = "cpu" if backend == "native" else "portable"
    options = _options(rules, cost, extractor, fast_math, limits, cache, assume)
    if importlib.util.find_spec("jax") is None:
        raise Error("eqsat.jit needs JAX: pip install 'eqsat[jax]'; for NumPy, see eqsat.trace")
    from eqsat.compiled.stages import built, optimized
    from eqsat.frontends.jax.jitted import Jitted
    from eqsat.frontends.jax.native import Native
    from eqsat.frontends.jax.xla import Xla
    from eqsat.runtime.executable import Executable

    def native(module: Module, stated: Stated, array_type: type) -> Executable:
        """Unlike a program, an executable holds no weight twice."""
        with caching(cache):
            build = built(module, replace(options, assume=stated, check_bounds=check_bounds))
            return Executable(build.binary, build.checks_bounds, array_type)

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        _expect_functions(function)
        runner = (
            Native(native)
            if backend == "native"
            else Xla(
                lambda module, stated: optimized(module, replace(options, assume=stated)).module
            )
        )
        return Jitted(function, runner, static_argnums, static_argnames, options.assume)

    return decorate if function is None else decorate(function)


def torch_backend(
    graph: Any,
    examples: Sequence[Any],
    *,
    mode: str | None = None,
    options: Mapping[str, Any] | None = None,
) -> Any:
    """What `torch.compile(backend="eqsat")` calls, through the package's entry point."""
    import torch

    from eqsat.compiled.precedents import Precedents
    from eqsat.compiled.program import check_options
    from eqsat.compiled.stages import built
    from eqsat.frontends.torch.backend import compiled_graph
    from eqsat.runtime.executable import Executable
    from eqsat.runtime.threads.openmp import openmp_threads
    from eqsat.runtime.threads.pool import thread_count

    given, names = {**_TORCH_OPTIONS, **(options or {})}, ", ".join(_TORCH_OPTIONS)
    if mode is not None:
        raise Error(f"eqsat has no mode {mode!r}; its options are {names}")
    for name in given.keys() - _TORCH_OPTIONS.keys():
        hint = suggest(str(name), list(_TORCH_OPTIONS)) or f"; its options are {names}"
        raise Error(f"eqsat has no option {name!r}{hint}")
    _expect_flags(check_bounds=given["check_bounds"])
    chosen = _options(given["rules"], given["cost"], "auto", given["fast_math"], None, True, None)
    threads = thread_count(given["threads"], most=torch.get_num_threads())
    chosen = replace(chosen, threads=threads, check_bounds=given["check_bounds"])
    check_options(chosen)
    lender = openmp_threads(torch._C.__file__, torch.get_num_threads)

    def builder() -> Callable[[Module], Executable]:
        precedents = Precedents(chosen)

        def native(module: Module) -> Executable:
            build = built(module, chosen, precedents.optimized)
            return Executable(build.binary, build.checks_bounds, lender=lender)

        return native

    return compiled_graph(graph, examples, builder)


def interpret(module: Module, *arrays: Any) -> Any:
    """Run the entry function on the NumPy reference interpreter, called as compiled code is."""
    from eqsat.ir.ops.opaque import check_runnable
    from eqsat.ir.signature.arguments import check_arguments, pack_results
    from eqsat.reference.interpreter import run_region

    _expect_module(module)
    body = module.entry.body
    check_runnable(body)
    try:
        results = run_region(body, check_arguments(body.parameters, arrays))
        return pack_results([result.copy() for result in results])
    except MemoryError as error:
        raise Error(f"not enough memory: {error}") from None


def rules_in_force(rules: Iterable[Rule] | None) -> list[Rule]:
    """A user's rule replaces a default one of its name, which a later release may well add."""
    from eqsat.dsl.library import distinct

    if rules is None:
        return list(default_rules())
    is_several = isinstance(rules, Iterable) and not isinstance(rules, str)
    _expect(is_several, "rules from default_rules() or load_rules(path)", rules)
    given, defaults = list(rules), set(map(id, default_rules()))
    own = {rule.name for rule in distinct(rule for rule in given if id(rule) not in defaults)}
    return [rule for rule in given if id(rule) not in defaults or rule.name not in own]


def _options(
    rules: Iterable[Rule] | None,
    cost: object,
    extractor: str,
    fast_math: bool,
    limits: Limits | None,
    cache: bool,
    assume: Assume | None,
) -> Options:
    from eqsat.compiled.options import Options
    from eqsat.ir.signature.stated import stated_facts

    _expect_flags(fast_math=fast_math, cache=cache)
    with caching(cache):
        chosen = None if rules is None else rules_in_force(rules)
    return Options(
        rules=chosen,
        cost=cost,
        extractor=extractor,
        fast_math=fast_math,
        limits=_limits(limits),
        cache=cache,
        assume=stated_facts(assume),
    )


def _document(source: Any) -> Document:
    from eqsat.frontends.loading import open_file, open_stream

    if isinstance(source, str) and "\n" in source:
        raise Error("compile takes a path; for text, give it eqsat.parse(text) or text.encode()")
    if isinstance(source, str | os.PathLike):
        return open_file(source)
    if isinstance(source, bytes | bytearray | memoryview):
        return open_stream("<bytes>", io.BytesIO(source))
    if hasattr(source, "report"):  # a result
        _expect_module(source)
    is_model = "onnx" in sys.modules and isinstance(source, sys.modules["onnx"].ModelProto)
    _expect(is_model, "a module, a path, bytes, an onnx.ModelProto or a function", source)
    from eqsat.frontends.onnx.model import serialized

    return open_stream("<ModelProto>", io.BytesIO(serialized(source)))


def _limits(limits: Limits | None) -> Limits:
    _expect(isinstance(limits, Limits | None), "an eqsat.Limits", limits)
    return limits or Limits()


def _expect_module(module: object) -> None:
    from eqsat.ir.module import Module

    _refuse_torch_model(module)
    expected = "a module from eqsat.load, parse or trace"
    if isinstance(getattr(module, "module", None), Module):
        expected = "a module, such as result.module"
    elif callable(module):
        expected = "a module, such as eqsat.trace(function, *examples)"
    _expect(isinstance(module, Module), expected, module)


def _refuse_torch_model(source: object) -> None:
    if (torch := sys.modules.get("torch")) is None:
        return
    if isinstance(source, torch.nn.Module):
        raise Error(
            'got a torch.nn.Module; run it with torch.compile(model, backend="eqsat"), '
            "or make a module of it with eqsat.from_torch(model, *examples)"
        )
    if isinstance(source, torch.export.ExportedProgram):
        raise Error("got an ExportedProgram; make a module of it with eqsat.from_torch(program)")


def _expect_flags(**flags: object) -> None:
    """Else a misplaced argument, or the string "no", would count as true."""
    import numpy as np

    for name, flag in flags.items():
        _expect(isinstance(flag, int | np.bool_), f"True or False for {name}", flag)


def _expect_functions(*functions: object) -> None:
    for function in functions:
        _expect(callable(function), "a function", function)


def _expect(condition: bool, expected: str, value: object) -> None:
    if not condition:
        raise Error(f"expected {expected}, got {type(value).__name__}")
