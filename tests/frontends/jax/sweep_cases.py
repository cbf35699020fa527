"""The public functions of jax.numpy, jax.nn, jax.random and jax.scipy, beside `jax.jit`.

Functions are found by listing the modules, so a new release of JAX brings its own. Each is called
with the first arguments that it accepts, and many are compiled as one program.

By default one small batch of each package runs. JAX_SWEEP=broad, as in CI, takes every function,
but runs them without rules, and only reads the long ones. JAX_SWEEP=whole leaves nothing out.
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
from eqsat.frontends.jax.lowering import lower_for_native_code
from eqsat.frontends.jax.reading import read_for_native_code
from eqsat.ir.ops.opaque import check_runnable

SWEEP = os.environ.get("JAX_SWEEP", "sample")
BATCH = {"sample": 6, "broad": 40, "whole": 10}[SWEEP]
# Longer functions are only read. Random bits alone take some 200 ops.
MOST_OPS = {"numpy": 150, "nn": 150, "random": 500, "scipy": 150}

_RANDOM = np.random.default_rng(0)
_A = _RANDOM.uniform(0.1, 0.9, (4, 4)).astype(np.float32)
INPUTS = {
    **{name: _RANDOM.uniform(0.1, 0.9, 4).astype(np.float32) for name in "xyzw"},
    "v": np.float32([0.3, -1.5, 2]),
    "c": _A[0] - 1j * _A[1],
    "a": _A,
    "h": _A.reshape(4, 2, 2),
    "s": _A @ _A.T + np.eye(4, dtype=np.float32),
    "i": np.int32([3, 0, 2, 1]),
    "j": np.int32([1, 2, 2, 5]),
    "b": np.array([True, False, True, True]),
    "t": np.float32(0.4),
    "u": np.float32(2.5),
    "k": jax.random.key(7),
}
STATIC = {"0": 0, "1": 1, "2": 2, "3": 3, "4": 4, "S": (2, 2), "P": (1, 0)}
DISTRIBUTIONS = [module for _, module in inspect.getmembers(jsp.stats, inspect.ismodule)]
# Each character names one of the inputs or static values. A word with `#` also passes `size=4`.
ARGUMENTS = {
    jnp: "x c xy i ij j# ij# bx# a ax as x2 xS aP a1 a01 bxy xyz xy2 ai ai0 ax0 x1t vv St 3",
    jnp.linalg: "s sx x xy vv s2",
    jnp.fft: "a 4",
    jax.nn: "a i3 hhh",
    jax.random: "k ku kut ktu kxs kx kj kij k3 ku3 kS04 k0tu",
    jsp.special: "x xy xyz xyzw jx 2x",
    jsp.linalg: "s sx sa x xv 3",
    jsp.fft: "a",
    jsp.signal: "xy as x",
    jsp.integrate: "x",
    **dict.fromkeys(DISTRIBUTIONS, "x xu xut jt jut xuut xys"),
}
# They do input or output, or return undefined elements.
SKIPPED = {"empty", "empty_like", "load", "save", "savez", "fromfile", "set_printoptions"}
# They need a LAPACK routine for which eqsat has no op.
REFUSED = {"eig", "eigh_tridiagonal", "eigvals", "hessenberg", "rsf2csf", "schur", "sqrtm"}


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
        for number in range(1 if SWEEP == "sample" else count):
            yield pytest.param(functions[number::count], id=f"{package}-{number}")


def traced_call(module, name):
    """The function as one of `INPUTS`, or None if it takes none of the module's arguments."""
    for letters in ARGUMENTS[module].split():

        @jax.jit
        def call(inputs, letters=letters):
            arguments = [(inputs | STATIC)[letter] for letter in letters.rstrip("#")]
            return getattr(module, name)(*arguments, **({"size": 4} if "#" in letters else {}))

        try:
            with warnings.catch_warnings(action="error"):
                if call.trace(INPUTS).jaxpr.eqns:
                    return call
        except Exception:
            continue
    return None


def count_ops(name, call):
    module, _ = read_for_native_code(lower_for_native_code(call.trace(INPUTS)))
    try:
        check_runnable(module.entry.body)
    except eqsat.Error as error:
        pytest.fail(f"{name}: {error.message}")
    return module.entry.body.op_count


@pytest.mark.parametrize("functions", list(batches()))
def test_results_are_those_of_jax(functions):
    found = {f"{module.__name__}.{name}": traced_call(module, name) for module, name in functions}
    most = MOST_OPS[package_of(functions[0][0])]
    sizes = {name: count_ops(name, call) for name, call in found.items() if call}
    calls = {name: found[name] for name in sizes if sizes[name] <= most or SWEEP == "whole"}
    print("not run:", *sorted(found.keys() - calls.keys()))
    assert calls and len(sizes) >= len(found) / 2

    def function(inputs):
        return {name: call(inputs) for name, call in calls.items()}

    # XLA's time goes into optimizing code that runs once.
    expected = jax.jit(function, compiler_options={"xla_backend_optimization_level": 0})(INPUTS)
    options = {"rules": [], "cost": "flops"} if SWEEP == "broad" else {}
    assert_same(eqsat.jit(function, **options)(INPUTS), expected)


@pytest.mark.skipif(SWEEP == "sample", reason="needs JAX_SWEEP")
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
    with pytest.raises(eqsat.Error, match='backend="xla"'):
        eqsat.jit(traced_call(module, name))(INPUTS)
