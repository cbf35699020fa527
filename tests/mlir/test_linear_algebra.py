"""Linear algebra in text: JAX's LAPACK calls, and the composites that stand for the ops."""

import os
import subprocess
import sys

import numpy as np
import pytest

import eqsat
from eqsat.ir.building import linear_algebra as la
from eqsat.ir.building.tensor import region_of, repeat
from eqsat.ir.function import EnclosingModule, Function
from eqsat.ir.module import Module
from eqsat.ir.types import DType, TensorType


def normal(shape, dtype):
    real, imag = np.random.default_rng(0).standard_normal((2, *shape))
    return (real + 1j * imag if np.dtype(dtype).kind == "c" else real).astype(dtype)


def module_of(function, a, calls_lapack=False):
    body = region_of(function, [TensorType(a.shape, DType.of(a))])
    return Module((Function("main", body, scope=EnclosingModule(calls_lapack=calls_lapack)),))


def ops_of(region):
    inner = (op for each in region.inner_regions() for op in ops_of(each))
    return {node.op for node in region.nodes}.union(inner)


def close(got, wanted):
    for x, want in zip(got, wanted, strict=True):
        tolerance = 1e-9 if np.asarray(want).real.dtype == float else 3e-4
        np.testing.assert_allclose(x, want, rtol=tolerance, atol=tolerance, strict=True)


def product(a, b):
    batch = tuple(range(len(a.shape) - 2))
    return a.op("dot", b, batch=(batch, batch), contract=((len(batch) + 1,), (len(batch),)))


def every_op(a):
    """Of a tall or wide `a`. No result depends on the signs of singular vectors or eigenvectors."""
    k, axis = min(a.shape[-2:]), len(a.shape) - 2
    square = a.slice(axis, 0, k).slice(axis + 1, 0, k)
    factors, _, permutation = la.lu(square)
    factor = la.cholesky(product(square, la.adjoint(square)) + la.identity_like(square), False)
    (u, values, vh), (eigenvalues, vectors) = la.svd(a), la.eigh(square, lower=False)
    full_u, _, full_vh = la.svd(a, full=True)
    return [
        *la.lu(a),
        *la.qr(a, full=True),
        *la.slogdet(square),
        la.determinant(square),
        la.solve(square, factor),
        la.lu_solve(factors, permutation, factor, "ADJOINT"),
        la.triangular_solve(factor, square, lower=False, left=False, transpose="TRANSPOSE"),
        *repeat(2, lambda _, x: [la.inverse(x)], [factor]),
        *(values, la.svdvals(a), product(u, vh), product(full_u, la.adjoint(full_u))),
        product(full_vh, la.adjoint(full_vh)),
        *(eigenvalues, la.eigvalsh(square), abs(vectors)),
    ]


SAMPLES = [((2, 5, 3), "float32"), ((4, 6), "complex128"), ((1, 1), "float64"), ((2, 0), "float32")]


@pytest.mark.parametrize(("shape", "dtype"), SAMPLES)
def test_composites_are_read_back_as_the_ops_and_decompose_into_plain_ones(shape, dtype):
    a = normal(shape, dtype)
    module = module_of(every_op, a)
    text, wanted = str(module), eqsat.interpret(module, a)
    assert "custom_call" not in text
    assert str(eqsat.parse(text)) == text
    decomposed = eqsat.parse(text.replace('composite "eqsat.', 'composite "other.'))
    assert not ops_of(decomposed.entry.body) & {"lu", "solve", "householder", "eigh", "svd"}
    close(eqsat.interpret(decomposed, a), wanted)


def test_decompositions_take_bad_matrices():
    a = np.array(
        [np.zeros((3, 3)), np.ones((3, 3)), 1e30 * np.tri(3), np.full((3, 3), np.inf)], "f"
    )
    module = module_of(lambda a: [la.svdvals(a), la.eigvalsh(a), la.qr(a)[1]], a)
    decomposed = eqsat.parse(str(module).replace('composite "eqsat.', 'composite "other.'))
    for got, want in zip(eqsat.interpret(decomposed, a), eqsat.interpret(module, a), strict=True):
        for x, y in zip(got[:3], want[:3], strict=True):
            np.testing.assert_allclose(x, y, atol=1e-5 * abs(y).max())
        assert np.isnan(got[3]).any()


