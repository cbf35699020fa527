"""What native code cannot run is an `eqsat.Error` at the user's own line."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import eqsat

X = np.eye(4, dtype=np.float32)


@jax.jit
def spectrum(x):
    return jnp.linalg.eigvals(x)  # refused


def in_a_branch(x):
    return lax.cond(x[0, 0] > 0, spectrum, lambda x: x[0] + 0j, x + 1)


def inside_a_library(x):
    return jax.scipy.linalg.sqrtm(x + 1)  # refused


def of_eight_bits(x):
    y = x + 1
    return y.astype(jnp.float8_e4m3fn).astype(x.dtype)  # refused


def foreign(x):
    return jax.ffi.ffi_call("my_kernel", x)(x)  # refused


def without_a_rule_for_cpus(x):
    return lax.linalg.eigh(x, subset_by_index=(0, 1))  # refused


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (in_a_branch, 'in JAX\'s eig: .*backend="xla"'),
        (inside_a_library, "in JAX's schur"),
        (of_eight_bits, "in JAX's convert_element_type"),
        (foreign, "my_kernel"),
        (without_a_rule_for_cpus, "subset_by_index"),
    ],
)
def test_the_error_quotes_the_line_in_the_function(function, message):
    with pytest.raises(eqsat.Error, match=message) as raised:
        eqsat.jit(function)(X)
    place, line, _ = str(raised.value).splitlines()
    assert place.startswith(f"{__file__}:")
    assert line.endswith("# refused")


@pytest.mark.parametrize(
    ("function", "argument"),
    [(jnp.linalg.eigvals, X), (lambda x: x, X.astype(jnp.float8_e4m3fn))],
)
def test_without_such_a_line_it_quotes_the_call(function, argument):
    with pytest.raises(eqsat.Error, match=r"eqsat.jit\(function\)\(argument\)"):
        eqsat.jit(function)(argument)
