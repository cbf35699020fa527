"""What XLA cannot check of the ops that become several. See also against_xla.py."""

import itertools

import numpy as np
import pytest

import eqsat
from eqsat.ir.types import DType, TensorType
from programs import assert_identical, ops


def applied(op, result, *arguments):
    """Reads and runs one op, in whose text `{}` stands for the operands."""
    types = [TensorType(np.shape(x), DType.of(np.asarray(x))) for x in (*arguments, result)]
    names = [f"%x{index}" for index in range(len(arguments))]
    module = eqsat.parse(f"""
    func.func @main({", ".join(map("{}: {}".format, names, types))}) -> {types[-1]} {{
      %0 = {op.replace("{}", ", ".join(names))} : ({", ".join(map(str, types[:-1]))}) -> {types[-1]}
      return %0 : {types[-1]}
    }}""")
    assert_identical(eqsat.interpret(module, *arguments), np.asarray(result))
    return module


@pytest.mark.parametrize(
    "equation",
    ["ab,bc->ca", "abc,cd->", "ab,ab->b", "a,b->ba", "aab,bc->ac", "cb,ba", "ab->ba", "aba->b"],
)
def test_einsum_is_numpys(equation):
    terms = equation.partition("->")[0].split(",")
    shapes = [[ord(label) - ord("a") + 2 for label in term] for term in terms]
    operands = [np.random.default_rng(0).integers(-9, 9, shape) for shape in shapes]
    name = "einsum" if len(terms) == 2 else "unary_einsum"
    applied(
        f'stablehlo.{name} {{}}, config = "{equation}"', np.einsum(equation, *operands), *operands
    )


def test_einsum_takes_an_ellipsis():
    x, y = np.arange(24).reshape(2, 3, 4), np.arange(12).reshape(3, 4)
    applied('stablehlo.einsum {}, config = "...a,...a->..."', (x * y).sum(-1), x, y)


@pytest.mark.parametrize("dtype", ["i1", "u1", "i4", "u4", "i8", "u8"])
def test_mulhi_is_the_upper_half_of_the_exact_product(dtype):
    limits = np.iinfo(dtype)
    values = [limits.min, limits.min // 3, 0, 1, limits.max // 7, limits.max - 1, limits.max]
    pairs = list(itertools.product(values, values))
    want = np.array([x * y >> limits.bits for x, y in pairs], dtype)
    applied('"chlo.mulhi"({})', want, *np.array(pairs, dtype).T)


def test_broadcast_dimensions_place_the_operand_of_lower_rank():
    x, y = np.arange(2), np.arange(6).reshape(2, 3)
    applied(
        "chlo.broadcast_subtract {} {broadcast_dimensions = array<i64: 0>}", x[:, None] - y, x, y
    )


def test_a_body_of_a_wider_type_accumulates_in_it():
    op = """"stablehlo.reduce"({}) <{dimensions = array<i64: 0>}> ({
    ^bb0(%a: tensor<i32>, %b: tensor<i32>):
      %c = stablehlo.add %a, %b : tensor<i32>
      stablehlo.return %c : tensor<i32>
    })"""
    assert "reduce" in ops(applied(op, np.int32(301), np.int8([100] * 3), np.int8(1)))


def test_a_reduce_may_apply_an_op_that_is_no_combiner():
    module = eqsat.parse("""func.func @main(%x: tensor<1xi32>, %s: tensor<i32>) -> tensor<i32> {
      %0 = stablehlo.reduce(%x init: %s) applies stablehlo.subtract across dimensions = [0]
           : (tensor<1xi32>, tensor<i32>) -> tensor<i32>
      return %0 : tensor<i32>
    }""")
    assert eqsat.interpret(module, np.int32([3]), 10) == 7


def test_tuples_stay_in_a_signature_and_are_flat_in_a_call():
    pair = "tuple<tensor<f32>, tuple<tensor<i32>, tuple<>>>"
    header = f"func.func @main(%arg0: {pair} {{a.b}}) -> ({pair}, tensor<f32>)"
    module = eqsat.parse(f"""{header} {{
      %0 = stablehlo.get_tuple_element %arg0[0] : ({pair}) -> tensor<f32>
      return %arg0, %0 : {pair}, tensor<f32>
    }}""")
    text = str(eqsat.optimize(module).module)
    assert header in text and str(eqsat.parse(text)) == text
    assert eqsat.interpret(module, 1.5, 2) == (1.5, 2, 1.5)


@pytest.mark.parametrize(("start", "factor"), [(0, 1), (2, 8)])
def test_tuples_go_through_loops_branches_and_calls(samples, start, factor):
    x = np.float32([1, 2, 3])
    assert_identical(eqsat.interpret(eqsat.parse(samples["tuples"]), x, start), (x, x * factor))