@pytest.mark.parametrize(("shape", "dtype"), SAMPLES[:2])
def test_lapack_calls_are_read_back(shape, dtype):
    a = normal(shape, dtype)
    module = module_of(every_op, a, calls_lapack=True)
    again = eqsat.parse(str(module))
    assert "composite" not in str(again)
    assert "opaque" not in ops_of(again.entry.body)
    close(eqsat.interpret(again, a), eqsat.interpret(module, a))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("operand_layouts = [dense<[0, 1]>", "operand_layouts = [dense<[1, 0]>"),
        ("uplo = 76", "uplo = 77"),
        ("uplo = 76", "pivot = 1 : ui8, uplo = 76"),
        ("lapack_dsyevd", "lapack_ssyevd"),
        ("lapack_dsyevd", "lapack_dgeev"),
        ("{backend_config", "{has_side_effect = true, backend_config"),
    ],
)
def test_a_call_that_is_not_as_jax_makes_it_passes_through(old, new):
    text = str(module_of(la.eigh, np.eye(3), calls_lapack=True))
    assert old in text
    module = eqsat.parse(text.replace(old, new))
    assert new in str(eqsat.optimize(module).module)
    with pytest.raises(eqsat.Error, match="cannot run"):
        eqsat.compile(module)


def test_the_status_of_a_call_says_whether_it_failed():
    def status(function, a):
        text = str(module_of(function, a, calls_lapack=True))
        (call,) = (line for line in text.splitlines() if "custom_call" in line)
        name, results = call.split()[0].split(":")
        body = f"{call}\nreturn {name}#{int(results) - 1} : tensor<2xi32>"
        text = f"func.func @main(%arg0: tensor<2x2x2xf64>) -> tensor<2xi32> {{\n{body}\n}}"
        return eqsat.interpret(eqsat.parse(text), a).tolist()

    a = np.array([np.eye(2), np.ones((2, 2))])
    assert status(lambda a: la.lu(a)[:1], a) == [0, 2]
    assert status(lambda a: [la.cholesky(a)], a) == [0, 1]


def run_on_xla(text, a):
    import jax
    from jax.extend import backend

    client = backend.get_backend("cpu")
    options = backend.get_compile_options(1, 1)
    return client.compile_and_load(text, client.devices()[:1], options).execute([jax.device_put(a)])


def check_against_xla():
    import jax
    import jax.numpy as jnp
    from jax import export

    jax.config.update("jax_enable_x64", True)
    a = normal((2, 4, 3), "complex128")
    module = module_of(every_op, a)  # before JAX has loaded LAPACK
    close(run_on_xla(str(module), a), eqsat.interpret(module, a))

    def function(a):
        square, linalg = a[..., :3, :], jnp.linalg
        (u, values, vh), (eigenvalues, vectors) = linalg.svd(a, False), linalg.eigh(square)
        return [
            linalg.cholesky(a.conj().mT @ a),
            linalg.cholesky(-a.conj().mT @ a),
            linalg.solve(square, a.mT),
            *linalg.slogdet(square),
            *linalg.qr(a),
            *(values, u @ vh, linalg.svdvals(a), eigenvalues, abs(vectors)),
        ]

    jitted = jax.jit(function)
    for x in (normal((4, 3), "float32"), a):
        module = eqsat.parse(jitted.lower(x).as_text())
        close(eqsat.interpret(module, x), jitted(x))
    close(run_on_xla(str(module), a), jitted(a))
    symbolic = jax.ShapeDtypeStruct(export.symbolic_shape("b, 4, 3"), a.dtype)
    text = export.export(jitted)(symbolic).mlir_module()
    close(eqsat.interpret(eqsat.parse(text, shapes=[a.shape]), a), jitted(a))


def test_xla_runs_what_is_printed_and_jax_prints_what_is_read():
    pytest.importorskip("jax")
    environment = os.environ | {"JAX_PLATFORMS": "cpu"}
    subprocess.run([sys.executable, __file__], check=True, env=environment)


if __name__ == "__main__":
    check_against_xla()
