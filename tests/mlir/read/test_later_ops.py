"""Ops that a later StableHLO or CHLO may add, against misspellings of today's."""

import numpy as np
import pytest

import eqsat
from eqsat.dsl.syntax.tree import Form

T = "tensor<2xf32>"


def around(op):
    return f"""func.func @main(%arg0: {T}, %arg1: tensor<i32>) -> {T} {{
      %same = stablehlo.reshape %arg0 : ({T}) -> {T}
      {op.replace("%x", "%same")}
      return %arg0 : {T}
    }}"""


@pytest.mark.parametrize(
    "op",
    [
        f'%0 = "stablehlo.hypot"(%x, %x) <{{mode = 1 : i32}}> : ({T}, {T}) -> {T}',
        f"%0 = stablehlo.log10 %x : {T}",
        f"%0 = stablehlo.sinh %x : {T}",
        f"%0 = stablehlo.ldexp %x, %arg1, mode = FAST, dims = [0], window = {{size = 2}} : {T}",
        f"%0 = stablehlo.collective_scan %x, %x, by = @main : ({T}, {T}) -> tensor<4xf32>",
        f"%0:2 = stablehlo.swap %x, %arg1 : {T}, tensor<i32>",
        f"stablehlo.prefetch %x : {T}",
        f"%0 = chlo.bessel_i0e %x : {T} -> {T}",
        f"%0:2 = chlo.bottom_n(%x, n = 2) {{sorted = true}} : {T} -> ({T}, tensor<2xi32>)",
        f"%0 = stablehlo.dot_general %x, %x, [%x], contracting_dims = [0] x [0] "
        f"{{block_scaling_config = #stablehlo.block_scaling_config<lhs = <scale_idx = 2>>}} "
        f": ({T}, {T}, {T}) -> tensor<f32>",
        "%0 = stablehlo.reduce(%arg1 init: %arg1) applies stablehlo.gcd across dimensions = [] "
        ": (tensor<i32>, tensor<i32>) -> tensor<i32>",
    ],
)
def test_a_later_op_passes_through_and_does_not_run(op):
    module = eqsat.optimize(eqsat.parse(around(op))).module
    assert op.replace("%x", "%arg0") in str(module) and "reshape" not in str(module)
    with pytest.raises(eqsat.Error, match=r":3:\d+: error: cannot run \S+: eqsat does not"):
        eqsat.compile(module)


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("stablehlo.tranpsose", "stablehlo.transpose"),
        ("stablehlo.multipy", "stablehlo.multiply"),
        ("stablehlo.mul", "stablehlo.multiply"),
        ("stablehlo.concat", "stablehlo.concatenate"),
        ("stablehlo.tnah", "stablehlo.tanh"),
        ("stablehlo.Add", "stablehlo.add"),
        ("stablehlo.dotgeneral", "stablehlo.dot_general"),
        ("chlo.add", "stablehlo.add"),
        ("chlo.erfinv", "chlo.erf_inv"),
    ],
)
def test_a_near_miss_is_an_error_with_a_suggestion(written, meant):
    for op in (f"{written} %x : {T}", f'"{written}"(%x) : ({T}) -> {T}'):
        with pytest.raises(eqsat.Error, match=f"unknown op '{written}'; did you mean '{meant}'"):
            eqsat.parse(around(f"%0 = {op}"))


def test_a_later_op_with_a_syntax_of_its_own_needs_the_generic_form():
    with pytest.raises(eqsat.Error, match="print it in generic form"):
        eqsat.parse(around(f"%0 = stablehlo.fold %x from %x : {T}"))


def test_no_default_rule_brings_in_an_op_that_older_compilers_lack():
    def named(term):
        own = {term.head} if term.form is Form.CALL else set()
        return own.union(*map(named, term.parts))

    for rule in eqsat.default_rules():
        for direction in rule.directions:
            assert not (named(direction.rhs) - named(direction.lhs)) & {"fma", "exp2", "log2"}, rule


@pytest.mark.parametrize(
    ("op", "want"),
    [
        (f"%0:2 = chlo.top_k(%x, k = 2, is_stable = false) : {T} -> ({T}, tensor<2xi32>)", [5, 3]),
        (
            f'%0 = stablehlo.composite "a.b" %x ({{ stablehlo.return }}) {{decomposition = @f}} '
            f": ({T}) -> {T}",
            [3, 5],
        ),
        (
            f"""%c = stablehlo.constant dense<4.0> : tensor<f32>
            %0 = "stablehlo.reduce_window"(%x, %c) ({{ ^bb0(%a: tensor<f32>, %b: tensor<f32>):
              %m = stablehlo.maximum %a, %b : tensor<f32>
              stablehlo.return %m : tensor<f32>
            }}) {{window_dimensions = array<i64: 1>, window_strides = array<i64>,
                 base_dilations = array<i64>}} : ({T}, tensor<f32>) -> {T}""",
            [4, 5],
        ),
    ],
)
def test_rare_forms_of_known_ops_run(op, want):
    callee = f"func.func private @f(%x: {T}) -> {T} {{ return %x : {T} }}"
    module = eqsat.parse(around(op).replace("return %arg0", "return %0") + callee)
    assert eqsat.interpret(module, np.float32([3, 5]), np.int32(0)).tolist() == want


def test_a_scan_passes_through_in_the_form_that_mlir_prints(upstream):
    scalar = "tensor<f32>"
    generic = around(f"""%c = stablehlo.constant dense<0.0> : {scalar}
      %0:2 = "chlo.scan"(%x, %c) <{{dimension = 0 : i64, is_reverse = true, scan_dim_size = 2 : i64,
        operandSegmentSizes = array<i32: 1, 1>, resultSegmentSizes = array<i32: 1, 1>}}> ({{
      ^bb0(%a: {scalar}, %b: {scalar}):
        stablehlo.return %a, %b : {scalar}, {scalar}
      }}) : ({T}, {scalar}) -> ({T}, {scalar})""")
    again = upstream(str(eqsat.optimize(eqsat.parse(str(upstream(generic)))).module))
    assert "chlo.scan(%arg0) inits" in str(again) and "is_reverse = true" in str(again)


def test_a_complex_remainder_passes_through():
    text = around(f"%0 = stablehlo.remainder %x, %x : {T}").replace("f32", "complex<f32>")
    with pytest.raises(eqsat.Error, match=r"cannot run .* not defined on complex numbers"):
        eqsat.compile(eqsat.optimize(eqsat.parse(text)).module)
