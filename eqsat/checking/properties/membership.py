"""Whether a value has a property: by its `means`, or by a test here for a default one."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from eqsat.checking.arguments.values import float_limits
from eqsat.checking.properties.meaning import meaning
from eqsat.checking.rounding.evaluation import MARGIN, run, wide
from eqsat.dsl.properties import Fact, Property
from eqsat.ir.types import Array, DType, Kind, TensorType


class Slack(NamedTuple):
    radius: Array  # how far rounding may have moved each element
    eps: float  # of the value's type
    least: float  # a matrix is singular unless its reciprocal condition number exceeds this


def _is(x: Array, value: Any, slack: Slack) -> Array:
    return np.asarray((x == value) | (abs(x - value) <= slack.radius))


def band(shape: tuple[int, ...], below: float, above: float) -> Array:
    rows, columns = np.indices(shape[-2:])
    return np.asarray((rows - columns <= below) & (columns - rows <= above))


def _banded(x: Array, slack: Slack, below: float, above: float) -> Array:
    return np.asarray(band(x.shape, below, above) | _is(x, 0, slack))


def _one_hot(x: Array, slack: Slack, axis: int) -> Array:
    if not (isinstance(axis, int) and 0 <= axis < x.ndim):
        return np.array(False)
    is_hot = abs(x) > 0.5
    return np.asarray(_is(x, is_hot, slack) & (is_hot.sum(axis, keepdims=True) <= 1))


def _permutation(x: Array, slack: Slack) -> Array:
    is_hot = abs(x) > 0.5
    once = (is_hot.sum(-1, keepdims=True) == 1) & (is_hot.sum(-2, keepdims=True) == 1)
    return np.asarray(_is(x, is_hot, slack) & once)


def _of_finite(test: Callable[[Array, Slack], Array]) -> Callable[[Array, Slack], Array]:
    return lambda x, slack: test(x, slack) if x.size and np.isfinite(x).all() else np.isfinite(x)


def _largest(x: Array) -> Array:
    return np.asarray(abs(x).max((-2, -1), keepdims=True))


@_of_finite
def _semidefinite(x: Array, slack: Slack) -> Array:
    scale = np.where(_largest(x) > 0, _largest(x), 1)
    lowest = np.linalg.eigvalsh(x / scale)[..., :1, None]
    error = x.shape[-1] * (_largest(slack.radius) / scale + max(slack.eps, 1e-14))
    return np.asarray((abs(x - x.mT) <= slack.radius + slack.radius.mT) & (lowest >= -error))


@_of_finite
def _invertible(x: Array, slack: Slack) -> Array:
    if slack.least < _WELL_CONDITIONED:
        # Scaling rows and columns changes the condition number, but not the rank.
        for axis in (-1, -2):
            if not (sizes := abs(x).max(axis, keepdims=True)).all():
                return np.asarray(sizes > 0)
            x = x / sizes
    sizes = np.linalg.svdvals(x)[..., None]
    return np.asarray(sizes[..., -1:, :] > slack.least * sizes[..., :1, :])


@_of_finite
def _orthogonal(x: Array, slack: Slack) -> Array:
    if x.shape[-2] < x.shape[-1]:
        return np.array(False)
    error = 2 * x.shape[-2] * _largest(slack.radius) + MARGIN * max(slack.eps, 1e-14)
    return np.asarray(abs(x.mT @ x - np.eye(x.shape[-1])) <= error)


_WELL_CONDITIONED = 1 / 30

# For each default property without a `means`: booleans that are all true where it holds.
TESTS: dict[str, Callable[..., Array]] = {
    "one_hot": _one_hot,
    "permutation": _permutation,
    "banded": _banded,
    "lower": lambda x, slack: _banded(x, slack, np.inf, 0),
    "upper": lambda x, slack: _banded(x, slack, 0, np.inf),
    "diagonal": lambda x, slack: _banded(x, slack, 0, 0),
    "semidefinite": _semidefinite,
    "positive_definite": lambda x, slack: _semidefinite(x, slack) & _invertible(x, slack),
    "invertible": _invertible,
    "orthogonal": _orthogonal,
}


def is_testable(property: Property) -> bool:
    return bool(property.declaration.meaning) or (property.is_builtin and property.name in TESTS)


def is_rounded(fact: Fact) -> bool:
    """Whether a value that passes for it may be a rounding error away from one that has it."""
    property = fact.property
    return not property.is_builtin or property.name in ("orthogonal", "semidefinite")


def tested(fact: Fact, x: Array, dtype: DType, radius: Array | float, least: float) -> Array:
    """The outcome of the test in `TESTS`."""
    eps = float(float_limits(dtype).eps) if dtype.kind in Kind.INEXACT else 0.0
    slack = Slack(np.broadcast_to(radius, x.shape), eps, least)
    with np.errstate(all="ignore"):
        return TESTS[fact.property.name](wide(x), slack, *fact.arguments)


def satisfied(fact: Fact, x: Array) -> Array:
    """Booleans that are all true if `x` will do for a premise. A matrix is well conditioned."""
    dtype = DType.of(x)
    if not fact.property.declaration.meaning:
        return tested(fact, x, dtype, 0.0, _WELL_CONDITIONED)
    region = meaning(fact, TensorType(x.shape, dtype))
    return np.asarray(run(region.nodes, [x])[region.results[0]])
