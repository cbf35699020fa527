"""The public functions of jax.numpy, jax.nn, jax.random and jax.scipy, beside `jax.jit`.

Functions are found by listing the modules, so a new release of JAX brings its own. Each is called
with the first arguments that it accepts, and many are compiled as one program.
One batch of each package runs, or all of them if WHOLE_JAX_SWEEP is set.
"""

import inspect
import os
import warnings

import jax
import jax.numpy as jnp
import jax.scipy as jsp
import numpy as np
import pytest
from frontends.jax.agreement import assert_same

import eqsat

IS_WHOLE = bool(os.environ.get("WHOLE_JAX_SWEEP"))
BATCH = 20 if IS_WHOLE else 6

_RANDOM = np.random.default_rng(0)
_A = _RANDOM.uniform(0.1, 0.9, (4, 4)).astype(np.float32)
INPUTS = {
    **{name: _RANDOM.uniform(0.1, 0.9, 4).astype(np.float32) for name in "xyzw"},
    "a": _A,
    "s": _A @ _A.T + np.eye(4, dtype=np.float32),
    "i": np.int32([3, 0, 2, 1]),
    "j": np.int32([1, 2, 2, 5]),
    "b": np.array([True, False, True, True]),
    "t": np.float32(0.4),
    "u": np.float32(2.5),
    "k": jax.random.key(7),
}
# A letter names an input, and a digit is a static integer.
ARGUMENTS = {
    jnp: "x xy i ij a ax as x2 a1 bxy xyz ai ai0 ax0 x1t 3",
    jnp.linalg: "s sx x xy s2",
    jnp.fft: "a 4",
    jax.nn: "a i3",
    jax.random: "k ku kut ktu kxs kx kj kij k3 ku3",
    jsp.special: "x xy xyz xyzw jx 2x",
    jsp.linalg: "s sx sa x 3",
    jsp.fft: "a",
    jsp.signal: "xy as",
    jsp.integrate: "x",
    **{
        each: "x xu xut jt jut xuut xys"
        for _, each in inspect.getmembers(jsp.stats, inspect.ismodule)
    },
}
# They do input or output, or return undefined elements.
SKIPPED = {"empty", "empty_like", "load", "save", "savez", "fromfile", "set_printoptions"}
# They need a LAPACK routine for which eqsat has no op.
REFUSED = {"eig", "eigvals", "poly", "roots", "schur", "sqrtm", "hessenberg"}


def package_of(module):
    return module.__name__.split(".")[1]


def functions_of(package):
    return [
        (module, name)
        for module in ARGUMENTS
        if package_of(module) == package
        for name, value in vars(module).items()
        if callable(value) and not isinstance(value, type)
        if not name.startswith("_") and name not in SKIPPED
    ]


def batches():
    """A batch takes every nth function, so that one alone is a fair sample."""
    for package in dict.fromkeys(map(package_of, ARGUMENTS)):
        functions = [each for each in functions_of(package) if each[1] not in REFUSED]
        count = -(-len(functions) // BATCH)
        for number in range(count if IS_WHOLE else 1):
            yield pytest.param(functions[number::count], id=f"{package}-{number}")


def traced_call(module, name):
    """The function as one of `INPUTS`, or None if it takes none of the module's arguments."""
    for letters in ARGUMENTS[module].split():

        @jax.jit
        def call(inputs, letters=letters):
            return getattr(module, name)(*(int(c) if c.isdigit() else inputs[c] for c in letters))

        try:
            with warnings.catch_warnings(action="error"):
                if call.trace(INPUTS).jaxpr.eqns:
                    return call
        except Exception:
            continue
    return None


@pytest.mark.parametrize("functions", list(batches()))
def test_results_are_those_of_jax(functions):
    found = {f"{module.__name__}.{name}": traced_call(module, name) for module, name in functions}
    calls = {name: call for name, call in found.items() if call}
    print("left out:", *found.keys() - calls.keys())
    assert len(calls) >= len(functions) / 2

    def function(inputs):
        return {name: call(inputs) for name, call in calls.items()}

    # XLA's time goes into optimizing code that runs once.
    expected = jax.jit(function, compiler_options={"xla_backend_optimization_level": 0})(INPUTS)
    assert_same(eqsat.jit(function)(INPUTS), expected)


@pytest.mark.skipif(not IS_WHOLE, reason="is part of the whole sweep")
@pytest.mark.parametrize(
    ("module", "name"),
    [
        each
        for package in ("numpy", "scipy")
        for each in functions_of(package)
        if each[1] in REFUSED
    ],
)
def test_the_rest_is_refused_with_advice(module, name):
    arguments = [INPUTS["x" if name == "roots" else "s"]]
    options = {"strip_zeros": False} if name == "roots" else {}
    with pytest.raises(eqsat.Error, match='backend="xla"'):
        eqsat.jit(lambda x: getattr(module, name)(x, **options))(*arguments)
