"""The cost models and extractors that a user can ask for."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TypeVar

from eqsat.errors import Error, suggest
from eqsat.extract import extractors
from eqsat.extract.models.base import CostModel
from eqsat.extract.models.counts import BytesCost, FlopsCost, SizeCost
from eqsat.extract.models.cpu import CpuCost
from eqsat.extract.models.custom import CustomCost, load_model
from eqsat.extract.models.measured import MeasuredCost
from eqsat.extract.models.portable import PortableCost

T = TypeVar("T")

COST_MODELS: dict[str, Callable[[], CostModel]] = {
    model.name: model
    for model in (SizeCost, FlopsCost, BytesCost, CpuCost, PortableCost, MeasuredCost)
}


def cost_model(choice: object) -> CostModel:
    if not isinstance(choice, str):
        return choice if isinstance(choice, CostModel) else CustomCost(choice)
    path, _, name = choice.rpartition(":")
    if path:
        return load_model(path, name)
    if choice.endswith(".py"):
        raise Error(f"say which model of {choice} to use, as in {choice}:MyModel")
    return _named("cost model", choice, COST_MODELS)()


def extractor_named(choice: object) -> extractors.Method:
    return _named("extractor", choice, extractors.METHODS)


def _named(kind: str, name: object, known: Mapping[str, T]) -> T:
    if not isinstance(name, str) or name not in known:
        hint = suggest(str(name), list(known)) or f"; choose from {', '.join(known)}"
        raise Error(f"unknown {kind} {name!r}{hint}")
    return known[name]
