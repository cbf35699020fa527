"""Programs written once for NumPy and JAX, which spell the same function with different ops."""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pytest

import eqsat
from programs import assert_identical, special_values, tensor

FRONT_ENDS = ("numpy", "jax")
F, I, C = (tensor(96, 80, dtype=name) for name in ("f32", "i32", "complex64"))  # noqa: E741


class Case(NamedTuple):
    function: Callable  # of `np` or `jnp`, and then the arguments
    types: list
    left: dict  # how many of these ops remain
    fast_math: bool = False
    cost: str = "cpu"


def gone(names):
    return dict.fromkeys(names.split(), 0)


def updated(xp, x, index, values, how="set"):
    if xp is not np:
        return getattr(x.at[index], how)(values)
    x = x.copy()
    if how == "set":
        x[index] = values
    else:
        np.add.at(x, index, values)
    return x


def module_from(front_end, function, types):
    examples = [np.zeros(type.shape, type.dtype.numpy) for type in types]
    if front_end == "numpy":
        return eqsat.trace(lambda *xs: function(np, *xs), *examples)
    jax = pytest.importorskip("jax")
    jitted = jax.jit(lambda *xs: function(jax.numpy, *xs), keep_unused=True)
    return eqsat.parse(jitted.lower(*examples).as_text())


def arguments(types, with_special_values):
    """Small numbers, and if asked, NaN, infinities, both zeros and the ends of each range."""
    generator = np.random.default_rng(0)
    for type in types:
        dtype, shape = type.dtype, type.shape
        x = generator.uniform(0.1, 0.9, shape) * generator.choice([-1, 1], shape)
        x = x + 1j * generator.uniform(-1, 1, shape) if dtype.is_complex else x
        x = x if dtype.is_float or dtype.is_complex else generator.integers(-12, 13, shape)
        x = np.asarray(x).astype(dtype.numpy)
        if with_special_values:
            special = generator.choice(np.array(special_values(dtype), dtype.numpy), shape)
            x = np.where(generator.random(shape) < 0.4, special, x)
        yield x


def op_counts(module):
    regions = [module.entry.body]
    for region in regions:
        regions += (body for n in region.nodes if n.op == "while" for body in n.attrs.regions)
    return Counter(node.op for region in regions for node in region.nodes)


def check(front_end, case):
    """The ops that are left, and the values: to the bit, but for fast math. Gives the module."""
    module = module_from(front_end, case.function, case.types)
    better = eqsat.optimize(module, fast_math=case.fast_math, cost=case.cost).module
    values = list(arguments(case.types, not case.fast_math))
    got, want = (eqsat.interpret(each, *values) for each in (better, module))
    if case.fast_math:
        np.testing.assert_allclose(got, want, rtol=1e-5, atol=1e-6)
    else:
        assert_identical(got, want)
    counts = op_counts(better)
    assert {op: counts[op] for op in case.left} == case.left, str(better)
    return better
