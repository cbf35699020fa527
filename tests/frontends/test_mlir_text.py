"""Other dialects among StableHLO, and those that eqsat does not read."""

import numpy as np
import pytest

import eqsat

T, X = "tensor<2x3xf64>", np.float64([[0.25, 0.75, 1.25], [-1.75, 2.0, 3.3]])
D = 2 * X


def after_stablehlo(op, result=T):
    return eqsat.parse(f"""func.func @main(%x: {T}) -> {result} {{
      %d = stablehlo.add %x, %x : {T}
      %y = {op}
      return %y : {result}
    }}""")


@pytest.mark.parametrize(
    ("op", "result", "want"),
    [
        (f"math.roundeven %d : {T}", T, np.round(D)),
        (f"arith.mulf %d, %x fastmath<fast> : {T}", T, D * X),
        (f"arith.cmpf olt, %d, %x : {T}", "tensor<2x3xi1>", D < X),
        (f"arith.fptosi %d : {T} to tensor<2x3xi32>", "tensor<2x3xi32>", D.astype("i4")),
        (f'"math.copysign"(%x, %d) : ({T}, {T}) -> {T}', T, X),
    ],
)
def test_arith_and_math_on_tensors_become_stablehlo(op, result, want):
    module = after_stablehlo(op, result)
    assert "arith." not in str(module) and "math." not in str(module)
    np.testing.assert_array_equal(eqsat.interpret(module, X), want, strict=True)


@pytest.mark.parametrize(
    ("name", "attributes", "columns"),
    [
        ("rotate", "amount = 1 : si32", [1, 2, 0]),
        ("rotate", "amount = -1 : si32", [2, 0, 1]),
        ("rotate", "amount = 0 : i32", [0, 1, 2]),
        ("wrap", "lhs = 2 : i64, rhs = 1 : i64", [1, 2, 0, 1, 2, 0]),
        ("extend", "lhs = 2 : i64, rhs = 1 : i64", [0, 1, 0, 1, 2, 2]),
        ("extend", "lhs = 0 : i64, rhs = 2 : i64", [0, 1, 2, 1, 2]),
    ],
)
def test_reactants_own_ops_move_elements(name, attributes, columns):
    result = f"tensor<2x{len(columns)}xf64>"
    op = f'"enzymexla.{name}"(%d) <{{dimension = 1 : i64, {attributes}}}> : ({T}) -> {result}'
    np.testing.assert_array_equal(eqsat.interpret(after_stablehlo(op, result), X), D[:, columns])


@pytest.mark.parametrize(
    ("op", "advice"),
    [
        (f'%0 = "onnx.Relu"(%x) : ({T}) -> {T}', "onnx dialect; give eqsat the .onnx file"),
        ("%0 = krnl.define_loops 1", "krnl dialect; give eqsat the .onnx file"),
        (f"%0 = flow.dispatch @a::@b(%x) : ({T}) -> {T}", "that IREE read"),
        ("%0 = hal.interface.constant.load layout(#l) ordinal(0) : i32", "that IREE read"),
        ("stream.executable private @e { linalg.fill }", "that IREE read"),
    ],
)
def test_the_text_of_another_compiler_gets_one_line_of_advice(op, advice):
    with pytest.raises(eqsat.Error, match=advice) as caught:
        eqsat.parse(f"func.func @main(%x: {T}) {{\n{op}\nreturn }}")
    assert "\n" not in str(caught.value)


def test_what_those_compilers_leave_around_a_program_does_not_count():
    module = eqsat.parse(f"""module attributes {{hal.device.targets = [#hal.device.target<"a">]}} {{
      func.func @main(%x: {T} {{onnx.name = "x"}}) -> {T} {{
        %0 = arith.negf %x : {T}
        return %0 : {T}
      }}
      "onnx.EntryPoint"() {{func = @main}} : () -> ()
    }}""")
    np.testing.assert_array_equal(eqsat.interpret(module, X), -X)
