"""Extracts under each cost model and extractor, and then checks and times the programs."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from eqsat.codegen.pipeline import compile_region
from eqsat.comparison.results import Comparison, Row
from eqsat.dsl.rule import Rule
from eqsat.errors import Error
from eqsat.extract.choices import cost_model, extractor_named
from eqsat.extract.extractors import Method
from eqsat.extract.models.base import CostModel
from eqsat.ir.graph import Region
from eqsat.ir.module import Module
from eqsat.ir.ops.opaque import check_runnable
from eqsat.ir.signature.arguments import check_arguments
from eqsat.ir.signature.samples import random_arguments, tamed
from eqsat.ir.signature.stated import Stated, by_position
from eqsat.ir.types import Array
from eqsat.optimizer.assumptions import assumed_facts
from eqsat.optimizer.budget import Limits, StopReason
from eqsat.optimizer.driver import Optimizer, Saturations
from eqsat.progress import report_progress, step_of
from eqsat.reference.agreement import disagreement
from eqsat.reference.interpreter import run_region
from eqsat.runtime.timing import fastest_call

_DEFAULT_COSTS = ("size", "flops", "bytes", "cpu")
_ROUNDS = 9
_BURST_SECONDS = 0.02


@dataclass(frozen=True)
class _Candidate:
    body: Region
    model: str | None = None
    extractor: str | None = None
    seconds: float | None = None
    stop_reason: StopReason = StopReason.SATURATED
    lower_bound: float | None = None
    optimal: bool | None = None


class Experiment:
    """It checks what it is given before any work starts."""

    def __init__(
        self,
        module: Module,
        costs: object,
        extractors: object,
        arguments: Sequence[Any] | None,
        threads: int | None,
    ) -> None:
        self._module = replace(module, functions=(module.entry,))
        self._body = body = module.entry.body
        check_runnable(body)
        self._models: dict[str, CostModel] = {}
        for model in map(cost_model, _several("cost model", costs, _DEFAULT_COSTS)):
            names = [model.name, *(f"{model.name} {n + 2}" for n in range(len(self._models)))]
            self._models[next(name for name in names if name not in self._models)] = model
        self._methods = list(map(extractor_named, _several("extractor", extractors, ["auto"])))
        self._given = None if arguments is None else check_arguments(body.parameters, arguments)
        self._threads = threads

    def run(
        self, rules: Iterable[Rule], fast_math: bool, limits: Limits, stated: Stated = ()
    ) -> Comparison:
        rules = list(rules)
        saturations = Saturations(rules, fast_math, limits)
        if stated and self._given is None:
            raise Error("random arguments would not have the assumed facts, so give arguments")
        self._assumed = assumed_facts(
            by_position(stated, self._module.entry), self._body.parameters, rules
        )
        candidates = [_Candidate(self._body)]
        pairs = [(name, method) for name in self._models for method in self._methods]
        for number, (name, method) in enumerate(pairs):
            with step_of(f"extracting: {name}, {method.name}", number, len(pairs)):
                candidates.append(self._extract(saturations, name, method))
        bodies = list(dict.fromkeys(candidate.body for candidate in candidates))
        measurements = dict(zip(bodies, self._measure(bodies), strict=True))
        rows = []
        for each in candidates:
            mismatch, (low, middle, high) = measurements[each.body]
            function = replace(self._module.entry, body=each.body)
            row = Row(
                model=each.model,
                extractor=each.extractor,
                program=bodies.index(each.body),
                module=replace(self._module, functions=(function,)),
                ops=each.body.op_count,
                costs={name: m.program_cost(each.body) for name, m in self._models.items()},
                extraction_seconds=each.seconds,
                lower_bound=each.lower_bound,
                optimal=each.optimal,
                run_seconds=middle,
                spread_seconds=high - low,
                mismatch=mismatch,
            )
            rows.append(row)
        stop_reason = StopReason.gravest(each.stop_reason for each in candidates)
        return Comparison(tuple(rows), stop_reason, saturations.whole(self._body, self._assumed))

    def _extract(self, saturations: Saturations, name: str, method: Method) -> _Candidate:
        model = self._models[name]
        model.forget()  # so that no extractor is timed with the work of another
        start = time.perf_counter() - saturations.seconds
        optimizer = Optimizer(saturations, model, method)
        body = optimizer.optimized(self._body, self._assumed)
        seconds = time.perf_counter() - saturations.seconds - start
        candidate = _Candidate(body, name, method.name, seconds, optimizer.stop_reason)
        solutions = [extraction.solution for extraction in optimizer.extractions]
        is_complete = not optimizer.is_cut and optimizer.stop_reason is not StopReason.TIME_LIMIT
        if not (method.effort and model.is_additive and is_complete):
            return candidate
        # A bound takes the bodies as they were, so it holds only for a program without any.
        bound = solutions[0].lower_bound if len(solutions) == 1 else None
        return replace(candidate, lower_bound=bound, optimal=all(s.optimal for s in solutions))

    def _measure(self, bodies: Sequence[Region]) -> list[tuple[str | None, list[float]]]:
        """How each disagrees with the interpreter, and the quartiles of its time."""
        functions = []
        for number, body in enumerate(bodies):
            with step_of(f"compiling program {number}", number, len(bodies)):
                functions.append(compile_region(body, self._threads))
        report_progress("checking against the interpreter", 0.0)
        for arguments in self._samples():
            expected = run_region(self._body, arguments)
            calls = [partial(function, *arguments) for function in functions]
            mismatches = [_mismatch(call(), expected) for call in calls]
            if not mismatches[0] and all(np.isfinite(result).all() for result in expected):
                break
        rounds = []
        for number in range(_ROUNDS):
            report_progress("timing", number / _ROUNDS)
            rounds.append([fastest_call(call, _BURST_SECONDS) for call in calls])
        quartiles = np.quantile(rounds, [0.25, 0.5, 0.75], axis=0).T.tolist()
        return list(zip(mismatches, quartiles, strict=True))

    def _samples(self) -> Iterator[list[Array]]:
        """The second serves a program that the first drives to NaN or into chaos."""
        if self._given is not None:
            yield self._given
        else:
            yield (normal := random_arguments(self._body.parameters, seed=0))
            yield list(map(tamed, normal))


def _mismatch(results: Any, expected: list[Array]) -> str | None:
    return disagreement([results] if len(expected) == 1 else results, expected)


def _several(kind: str, given: object, default: Sequence[str]) -> list[object]:
    if given is None:
        return list(default)
    if isinstance(given, str) or not isinstance(given, Iterable):
        return [given]
    if not (choices := list(given)):
        raise Error(f"a comparison needs at least one {kind}")
    return choices
