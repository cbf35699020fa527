"""Runs an instance of elementwise ops on many values at once: on all, if they have 16 bits or less.

Its ops treat every element alike, so they run on one long vector whatever the instance's shape.
Views and reductions may stand among them. The elements that look worst are only suspects, which the
instance then judges as splats of its own shapes.
"""

from __future__ import annotations

import itertools
from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from eqsat.checking.arguments import values
from eqsat.checking.arguments.values import Generator, array, every_value, float_limits
from eqsat.checking.instances import Instance
from eqsat.checking.properties.conclusions import with_meaning
from eqsat.checking.properties.meaning import admits, meaning
from eqsat.checking.properties.membership import satisfied
from eqsat.checking.properties.premises import VIEWS, hold
from eqsat.checking.properties.structures import structured
from eqsat.checking.rounding.evaluation import as_reals, is_inexact, run, wide, widened
from eqsat.checking.rounding.promises import unreal
from eqsat.dsl.properties import Fact
from eqsat.errors import Error
from eqsat.ir.graph import Attrs, Node, Region
from eqsat.ir.literal import Literal
from eqsat.ir.ops import ELEMENTWISE
from eqsat.ir.ops.contraction import COMBINERS
from eqsat.ir.types import Array, DType, TensorType

_MOST_BITS = 16
_SAMPLES_FOR_EACH_STYLE = 512
_SUSPECTS = 2  # the worst, and as many others
_REPEATS = 3  # sweeps of the same ops and types, with other constants or attributes


class Sweeper:
    def __init__(self, fast_math: bool) -> None:
        self._fast_math = fast_math
        self._swept: dict[Hashable, set[Hashable]] = {}

    def suspects(
        self, instance: Instance, numbers: Sequence[float], rng: Generator, is_due: bool
    ) -> Iterator[list[Array]]:
        """Arguments worth a verdict. An instance like earlier ones is skipped unless `is_due`."""
        (lhs, rhs), fact = instance.sides, instance.conclusion
        if not _is_sweepable(rhs) or (fact and not fact.property.declaration.meaning):
            return
        region = with_meaning(lhs, fact) if fact else rhs
        if not _is_sweepable(region) or (not fact and _only_moves_differ(lhs, rhs)):
            return
        if not (is_due or self._is_new(instance, region)):
            return
        columns = self._columns(instance, numbers, rng)
        nodes = _as_vectors(region, len(columns[0]))
        with np.errstate(all="ignore"):
            errors = self._errors(instance, region, nodes, columns)
        wrong = np.flatnonzero(errors)
        worst = wrong[np.argsort(-errors[wrong], kind="stable")[:_SUSPECTS]]
        for at in dict.fromkeys([*worst, *rng.choice(wrong, min(len(wrong), _SUSPECTS))]):
            pairs = zip(columns, lhs.parameters, strict=True)
            arguments = [np.full(type.shape, column[at], column.dtype) for column, type in pairs]
            if hold(lhs, instance.premises, arguments):
                yield arguments

    def _is_new(self, instance: Instance, region: Region) -> bool:
        kind = tuple((node.op, node.tensor.dtype) for node in region.nodes)
        details = tuple(node.attrs for node in _as_vectors(region, 1)), instance.facts
        is_cheap = sum(type.dtype.bits for type in region.parameters) <= 8
        seen = self._swept.setdefault(kind, set())
        if details in seen or (len(seen) >= _REPEATS and not is_cheap):
            return False
        seen.add(details)
        return True

    def _columns(self, instance: Instance, numbers: Sequence[float], rng: Generator) -> list[Array]:
        dtypes = [type.dtype for type in instance.sides[0].parameters]
        if sum(dtype.bits for dtype in dtypes) <= _MOST_BITS:
            grids = np.meshgrid(*map(every_value, dtypes))
            return [grid.reshape(-1) for grid in grids]
        styles = [*values.styles(self._fast_math), *values.far_styles(self._fast_math)]
        styles += [values.near(numbers), values.solutions(numbers)]
        styles += [values.boundaries, values.near_ties]
        columns: list[Array] = []
        for at, dtype in enumerate(dtypes):
            type = TensorType((_SAMPLES_FOR_EACH_STYLE,), dtype)
            alike = np.concatenate([array(type, style, rng) for style in styles])
            column = np.concatenate([alike, rng.permutation(alike)])
            if at and dtype is dtypes[at - 1]:  # ties
                column = np.where(rng.random(column.shape) < 0.1, columns[-1], column)
            own = [fact for value, fact in instance.premises if value == at]
            vector = type.with_shape(column.shape)
            columns.append(structured(column, [f for f in own if _is_of_elements(f, vector)], rng))
        return columns

    def _errors(
        self, instance: Instance, region: Region, nodes: Sequence[Node], columns: list[Array]
    ) -> Array:
        """For each element, how wrong it looks: 0 if it is right or nothing is promised for it."""
        lhs, narrow = instance.sides[0], run(nodes, columns)

        def errors(found: Sequence[Array]) -> Array:
            if instance.conclusion:
                return np.asarray(~found[region.results[0]], float)
            pairs = zip(lhs.results, region.results, strict=True)
            return np.asarray(sum(_error(found[x], found[y]) for x, y in pairs))

        if not (result := errors(narrow)).any():
            return result
        for value, fact in instance.premises:
            x = narrow[value]
            is_known = _is_of_elements(fact, TensorType(x.shape, DType.of(x)))
            result = np.where(is_known and satisfied(fact, x), result, 0)
        if self._fast_math:
            reals = run(nodes, list(map(widened, columns)), as_reals(nodes))
            finite = (np.isfinite(x) for x in (*columns, *(narrow[at] for at in lhs.results)))
            lost = (
                mask for each in (narrow, reals) for mask in unreal(nodes, each, len(lhs.nodes))
            )
            for is_promised in itertools.chain(finite, map(np.logical_not, lost)):
                result = np.where(is_promised, result, 0)
            result = np.minimum(result, errors(reals))
            result[result < 64 * float(float_limits(DType.f64).eps)] = 0
        return result


