import numpy as np
import pytest

import eqsat
from programs import ops

PRETTY = """
func.func @main(%x: tensor<2x3xf32>, %y: tensor<3x2xf32>) -> tensor<1xi1> {
  %c = stablehlo.constant dense<1.5> : tensor<f32>
  %i = stablehlo.iota dim = 1 : tensor<2x2xf32>
  %d = stablehlo.dot_general %x, %y, contracting_dims = [1] x [0], precision = [HIGHEST, DEFAULT]
       : (tensor<2x3xf32>, tensor<3x2xf32>) -> tensor<2x2xf32>
  %t = stablehlo.transpose %d, dims = [1, 0] : (tensor<2x2xf32>) -> tensor<2x2xf32>
  %a = stablehlo.add %t, %i : tensor<2x2xf32>
  %r = stablehlo.reduce(%a init: %c) across dimensions = [0]
       : (tensor<2x2xf32>, tensor<f32>) -> tensor<2xf32>
   reducer(%p: tensor<f32>, %q: tensor<f32>) {
    %m = stablehlo.maximum %q, %p : tensor<f32>
    stablehlo.return %m : tensor<f32>
  }
  %s = stablehlo.slice %r [1:2:2] : (tensor<2xf32>) -> tensor<1xf32>
  %b = stablehlo.broadcast_in_dim %c, dims = [] : (tensor<f32>) -> tensor<1xf32>
  %g = stablehlo.compare GT, %s, %b, FLOAT : (tensor<1xf32>, tensor<1xf32>) -> tensor<1xi1>
  return %g : tensor<1xi1>
}
"""
GENERIC = """
#loc1 = loc("model.py":3:4)
"builtin.module"() ({
"func.func"() <{function_type = (tensor<2x3xf32>, tensor<3x2xf32>) -> tensor<1xi1>,
                sym_name = "main"}> ({
^bb0(%x: tensor<2x3xf32> loc("x"), %y: tensor<3x2xf32> loc(unknown)):
  %c = "stablehlo.constant"() <{value = dense<1.5> : tensor<f32>}> : () -> tensor<f32> loc(#loc1)
  %i = "stablehlo.iota"() {iota_dimension = 1 : i64} : () -> tensor<2x2xf32>
  %d = "stablehlo.dot_general"(%x, %y) <{dot_dimension_numbers = #stablehlo.dot<
         lhs_contracting_dimensions = [1], rhs_contracting_dimensions = [0]>,
         precision_config = [#stablehlo<precision HIGHEST>, #stablehlo<precision HIGHEST>]}>
       : (tensor<2x3xf32>, tensor<3x2xf32>) -> tensor<2x2xf32> loc(callsite("a)" at #loc1))
  %t = "stablehlo.transpose"(%d) <{permutation = array<i64: 1, 0>}>
       : (tensor<2x2xf32>) -> tensor<2x2xf32>
  %a = "stablehlo.add"(%t, %i) : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
  %r = "stablehlo.reduce"(%a, %c) <{dimensions = array<i64: 0>}> ({
  ^bb0(%p: tensor<f32>, %q: tensor<f32>):
    %m = "stablehlo.maximum"(%p, %q) : (tensor<f32>, tensor<f32>) -> tensor<f32>
    "stablehlo.return"(%m) : (tensor<f32>) -> ()
  }) : (tensor<2x2xf32>, tensor<f32>) -> tensor<2xf32>
  %s = "stablehlo.slice"(%r) <{start_indices = array<i64: 1>, limit_indices = array<i64: 2>,
         strides = array<i64: 2>}> : (tensor<2xf32>) -> tensor<1xf32>
  %b = "stablehlo.broadcast_in_dim"(%c) <{broadcast_dimensions = array<i64>}>
       : (tensor<f32>) -> tensor<1xf32>
  %g = "stablehlo.compare"(%s, %b) <{comparison_direction = #stablehlo<comparison_direction GT>}>
       : (tensor<1xf32>, tensor<1xf32>) -> tensor<1xi1>
  "func.return"(%g) : (tensor<1xi1>) -> ()
}) : () -> ()
}) : () -> ()
"""


def test_generic_and_pretty_forms_are_one_program():
    assert str(eqsat.parse(GENERIC)) == str(eqsat.parse(PRETTY))
    assert "precision = [HIGHEST, HIGHEST]" in str(eqsat.parse(PRETTY))


