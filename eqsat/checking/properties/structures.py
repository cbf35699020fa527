"""Gives a value default properties, often at their edge, and draws their parameters."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from eqsat.checking.arguments.values import Generator, cast
from eqsat.checking.choices import Choices
from eqsat.checking.properties.membership import band
from eqsat.checking.rounding.evaluation import widened
from eqsat.dsl.properties import Fact, Property
from eqsat.ir.types import Array, DType, Kind, TensorType


def _nonzero(x: Array, rng: Generator) -> Array:
    return np.where(abs(x) > 0, x, 1).astype(x.dtype)


def _range(x: Array, rng: Generator, low: int, high: int) -> Array:
    inner = rng.integers(low, high, x.shape, x.dtype, endpoint=True)
    ends = np.array([low, high], x.dtype)[rng.integers(2, size=x.shape)]
    return np.where((low <= x) & (x <= high), x, np.where(rng.random(x.shape) < 0.6, ends, inner))


def _one_hot(x: Array, rng: Generator, axis: int) -> Array:
    length = x.shape[axis]
    hot = rng.integers(length + rng.integers(2), size=(*x.shape[:axis], 1, *x.shape[axis + 1 :]))
    return np.asarray(np.indices(x.shape)[axis] == hot)


def _permutation(x: Array, rng: Generator) -> Array:
    order = rng.random(x.shape[:-2] + x.shape[-2:-1]).argsort(-1)
    return np.asarray(order[..., None] == np.arange(x.shape[-1]))


def _moderate(x: Array) -> Array:
    return np.where(abs(x) <= 16, x, 1)


def _orthogonal(x: Array, rng: Generator) -> Array:
    if (kind := rng.integers(5)) < 2:
        ones = _permutation(x, rng) if kind else np.eye(*x.shape[-2:])
        return np.asarray(ones * rng.choice([-1.0, 1.0], x.shape))
    if kind == 2:  # a reflection, which is symmetric too
        v = rng.normal(size=(*x.shape[:-1], 1))
        return np.asarray(np.eye(*x.shape[-2:]) - 2 * v * v.mT[..., : x.shape[-1]] / (v.mT @ v))
    q = np.linalg.qr(rng.normal(size=x.shape))[0]
    return np.asarray(q * rng.choice([-1, 1], q.shape[-1]))


def _banded(x: Array, rng: Generator, below: float, above: float) -> Array:
    return np.where(band(x.shape, below, above), x, 0)


def _symmetric(x: Array, rng: Generator) -> Array:
    """It keeps the zeros of both triangles, and so any band."""
    x = np.where(np.isnan(x), 1, x)
    return np.where((x == 0) | (x.mT == 0), 0, np.where(band(x.shape, np.inf, 0), x, x.mT))


def _dominant(x: Array, margin: Any, signs: Any = 1) -> Array:
    """With a diagonal that exceeds the rest of its row by `margin`."""
    is_diagonal = band(x.shape, 0, 0)
    rest = np.where(is_diagonal, 0, abs(x)).sum(-1, keepdims=True)
    return np.where(is_diagonal, signs * (rest + margin), x)


def _gram(x: Array, rank: int) -> Array:
    factor = np.round(np.clip(x[..., :rank], -3, 3) * 2) / 2  # so that the product is exact
    return np.asarray(factor @ factor.mT)


def _semidefinite(x: Array, rng: Generator) -> Array:
    x, n = _moderate(x), x.shape[-1]
    if rng.integers(3):
        return _gram(x, int(rng.choice([n, n - 1, rng.integers(n + 1)])))
    return _dominant(_symmetric(x, rng), rng.integers(3, size=(*x.shape[:-1], 1)))


def _positive_definite(x: Array, rng: Generator) -> Array:
    x, margin = _moderate(x), rng.choice([0.5, 1, 2, 3], (*x.shape[:-1], 1))
    if rng.integers(2):
        return np.asarray(_gram(x, x.shape[-1]) + margin * np.eye(x.shape[-1]))
    return _dominant(_symmetric(x, rng), margin)


def _invertible(x: Array, rng: Generator) -> Array:
    """Some stay as they are, since a dominant diagonal needs no pivoting."""
    if rng.integers(3) == 0:
        return x
    x = _moderate(x)
    signs = np.where(x.real < 0, -1, 1)
    return _dominant(x, rng.choice([0.5, 1, 2], (*x.shape[:-1], 1)), signs)


# Each takes a value, a generator and the property's arguments. They apply in this order, in which
# most keep what those before have done.
STRUCTURES: dict[str, Callable[..., Array]] = {
    "nonnegative": lambda x, rng: abs(x),
    "positive": lambda x, rng: _nonzero(abs(x), rng),
    "nonzero": _nonzero,
    "range": _range,
    "orthogonal": _orthogonal,
    "one_hot": _one_hot,
    "permutation": _permutation,
    "banded": _banded,
    "lower": lambda x, rng: _banded(x, rng, np.inf, 0),
    "upper": lambda x, rng: _banded(x, rng, 0, np.inf),
    "diagonal": lambda x, rng: _banded(x, rng, 0, 0),
    "symmetric": _symmetric,
    "invertible": _invertible,
    "semidefinite": _semidefinite,
    "positive_definite": _positive_definite,
}


def is_structure(property: Property) -> bool:
    return property.is_builtin and property.name in STRUCTURES


def structured(x: Array, facts: Iterable[Fact], rng: Generator) -> Array:
    """A value like `x` that probably has those of the facts that are in `STRUCTURES`."""
    dtype, order = DType.of(x), list(STRUCTURES)
    known = [fact for fact in facts if is_structure(fact.property) and x.size]
    with np.errstate(all="ignore"):
        for property, arguments in sorted(known, key=lambda f: order.index(f.property.name)):
            x = cast(STRUCTURES[property.name](widened(x), rng, *arguments), dtype)
    if known and dtype.is_float and rng.integers(2):  # no property tells the zeros apart
        x = np.where((x == 0) & (rng.random(x.shape) < 0.5), -x, x)
    return x


def _range_bounds(type: TensorType, choices: Choices) -> tuple[int, ...]:
    limits = np.iinfo(type.dtype.numpy)
    near = [n + step for n in (*choices.numbers, *type.shape) for step in (-1, 0, 1)]
    small, narrow = [0, 1, 2, 3], [127, 128, 255, 256, -128, 1 << 15]
    ends = [limits.min, limits.max, limits.max - 1, limits.max // 2 + 1]
    kinds: list[Sequence[float]] = [small, small, [-3, -2, -1, 0, 5, 8], near or [0], narrow, ends]
    drawn = (choices.one_of(choices.one_of(kinds)) for _ in range(2))
    return tuple(sorted(int(min(max(bound, limits.min), limits.max)) for bound in drawn))


_PARAMETERS: dict[str, Callable[[TensorType, Choices], tuple[Any, ...]]] = {
    "range": _range_bounds,
    "one_hot": lambda type, choices: (choices.below(type.rank),),
    "banded": lambda type, choices: tuple(choices.step(0, 0, 1, 1, 2, n) for n in type.shape[-2:]),
}


def parameters(property: Property, type: TensorType, choices: Choices) -> tuple[Any, ...]:
    """Arguments for a premise. Those that its `means` cannot take are drawn again."""
    if property.is_builtin and property.name in _PARAMETERS:
        return _PARAMETERS[property.name](type, choices)

    def parameter(bound: str | None) -> Any:
        kind = choices.below(2 if bound else 8)
        if kind > 5:
            return choices.once_in(2)
        if kind == 5:
            return choices.subset(type.rank, choices.below(type.rank + 1))
        if kind > 1:
            return choices.below(type.rank)
        near = [n + step for n in choices.numbers for step in (0, -1, 1)]
        fractions = [0.5, -0.5, 2.5] * (type.dtype.kind in Kind.INEXACT)
        return choices.one_of((kind and near) or [0, 1, 2, 3, -1, -2, 8, *fractions])

    return tuple(map(parameter, property.bounds))


def is_drawable(fact: Fact, type: TensorType) -> bool:
    """Whether `STRUCTURES` can take this type, and arguments that a pattern may have dictated."""
    if not is_structure(fact.property):
        return True
    match fact.property.name, fact.arguments:
        case "range", (low, high):
            limits = np.iinfo(type.dtype.numpy)
            return bool(limits.min <= low <= high <= limits.max)
        case "one_hot", (axis,):
            return isinstance(axis, int) and 0 <= axis < type.rank
        case "orthogonal", ():
            return type.shape[-2] >= type.shape[-1]
    return True
