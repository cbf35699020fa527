"""A dot follows its `algorithm` when interpreted, folded and compiled, or is refused."""

import ml_dtypes
import numpy as np
import pytest

import eqsat

T = "tensor<2x2xf32>"
A = np.float32([[1.001, 2.003], [3.007, 4.011]])


def program(format, accumulation="f32", products=1, first="%a = stablehlo.abs %x"):
    return eqsat.parse(f"""func.func @main(%x: {T}) -> {T} {{
      {first} : {T}
      %0 = stablehlo.dot_general %a, %a, contracting_dims = [1] x [0], algorithm = <
        lhs_precision_type = {format}, rhs_precision_type = {format},
        accumulation_type = {accumulation}, lhs_component_count = 1, rhs_component_count = 1,
        num_primitive_operations = {products}, allow_imprecise_accumulation = false>
        : ({T}, {T}) -> {T}
      return %0 : {T}
    }}""")


def rounded(x, dtype):
    return x.astype(dtype).astype("f8")


HIGH, HALF = rounded(A, ml_dtypes.bfloat16), rounded(A, "f2")
LOW = rounded(A - HIGH, ml_dtypes.bfloat16)


@pytest.mark.parametrize(
    ("algorithm", "want"),
    [
        (("bf16", "f32", 1), HIGH @ HIGH),
        (("bf16", "bf16", 1), rounded(HIGH @ HIGH, ml_dtypes.bfloat16)),
        (("f16", "f32", 1), HALF @ HALF),
        (("tf32", "f32", 1), HALF @ HALF),
        (("bf16", "f32", 3), HIGH @ HIGH + HIGH @ LOW + LOW @ HIGH),
        (("bf16", "f32", 6), A.astype("f8") @ A),
        (("f64", "f64", 1), A.astype("f8") @ A),
    ],
)
def test_operands_are_rounded_as_the_algorithm_says(algorithm, want):
    module = program(*algorithm)
    constant = program(*algorithm, first=f"%a = stablehlo.constant dense<{A.tolist()}>")
    folded = eqsat.optimize(constant).module
    assert "dot_general" not in str(folded)
    for got in (eqsat.interpret(module, A), eqsat.compile(module)(A), eqsat.interpret(folded, A)):
        np.testing.assert_allclose(got, want, 1.2e-7)


@pytest.mark.parametrize("dtype", ["i32", "i64"])
@pytest.mark.parametrize(("products", "corner"), [(1, 256 * 256 + 6), (4, 257 * 257 + 6)])
def test_integers_are_rounded_too(dtype, products, corner):
    module = eqsat.parse(str(program("bf16", products=products)).replace("xf32", f"x{dtype}"))
    x = np.array([[257, 2], [3, 0]], f"int{dtype[1:]}")
    for got in (eqsat.interpret(module, x), eqsat.compile(module)(x)):
        assert (got.dtype, got[0, 0], got[1, 1]) == (x.dtype, corner, 6)


def test_an_infinity_survives_the_split_into_parts():
    module, x = program("bf16", products=3), np.float32([[np.inf, 1], [1, 1]])
    for got in (eqsat.interpret(module, x), eqsat.compile(module)(x)):
        np.testing.assert_array_equal(got, [[np.inf, np.inf], [np.inf, 2]])


def test_fast_math_moves_no_scale_across_the_rounding():
    scaled = f"%c = stablehlo.constant dense<1.003> : {T}\n%a = stablehlo.multiply %x, %c"
    module = program("bf16", first=scaled)
    optimized = eqsat.optimize(module, fast_math=True).module
    assert "lhs_precision_type = bf16" in str(optimized)
    np.testing.assert_array_equal(eqsat.interpret(optimized, A), eqsat.interpret(module, A))


@pytest.mark.parametrize("algorithm", [("f8E4M3FN", "f32", 1), ("bf16", "f32", 5)])
def test_another_algorithm_passes_through_and_does_not_run(algorithm):
    module = eqsat.optimize(program(*algorithm)).module
    assert f"lhs_precision_type = {algorithm[0]}" in str(module)
    with pytest.raises(eqsat.Error, match="eqsat does not follow this algorithm"):
        eqsat.compile(module)