@pytest.mark.parametrize(
    "content",
    [
        PRETTY.replace("\n", "\r\n").encode(),
        PRETTY.encode("utf-8-sig"),
        PRETTY.encode("utf-16"),
        PRETTY.replace("  ", "\t").replace("\n", " // größer\n").encode(),
    ],
    ids=["CRLF", "BOM", "UTF-16", "tabs and comments"],
)
def test_files_are_read_as_editors_save_them(tmp_path, content):
    (path := tmp_path / "mein Modell ü.mlir").write_bytes(content)
    assert str(eqsat.load(path)) == str(eqsat.parse(PRETTY))


CALLS = """
func.func @first(%x: tensor<f32>) -> tensor<f32> {
  %r:2 = call @"both ways"(%x) : (tensor<f32>) -> (tensor<f32>, tensor<f32>)
  %a, %b = func.call @"both ways"(%r#1) : (tensor<f32>) -> (tensor<f32>, tensor<f32>)
  %s = stablehlo.subtract %r#0, %a : tensor<f32>
  return %s : tensor<f32>
}
func.func private @"both ways"(%x: tensor<f32>) -> (tensor<f32>, tensor<f32>) {
  %n = chlo.square %x : tensor<f32> -> tensor<f32>
  return %x, %n : tensor<f32>, tensor<f32>
}
"""


def test_calls_are_inlined_into_the_only_public_function():
    module = eqsat.parse(CALLS)
    assert ops(module) == ["multiply", "multiply", "subtract"]
    assert eqsat.interpret(module, 3.0) == -6.0


def test_several_public_functions_are_all_kept_but_cannot_run():
    module = eqsat.optimize(eqsat.parse(CALLS.replace("private ", ""))).module
    assert '@"both ways"' in str(module) and "@first" in str(module)
    with pytest.raises(eqsat.Error, match="name one @main"):
        eqsat.compile(module)


def test_attributes_of_modules_functions_arguments_and_results_survive_optimization():
    text = """
    #spec = "{replicated}"
    module @jit_f attributes {mhlo.num_replicas = 1 : i32, a.flag} {
      func.func public @main(%x: tensor<f32> {mhlo.sharding = #spec})
          -> (tensor<f32> {jax.result_info = "out[0]"}) attributes {a.list = [1, {b = "}"}]} {
        return %x : tensor<f32>
      }
    }"""
    assert str(eqsat.optimize(eqsat.parse(text)).module).splitlines()[:3] == [
        '#spec = "{replicated}"',
        "module @jit_f attributes {mhlo.num_replicas = 1 : i32, a.flag} {",
        "  func.func @main(%arg0: tensor<f32> {mhlo.sharding = #spec}) -> "
        '(tensor<f32> {jax.result_info = "out[0]"}) attributes {a.list = [1, {b = "}"}]} {',
    ]


def test_select_and_clamp_take_scalars():
    module = eqsat.parse("""
    func.func @main(%p: tensor<i1>, %low: tensor<f32>, %x: tensor<2xf32>) -> tensor<2xf32> {
      %c = stablehlo.clamp %low, %x, %x
           : (tensor<f32>, tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
      %n = stablehlo.negate %x : tensor<2xf32>
      %s = stablehlo.select %p, %c, %n : tensor<i1>, tensor<2xf32>
      return %s : tensor<2xf32>
    }""")
    assert eqsat.interpret(module, False, 0.0, np.float32([1, 2])).tolist() == [-1, -2]


@pytest.mark.parametrize(
    "body",
    [
        "%m = stablehlo.subtract %q, %p : tensor<f32>\n stablehlo.return %m",
        "%m = stablehlo.maximum %p, %p : tensor<f32>\n stablehlo.return %m",
        "%m = stablehlo.maximum %p, %c : tensor<f32>\n stablehlo.return %m",
        "%m = stablehlo.maximum %q, %p : tensor<f32>\n stablehlo.return %p",
    ],
)
def test_a_combiner_is_recognised_from_the_whole_body(body):
    start, end = PRETTY.index("%m ="), PRETTY.index("return %m") + len("return %m")
    assert "reduce_with" in ops(eqsat.parse(PRETTY[:start] + body + PRETTY[end:]))
    assert "reduce_with" not in ops(eqsat.parse(PRETTY))
