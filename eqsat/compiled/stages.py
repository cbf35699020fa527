"""The two stages of a build, each cached by content. A hit imports neither stage's code."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import TYPE_CHECKING, TypeVar

from eqsat.cache import cached_stage, caching
from eqsat.compiled.options import Options
from eqsat.ir.function import Function
from eqsat.ir.graph import Region
from eqsat.ir.module import Module
from eqsat.ir.signature.stated import by_position
from eqsat.ir.types import TensorType
from eqsat.runtime.binary import Binary

if TYPE_CHECKING:
    from eqsat.optimizer.report import Report
    from eqsat.optimizer.result import Result

T = TypeVar("T")

_REFERENCED = {"constant": "value", "opaque": "foreign"}  # the attributes that are not cached


@dataclass(frozen=True)
class Build:
    """Machine code for this processor, and the program that it was made from."""

    binary: Binary
    threads: int  # that it was built for
    body: Callable[[], Region]  # a saved one is decoded only on demand
    checks_bounds: bool = False  # whether the last result of both is a fault

    @property
    def results(self) -> tuple[TensorType, ...]:
        return self.binary.results[:-1] if self.checks_bounds else self.binary.results


def built(
    module: Module, options: Options, optimize: Callable[[Module], Region] | None = None
) -> Build:
    """Both stages, for the entry function. `optimize` may stand in for the first."""
    from eqsat.ir.ops.opaque import check_runnable
    from eqsat.runtime.threads.pool import thread_count

    entry, threads = module.entry, thread_count(options.threads)
    check_runnable(entry.body)
    with caching(options.cache):
        body, checks_bounds = to_compile(module, options, optimize)
        return replace(compiled(body, threads), checks_bounds=checks_bounds)


def to_compile(
    module: Module, options: Options, optimize: Callable[[Module], Region] | None = None
) -> tuple[Region, bool]:
    """The entry function's body as the backend gets it, and whether that checks its bounds."""
    checked = _with_checks(module.entry) if options.check_bounds else None
    alone = replace(module, functions=(checked or module.entry,))
    body = alone.entry.body
    if options.optimize:
        body = optimize(alone) if optimize else optimized(alone, options).module.entry.body
    return body, checked is not None


def _with_checks(function: Function) -> Function | None:
    from eqsat.compiled.bounds.checks import with_bounds_checks

    if (body := with_bounds_checks(function.body)) is None:
        return None
    return replace(function, body=body, result_attributes=(), tupled_results=())


def optimized(module: Module, options: Options) -> Result:
    """On a hit, `report.used` and `egraph` run the optimizer when they are first read."""
    from eqsat.optimizer.result import Result

    assumed = by_position(options.assume, module.entry) if options.assume else ()
    options = replace(options, assume=assumed)

    @cache
    def afresh() -> Result:
        from eqsat.dsl.defaults import builtin_rules
        from eqsat.optimizer.pipeline import optimize_module

        with caching(options.cache):
            rules = list(builtin_rules() if options.rules is None else options.rules)
            return optimize_module(
                module,
                rules,
                options.cost,
                options.extractor,
                options.fast_math,
                options.limits,
                assumed,
            )

    def outcome() -> tuple[list[Region], Report]:
        result = afresh()
        return [f.body for f in result.module.functions], replace(result.report, _derive=dict)

    def used() -> Mapping[str, int]:
        return afresh().report.used

    if not (options.cache and options.is_reproducible):
        return afresh()
    bodies = [function.body for function in module.functions]
    bodies, report = cached_optimization(b"optimized", bodies, options, outcome)
    pairs = zip(module.functions, bodies, strict=True)
    after = replace(module, functions=tuple(replace(f, body=body) for f, body in pairs))
    return Result(after, replace(report, _derive=_Later(used)), lambda: afresh().egraph)


def cached_optimization(
    stage: bytes, bodies: list[Region], options: Options, compute: Callable[[], T]
) -> T:
    key = [stage, repr(bodies).encode(), *options.optimizer_key()]
    if options.cost == "cpu":
        key.append(_processor())
    return cached_stage(key, _referenced(bodies), compute)


@dataclass(frozen=True)
class _Later:
    """A function of no arguments that pickles as its value, so that a report can be pickled."""

    compute: Callable[[], Mapping[str, int]]

    def __call__(self) -> Mapping[str, int]:
        return self.compute()

    def __reduce__(self) -> tuple[object, ...]:
        return partial, (dict, dict(self.compute()))


def compiled(body: Region, threads: int) -> Build:
    """The entry refers to the weights of `body`, and has only recipes for the packed ones."""

    def binary() -> Binary:
        from eqsat.codegen.pipeline import build
        from eqsat.runtime.jit import host_target

        return build(body, host_target(), threads)

    key = [b"compiled", repr((body, threads)).encode(), _processor()]
    return Build(cached_stage(key, _referenced([body]), binary), threads, lambda: body)


def _processor() -> bytes:
    from eqsat.runtime.jit import host_target

    return repr(host_target()).encode()


def _referenced(regions: Iterable[Region]) -> Iterator[object]:
    """The constants, and the opaque ops, which point into the source's text."""
    for region in regions:
        yield from (n.attrs[_REFERENCED[n.op]] for n in region.nodes if n.op in _REFERENCED)
        yield from _referenced(region.inner_regions())