def _is_of_elements(fact: Fact, vector: TensorType) -> bool:
    """Whether a property is one that each element has or lacks by itself."""
    if not fact.property.declaration.meaning or not admits(fact.property, vector):
        return False
    try:
        return _is_sweepable(meaning(fact, vector), others=())
    except Error:
        return False


def _is_sweepable(region: Region, others: Collection[str] = (*VIEWS, "reduce")) -> bool:
    """Whether it has only elementwise ops, splats and `others`, and nothing empty."""

    def fits(node: Node) -> bool:
        is_splat = node.op == "constant" and node.attrs["value"].is_splat
        return (is_splat or node.op in ELEMENTWISE or node.op in others) and node.tensor.size > 0

    parameters = region.parameters
    return (
        bool(parameters)
        and all(type.size for type in parameters)
        and all(map(fits, region.nodes[len(parameters) :]))
    )


def _as_vectors(region: Region, length: int) -> list[Node]:
    """Each element stands for a splat, which a view keeps. A reduction combines it just once."""

    def resized(node: Node) -> Node:
        op, attrs, type = node.op, node.attrs, node.tensor.with_shape((length,))
        if op == "constant":
            attrs = Attrs({"value": Literal(type, attrs["value"].data)})
        elif op in VIEWS:
            op, attrs = "reshape", Attrs({"shape": type.shape})
        elif op == "reduce":
            op, attrs = attrs["combiner"], Attrs({})
        return replace(node, op=op, attrs=attrs, type=type)

    return list(map(resized, region.nodes))


def _only_moves_differ(lhs: Region, rhs: Region) -> bool:
    """Whether both sides are the same term but for views, so that no splat tells them apart."""
    numbers: dict[Hashable, int] = {}
    terms = list(range(len(rhs.parameters)))
    for node in _as_vectors(rhs, 1)[len(terms) :]:
        operands = [terms[operand] for operand in node.operands]
        key = node.op, node.attrs, *(sorted(operands) if node.op in COMBINERS else operands)
        terms.append(operands[0] if node.op in VIEWS else numbers.setdefault(key, len(terms)))
    return all(terms[x] == terms[y] for x, y in zip(lhs.results, rhs.results, strict=True))


def _error(x: Array, y: Array) -> Array:
    """The relative difference, infinite if only one is NaN. Zeros differ by their signs."""
    if not is_inexact(x):
        return np.asarray(x != y, float)
    x, y = wide(x), wide(y)
    is_same = (x == y) | (np.isnan(x) & np.isnan(y))
    error = np.where(is_same, 0, np.nan_to_num(abs(x - y) / abs(x), nan=np.inf))
    return np.where((x == y) & (np.signbit(x.real) != np.signbit(y.real)), 1e-20, error)
