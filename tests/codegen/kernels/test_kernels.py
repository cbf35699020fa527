import math

import numpy as np
import pytest
from hypothesis import given, settings, strategies

import eqsat
from eqsat.codegen.pipeline import compile_region, generate
from eqsat.ir.types import DType
from eqsat.runtime import jit
from eqsat.runtime.target import Target
from programs import assert_identical, build, random_program, reduce, seeds, small_integers, tensor

RAGGED = (1, 2, 3, 5, 8, 13, 16, 33, 64, 70, 130)


def assert_native_agrees(module, arguments=None, threads=3, target=None):
    arguments = arguments or small_integers(module)
    got = compile_region(module.entry.body, threads, target)(*arguments)
    assert_identical(got, eqsat.interpret(module, *arguments))


@settings(max_examples=settings().max_examples * 2)
@given(seeds, strategies.sampled_from([(1, 2, 3, 4), RAGGED]), strategies.integers(1, 3))
def test_native_code_agrees_with_the_interpreter(seed, extents, threads):
    assert_native_agrees(*random_program(seed, extents=extents), threads)


@pytest.mark.skipif(not jit.host_target().is_x86, reason="runs x86-64 code")
@pytest.mark.parametrize("features", ["", "+avx,+avx2,+fma"], ids=["baseline", "avx2"])
@given(seeds)
def test_code_for_older_x86_64_processors_agrees_too(features, seed):
    host = jit.host_target()
    if features and not set(features.split(",")) <= set(host.features.split(",")):
        pytest.skip("this processor is older still")
    target = Target(host.triple, "x86-64", features)
    assert_native_agrees(*random_program(seed, extents=RAGGED), target=target)


def dense_layer(m, k, n, transposed=(False, False), dtype="f32"):
    def body(b, x, w, bias):
        contract = (0 if transposed[0] else 1,), (1 if transposed[1] else 0,)
        product = b.add("dot", x, w, batch=((), ()), contract=contract)
        return b.add("maximum", product, b.add("broadcast", bias, shape=(m, n), axes=(1,)))

    shapes = (k, m) if transposed[0] else (m, k), (n, k) if transposed[1] else (k, n), (n,)
    return build(body, *(tensor(*shape, dtype=dtype) for shape in shapes))


@pytest.mark.parametrize(
    "sizes", [(6, 128, 16), (7, 129, 17), (301, 259, 131), (4, 1000, 8), (50, 4, 700), (1, 300, 99)]
)
@pytest.mark.parametrize("transposed", [(False, False), (True, True)])
@pytest.mark.parametrize("dtype", ["f32", "f64", "i32"])
def test_matrix_products_with_ragged_edges(sizes, transposed, dtype):
    assert_native_agrees(dense_layer(*sizes, transposed, dtype))


def test_gemm_takes_any_dimension_numbers_and_converts_its_operands():
    def body(b, x, y):
        batch, contract = ((2, 0), (0, 4)), ((4, 1), (1, 3))
        return b.add("dot", x, y, batch=batch, contract=contract, dtype=DType.f64)

    assert_native_agrees(
        build(body, tensor(2, 5, 3, 7, 9, 3), tensor(3, 9, 11, 5, 2, 2, dtype="i8"))
    )


@pytest.mark.parametrize("shape", [(1, 32, 64), (3, 37, 21), (2, 6, 70), (1, 49, 5), (1, 600, 130)])
@pytest.mark.parametrize("dtype", ["f32", "f64", "i8"])
def test_reductions_over_an_operand_and_a_transposed_one(shape, dtype):
    def body(b, x, y):
        def crossed(op):
            return b.add(op, x, b.add("transpose", y, permutation=(0, 2, 1)))

        return [
            reduce(b, crossed("multiply"), [1]),
            reduce(b, crossed("maximum"), [2]),
            reduce(b, crossed("subtract"), [0, 1, 2]),
            b.add("dot", x, y, batch=((0,), (0,)), contract=((1, 2), (2, 1))),
            b.add("dot", x, y, batch=((0, 1), (0, 2)), contract=((2,), (1,))),
        ]

    turned = (shape[0], shape[2], shape[1])
    assert_native_agrees(build(body, tensor(*shape, dtype=dtype), tensor(*turned, dtype=dtype)))


def test_an_infinity_stays_in_its_own_row_of_a_product():
    module = dense_layer(13, 40, 21)
    x, w, bias = small_integers(module)
    x[12, 39] = w[0, 20] = math.inf
    assert_native_agrees(module, [x, w, bias])


@pytest.mark.parametrize("dtype", ["f32", "f64"])
@pytest.mark.parametrize("size", [3, 37, 150])
@pytest.mark.parametrize("axis", [0, 1])
def test_one_element_anywhere_decides_a_maximum(axis, size, dtype):
    def body(b, x, init):
        return b.add("reduce", x, init, axes=(axis,), combiner="maximum")

    module = build(body, tensor(size, size, dtype=dtype), tensor(dtype=dtype))
    program, real = eqsat.compile(module, optimize=False), DType[dtype].numpy
    cases = [(-0.0, 0.0), (-1.0, -0.0), (-math.inf, -2.0), (math.inf, math.nan), (1.0, -math.nan)]
    for others, largest in cases:
        x = np.where(np.eye(size), largest, others).astype(real)
        only_others = np.full_like(x, others)
        for got in (
            program(x, np.array(-math.inf, real)),
            program(only_others, np.array(largest, real)),
        ):
            np.testing.assert_array_equal(got, np.full(size, largest))
            assert math.isnan(largest) or (np.signbit(got) == np.signbit(largest)).all()


@pytest.mark.parametrize("shape", [(), (0,), (5,), (1000,), (3, 40, 70)])
def test_a_sum_of_negative_zeros_keeps_its_sign(shape):
    module = build(lambda b, x: reduce(b, x, range(len(shape)), init=-0.0), tensor(*shape))
    assert np.signbit(eqsat.compile(module, optimize=False)(np.full(shape, -0.0, "f4")))


@pytest.mark.parametrize("shape", [(10**7,), (10**6, 16)])
def test_a_long_sum_stays_accurate(shape):
    module = build(lambda b, x: reduce(b, x, [0]), tensor(*shape))
    np.testing.assert_allclose(
        eqsat.compile(module)(np.full(shape, 0.1, "f4")), shape[0] / 10, 2e-5
    )


def test_a_chain_of_reshapes_and_transposes_stays_tractable():
    def body(b, x):
        for shape in [(4, 15, 7), (6, 10, 7), (5, 3, 28)] * 10:
            x = b.add("transpose", b.add("reshape", x, shape=shape), permutation=(2, 0, 1))
        return x

    assert_native_agrees(build(body, tensor(420)), [np.arange(420, dtype="f4")])


@pytest.mark.parametrize(
    "target",
    [
        Target("x86_64-unknown-linux-gnu", "skylake-avx512", "+avx,+avx512f"),
        Target("aarch64-unknown-linux-gnu", "neoverse-n1", ""),
        Target("arm64-apple-darwin", "apple-m1", ""),
    ],
    ids=lambda target: target.cpu,
)
def test_other_processors_get_code_of_their_own_width(target):
    modules = [
        dense_layer(100, 100, 100),
        *(random_program(n, extents=RAGGED)[0] for n in range(5)),
    ]
    programs = [generate(module.entry.body, target, 2) for module in modules]
    assert f"@llvm.fmuladd.v{target.vector_bytes // 4}f32" in programs[0].llvm
    assert all(all(jit.compile_modules([program.llvm], target)) for program in programs)
